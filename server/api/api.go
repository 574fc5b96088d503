// Package api holds the operations that commands can call on a state folder, whoever has it open.
//
// bbolt admits one process. So a command opens the store itself if it is free, calls the
// server or local run that owns it if not, and calls a remote server if it is given
// credentials. Each operation is written once for all three. Whoever can call is trusted
// with everything: NATS's permissions, or the state folder's, decide who can.
package api

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gpumatrix/gpumatrix/internal/blob"
	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/results"
	"github.com/gpumatrix/gpumatrix/scheduler"
)

// Handler serves the operations for one store.
type Handler struct {
	Store *results.Store
	// Scheduler is nil while nothing runs, and Fleet is nil unless a server does.
	Scheduler *scheduler.Scheduler
	Fleet     Fleet

	spoolOnce sync.Once
	blobs     *blob.Spool
	budget    blob.Budget
}

// Client calls a Handler, within the process or over a connection.
type Client struct {
	handler *Handler
	conn    *bus.Conn
	// retryChunksFor is how long an outage a transfer waits out.
	retryChunksFor time.Duration
}

// Client returns a client that calls the handler directly.
func (h *Handler) Client() *Client { return &Client{handler: h} }

// Over returns a client of the server at the other end of a connection.
func Over(conn *bus.Conn) *Client { return &Client{conn: conn, retryChunksFor: time.Minute} }

func (c *Client) subject(verb bus.Verb) string { return bus.AdminSubject(c.conn.Identity, verb) }

// callerInfo says who has called. Its context ends when the reply is no longer wanted.
type callerInfo struct {
	context.Context
	identity string
}

// route turns the bytes of a request into its reply.
type route func(h *Handler, caller callerInfo, data []byte) (any, error)

func decoding[Q any](handle func(*Handler, callerInfo, Q) (any, error)) route {
	return func(h *Handler, caller callerInfo, data []byte) (any, error) {
		var request Q
		if err := bus.Decode(data, &request); err != nil {
			return nil, err
		}
		return handle(h, caller, request)
	}
}

func allRoutes() map[bus.Verb]route {
	routes := transferRoutes()
	for _, o := range []interface{ addTo(map[bus.Verb]route) }{
		Archs, Forget, Table, Publication, Runs, RunTable, Logs, LogEnds, Cell, Files, Workers, Pools, Cancel, Recheck,
		startProject, submit, Break, breakCommits, startStep, follow, followLog, backup,
	} {
		o.addTo(routes)
	}
	return routes
}

// Listen starts to serve the requests that arrive on a connection. Those under way stop when ctx ends.
func (h *Handler) Listen(ctx context.Context, conn *bus.Conn) error {
	routes := allRoutes()
	_, err := conn.Subscribe(bus.RoleAdmin, func(identity string, verb bus.Verb, request *nats.Msg) {
		handle := routes[verb]
		if handle == nil {
			bus.Reply(request, nil, fmt.Errorf("the server does not know %q; run the same gpumatrix on both sides", verb))
			return
		}
		go func() {
			reply, err := handle(h, callerInfo{ctx, identity}, request.Data)
			if err != nil && (ctx.Err() != nil || errors.Is(err, scheduler.ErrStopped)) {
				return // The server is stopping. The caller will repeat its request, and the next server will answer.
			}
			bus.Reply(request, reply, err)
		}()
	})
	return err
}
