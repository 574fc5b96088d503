package server

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/gpumatrix/gpumatrix/internal/server/dashboard"
)

const healthTimeout = 10 * time.Second

func (s *server) serveHTTP(ctx context.Context) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics{s}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	mux.Handle("GET /healthz", healthCheck(s.alive))
	mux.Handle("GET /readyz", healthCheck(func() error {
		if !s.link.Up() {
			return errors.New("the link to NATS is down")
		}
		return s.alive()
	}))
	mux.Handle("GET /", dashboard.New(s.dashboardConfig()))
	s.log.Info().Msg("serving the dashboard, metrics and health checks on http://" + s.HTTP.Addr().String())
	s.log.Info().Msg("beyond loopback, the dashboard asks for the token in " + s.token.File)
	return serveUntil(ctx, s.HTTP, mux)
}

func (s *server) dashboardConfig() dashboard.Config {
	config := dashboard.Config{Store: s.store, Scheduler: s.scheduler, Token: s.token, Standing: s.standing, Log: s.log}
	for _, p := range s.Projects {
		config.Projects = append(config.Projects, dashboard.Project{Name: p.Name, Public: p.Public})
	}
	return config
}

func serveUntil(ctx context.Context, listener net.Listener, handler http.Handler) error {
	web := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// alive returns once the scheduler has gone round its loop, and so has committed what it had.
func (s *server) alive() error {
	_, err := s.scheduler.RunStatus(0)
	return err
}

func healthCheck(test func() error) http.Handler {
	return http.TimeoutHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if err := test(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	}), healthTimeout, "the scheduler is stuck\n")
}
