// Package worker takes leases from the scheduler and carries them out: it resolves,
// installs and tests.
//
// It holds a GPU only while a probe or a command runs on it, and leaves no process
// behind. It trusts the scheduler, and runs a cell's code with its own rights: there
// is no sandbox. It knows nothing of the store.
package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/gpumatrix/gpumatrix/internal/bus"
)

const (
	heartbeatInterval = time.Second
	requestTimeout    = 3 * bus.LongestWait
	retryPause        = 200 * time.Millisecond
	// slotsPerGPU lets one cell be set up while another is on the GPU.
	slotsPerGPU = 2
)

// Worker is one machine's slots.
type Worker struct {
	*bench
	conn *nats.Conn
	log  zerolog.Logger

	sourceMu   sync.Mutex // guards sourceName and its file
	sourceName string

	mu     sync.Mutex // guards leases
	leases map[bus.Lease]context.CancelFunc
}

// Join returns a worker that the scheduler knows of. Run must follow.
func Join(ctx context.Context, config Config, conn *nats.Conn, log zerolog.Logger) (*Worker, error) {
	b, err := newBench(config)
	if err != nil {
		return nil, err
	}
	w := &Worker{bench: b, conn: conn, log: log, leases: map[bus.Lease]context.CancelFunc{}}
	b.watch, b.copySource = func(activity bus.Activity) { w.tell(bus.VerbActivity, activity) }, w.unpackSource
	if err := w.heartbeat(ctx); err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

// Run works until ctx ends, and then kills what is running.
func (w *Worker) Run(ctx context.Context) {
	var slots sync.WaitGroup
	for i := range w.config.Slots {
		slots.Go(func() { w.serve(ctx, fmt.Sprintf("cpu-%d", i), bus.GPU{}) })
	}
	for _, card := range w.config.Machine.GPUs {
		for i := range slotsPerGPU {
			slots.Go(func() { w.serve(ctx, fmt.Sprintf("%s-%d", card.UUID, i), card) })
		}
	}
	for pause(ctx, heartbeatInterval) {
		if err := w.heartbeat(ctx); err != nil && ctx.Err() == nil {
			w.log.Warn().Err(err).Msg("heartbeat refused")
		}
	}
	slots.Wait()
	if err := w.close(); err != nil {
		w.log.Warn().Err(err).Msg("files of tests are left in the cache")
	}
}

func (w *Worker) heartbeat(ctx context.Context) error {
	w.mu.Lock()
	beat := bus.Heartbeat{Machine: w.config.Machine, Leases: slices.Collect(maps.Keys(w.leases))}
	w.mu.Unlock()
	reply, err := insist[bus.HeartbeatReply](ctx, w, bus.VerbHeartbeat, beat)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, lease := range reply.Drop {
		if stop := w.leases[lease]; stop != nil {
			stop()
		}
	}
	return err
}

// serve keeps one slot busy.
func (w *Worker) serve(ctx context.Context, slot string, card bus.GPU) {
	var done *bus.Report
	for ctx.Err() == nil {
		task, err := insist[*bus.Task](ctx, w, bus.VerbAsk, bus.Ask{Slot: slot, Nonce: rand.Text(), GPU: card.UUID, Done: done})
		if done != nil {
			w.forget(done.Lease) // Only now, as heartbeats must keep the lease until its report has arrived.
		}
		if done = nil; err != nil {
			pause(ctx, retryPause)
		} else if task != nil {
			done = w.carryOut(ctx, *task, card)
		}
	}
}

// carryOut returns nil for a task that was stopped, since what it found while it was
// being killed says nothing of its cell.
func (w *Worker) carryOut(ctx context.Context, task bus.Task, card bus.GPU) *bus.Report {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	w.mu.Lock()
	w.leases[task.Lease] = stop
	w.mu.Unlock()
	w.tell(bus.VerbAccept, task.Lease)

	log := w.log.With().Str("task", task.Lease.Task).Int("attempt", task.Lease.Attempt).Logger()
	log.Debug().Msg("started")
	report := w.newAttempt(task, card).do(ctx)
	if ctx.Err() != nil {
		log.Debug().Msg("stopped")
		w.forget(task.Lease)
		return nil
	}
	log.Debug().Str("verdict", string(report.Finding.Outcome.Verdict)).Str("detail", report.Finding.Outcome.Detail).Msg("ended")
	return &report
}

func (w *Worker) forget(lease bus.Lease) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.leases, lease)
}

// tell sends what can be lost without harm.
func (w *Worker) tell(verb bus.Verb, message any) {
	if err := bus.Publish(w.conn, bus.WorkerSubject(w.config.Name, verb), message); err != nil {
		w.log.Debug().Err(err).Msg("message not sent")
	}
}

// insist repeats a request until it is answered or refused, or ctx ends.
func insist[T any](ctx context.Context, w *Worker, verb bus.Verb, message any) (T, error) {
	for {
		try, cancel := context.WithTimeout(ctx, requestTimeout)
		answer, err := bus.Request[T](try, w.conn, bus.WorkerSubject(w.config.Name, verb), message)
		cancel()
		if refused := new(bus.RefusedError); err == nil || errors.As(err, &refused) || !pause(ctx, retryPause) {
			return answer, err
		}
		w.log.Debug().Err(err).Msg("asking again")
	}
}

// pause reports whether it waited the whole time.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
