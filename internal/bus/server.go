package bus

import (
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
)

// maxPayload fits a report with a full log, and a task made from the largest matrix file.
const maxPayload = 8 << 20

// Server is a NATS server inside this process. It opens no socket.
type Server struct {
	nats *server.Server
	log  zerolog.Logger
}

// StartServer returns once the server takes connections.
func StartServer(log zerolog.Logger) (*Server, error) {
	// NATS's own signal handler would exit without our shutdown.
	inner, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, NoLog: true, MaxPayload: maxPayload})
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	inner.Start()
	if !inner.ReadyForConnections(time.Minute) {
		inner.Shutdown()
		return nil, errors.New("start NATS: not ready after a minute")
	}
	return &Server{inner, log}, nil
}

// Connect opens a connection within the process.
func (s *Server) Connect() (*nats.Conn, error) {
	conn, err := nats.Connect("", nats.InProcessServer(s.nats), nats.MaxReconnects(-1), nats.Timeout(time.Minute),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { s.log.Debug().Err(err).Msg("NATS") }))
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	return conn, nil
}

// Close stops the server. Close its connections first.
func (s *Server) Close() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}
