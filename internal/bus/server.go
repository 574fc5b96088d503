package bus

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/rs/zerolog"
)

// maxPayload fits a task made from the largest matrix file.
const maxPayload = 8 << 20

// maxPendingBytes is how much may wait for a connection before NATS cuts it, or for a handler before
// messages are dropped. It fits a chunk from each of some hundreds of workers that upload at once.
const maxPendingBytes = 256 << 20

// ListenerConfig is where a server listens, and whom it lets in there.
type ListenerConfig struct {
	Address     *net.TCPAddr
	Certificate tls.Certificate
	// Authorize returns whose public key this is, if anyone's.
	Authorize func(key string) (role Role, identity string, ok bool)
}

// Server is a NATS server inside this process. It admits no one without credentials.
type Server struct {
	nats     *server.Server
	listener *ListenerConfig
	log      zerolog.Logger
	// Secret admits the Owner, within the process alone.
	Secret string

	mu       sync.Mutex        // guards admitted
	admitted map[uint64]string // public keys, by connection
}

// StartServer returns once the server takes connections. With no listener it opens no socket.
func StartServer(listener *ListenerConfig, log zerolog.Logger) (*Server, error) {
	s := &Server{listener: listener, log: log, Secret: rand.Text(), admitted: map[uint64]string{}}
	var err error
	s.nats, err = server.NewServer(s.options())
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	if err := s.start(); err != nil {
		s.Close()
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	return s, nil
}

func (s *Server) options() *server.Options {
	options := &server.Options{
		NoSigs:                     true, // NATS's own signal handler would exit without our shutdown.
		NoSystemAccount:            true,
		DontListen:                 s.listener == nil,
		MaxPayload:                 maxPayload,
		MaxPending:                 maxPendingBytes,
		CustomClientAuthentication: s,
		AlwaysEnableNonce:          true,
		AuthTimeout:                10,
		PingInterval:               2 * pingInterval,
	}
	if s.listener == nil {
		return options
	}
	options.Port = cmp.Or(s.listener.Address.Port, server.RANDOM_PORT)
	if s.listener.Address.IP != nil {
		options.Host = s.listener.Address.IP.String()
	}
	options.TLSConfig = &tls.Config{Certificates: []tls.Certificate{s.listener.Certificate}, MinVersion: tls.VersionTLS13}
	// With the handshake first, not even the server's greeting travels in the clear.
	options.TLSHandshakeFirst = true
	options.TLSTimeout = 10
	return options
}

func (s *Server) start() error {
	logger := serverLog{s.log, make(chan error, 1)}
	s.nats.SetLogger(logger, false, false)
	s.nats.Start()
	select {
	case err := <-logger.fatal:
		return err
	default:
	}
	if !s.nats.ReadyForConnections(time.Minute) {
		return errors.New("not ready after a minute")
	}
	return nil
}

// Address is where the server listens.
func (s *Server) Address() *net.TCPAddr { return s.nats.Addr().(*net.TCPAddr) }

// Certificate returns nil if the server does not listen.
func (s *Server) Certificate() []byte {
	if s.listener == nil {
		return nil
	}
	return s.listener.Certificate.Certificate[0]
}

// Check is NATS's call to admit a client.
func (s *Server) Check(client server.ClientAuthentication) bool {
	offer := client.GetOpts()
	if _, remote := client.RemoteAddress().(*net.TCPAddr); !remote {
		return subtle.ConstantTimeCompare([]byte(offer.Token), []byte(s.Secret)) == 1
	}
	if client.Kind() != server.CLIENT || !signedNonce(client) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	role, identity, ok := s.listener.Authorize(offer.Nkey)
	if !ok {
		return false
	}
	s.admitted[client.GetID()] = offer.Nkey
	client.RegisterUser(&server.User{Username: identity, Permissions: &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: []string{PublishSubjects(role, identity)}},
		Subscribe: &server.SubjectPermission{Allow: []string{SubscribeSubjects(identity)}},
	}})
	return true
}

// signedNonce reports whether a client has proved that it has the private half of the key that it offers.
func signedNonce(client server.ClientAuthentication) bool {
	offer, nonce := client.GetOpts(), client.GetNonce()
	key, err := nkeys.FromPublicKey(offer.Nkey)
	if err != nil || len(nonce) == 0 {
		return false
	}
	signature, err := base64.RawURLEncoding.DecodeString(offer.Sig)
	return err == nil && key.Verify(nonce, signature) == nil
}

// Recheck disconnects the clients that are no longer authorized.
func (s *Server) Recheck() {
	s.mu.Lock()
	defer s.mu.Unlock()
	authorized := map[string]bool{} // A whole fleet may share one key.
	for id, key := range s.admitted {
		if s.nats.GetClient(id) == nil {
			delete(s.admitted, id)
			continue
		}
		if _, asked := authorized[key]; !asked {
			_, _, authorized[key] = s.listener.Authorize(key)
		}
		if !authorized[key] {
			_ = s.nats.DisconnectClientByID(id) // It may just have left.
		}
	}
}

// InProcessConn returns a connection that has yet to give the Secret.
func (s *Server) InProcessConn() (net.Conn, error) { return s.nats.InProcessConn() }

// Connect opens the Owner's connection within the process.
func (s *Server) Connect() (*Conn, error) {
	return Dial("", Owner, s.log, nats.InProcessServer(s), nats.Token(s.Secret), nats.Timeout(time.Minute))
}

// Close stops the server. Close its connections first.
func (s *Server) Close() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// serverLog shows NATS's messages only with -v. NATS reports a port that is taken through Fatalf alone.
type serverLog struct {
	log   zerolog.Logger
	fatal chan error
}

func (serverLog) Noticef(string, ...any)              {}
func (serverLog) Debugf(string, ...any)               {}
func (serverLog) Tracef(string, ...any)               {}
func (l serverLog) Warnf(format string, args ...any)  { l.log.Debug().Msgf("NATS: "+format, args...) }
func (l serverLog) Errorf(format string, args ...any) { l.Warnf(format, args...) }

func (l serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}
