// Package scheduler turns runs into tasks, leases those to workers, and commits what
// comes back.
//
// It answers no request before what the answer rests on is committed, so a scheduler
// that is killed goes on from the store with no cell lost or recorded twice. A report
// counts only from the worker that holds the task's current lease. Its decisions are
// made by a board, which is given its clock. A Scheduler is safe for concurrent use.
package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/results"
)

const (
	defaultTick     = 500 * time.Millisecond
	defaultLease    = time.Minute
	sourceChunkSize = 1 << 20
	// largestGroup bounds how many requests share one commit.
	largestGroup = 1024
)

// Config is how a scheduler behaves. Its zero value serves.
type Config struct {
	// Lease is how long a lease, or a worker, lasts without a heartbeat. A new lease
	// has a quarter of that to be accepted, since the worker that asked may be dead.
	Lease time.Duration
	// WorkerWait is how long a task that no worker can do waits for one to join.
	WorkerWait time.Duration
	// Tick is how often deadlines are looked at.
	Tick time.Duration
	// Abandon cancels the runs that an earlier process left open, instead of going on with them.
	Abandon bool
}

// ErrStopped means that the scheduler is no longer running.
var ErrStopped = errors.New("the scheduler has stopped")

// Scheduler serves one store's runs.
type Scheduler struct {
	store *results.Store
	conn  *nats.Conn
	log   zerolog.Logger

	subscription *nats.Subscription
	steps        chan func()
	stopped      chan struct{}

	// Only Run's goroutine touches these.
	board       *board
	idle        map[slotID]*idleSlot
	afterCommit []func()
	logFault    error
}

// idleSlot is an Ask that waits for a task.
type idleSlot struct {
	request *nats.Msg
	ask     bus.Ask
	until   time.Duration
}

// New takes up the runs that the store has open, and starts to queue requests for Run.
func New(config Config, store *results.Store, conn *nats.Conn, log zerolog.Logger) (*Scheduler, error) {
	config.Lease, config.Tick = cmp.Or(config.Lease, defaultLease), cmp.Or(config.Tick, defaultTick)
	s := &Scheduler{
		store: store, conn: conn, log: log,
		steps: make(chan func(), largestGroup), stopped: make(chan struct{}),
		board: newBoard(config, time.Now, store.Recall), idle: map[slotID]*idleSlot{},
	}
	if err := s.resume(); err != nil {
		return nil, fmt.Errorf("resume runs: %w", err)
	}
	var err error
	// One subscription keeps each worker's messages in their order.
	if s.subscription, err = conn.Subscribe(bus.WorkerSubject(bus.Anyone, bus.Anyone), s.receive); err != nil {
		return nil, fmt.Errorf("listen for workers: %w", err)
	}
	return s, conn.Flush()
}

func (s *Scheduler) resume() (err error) {
	if s.board.lastRun, err = s.store.LastRunID(); err != nil {
		return err
	}
	runs, err := s.store.OpenRuns()
	if err != nil {
		return err
	}
	for _, open := range runs {
		settled, err := s.store.Results(open.Run.ID, 0)
		if err != nil {
			return err
		}
		if err := s.board.resume(open, settled); err != nil {
			return err
		}
	}
	if s.board.config.Abandon {
		s.board.cancelAll("the process that ran it was killed")
	}
	return nil
}

// Run serves until ctx ends. If the store fails it stops with that error, because
// it then knows more than is on disk.
func (s *Scheduler) Run(ctx context.Context) error {
	defer close(s.stopped)
	defer func() { _ = s.subscription.Unsubscribe() }()
	ticker := time.NewTicker(s.board.config.Tick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			s.board.advance(s.board.config.Tick)
		case step := <-s.steps:
			step()
		}
		// What arrived during the last commit shares the next.
		for range len(s.steps) {
			(<-s.steps)()
		}
		s.serveIdleSlots()
		if err := s.commit(); err != nil {
			return err
		}
	}
}

func (s *Scheduler) serveIdleSlots() {
	for slot, idle := range s.idle {
		if task := s.board.lease(slot, idle.ask); task != nil || s.board.uptime >= idle.until {
			delete(s.idle, slot)
			s.answerAfterCommit(idle.request, task)
		}
	}
}

func (s *Scheduler) commit() error {
	if s.logFault != nil {
		return s.logFault
	}
	if batch := s.board.takeBatch(); !batch.Empty() {
		if err := s.store.Commit(batch); err != nil {
			return err
		}
		// A run ends in the batch that settles its last cell, so this covers endings.
		changed := map[uint64]bool{}
		for _, record := range batch.Settled {
			changed[record.Run] = true
		}
		for run := range changed {
			s.warn(s.conn.Publish(bus.RunSubject(run), nil))
		}
	}
	for _, do := range s.afterCommit {
		do()
	}
	s.afterCommit = nil
	return nil
}

// warn notes a message that was lost. Its receiver asks again.
func (s *Scheduler) warn(err error) {
	if err != nil {
		s.log.Debug().Err(err).Msg("message not sent")
	}
}

func (s *Scheduler) answerAfterCommit(request *nats.Msg, value any) {
	s.afterCommit = append(s.afterCommit, func() { s.warn(bus.Answer(request, value, nil)) })
}

// receive runs on the subscription's goroutine.
func (s *Scheduler) receive(request *nats.Msg) {
	switch worker, verb := bus.Speaker(request.Subject); verb {
	case bus.VerbHeartbeat:
		handle(s, request, func(beat bus.Heartbeat) { s.answerAfterCommit(request, s.board.heartbeat(worker, beat)) })
	case bus.VerbAsk:
		handle(s, request, func(ask bus.Ask) {
			if ask.Done != nil {
				if logName, _ := s.board.report(worker, *ask.Done); logName != "" && s.logFault == nil {
					s.logFault = s.store.WriteLog(logName, ask.Done.Log)
				}
				ask.Done = nil
			}
			s.idle[slotID{worker, ask.Slot}] = &idleSlot{request, ask, s.board.uptime + bus.LongestWait}
		})
	case bus.VerbAccept:
		handle(s, request, func(lease bus.Lease) { s.board.renew(worker, lease) })
	case bus.VerbSource:
		var wanted bus.SourceRequest
		var chunk bus.SourceChunk
		err := json.Unmarshal(request.Data, &wanted)
		if err == nil {
			chunk.Data, err = s.store.ReadSource(wanted.Name, wanted.Offset, sourceChunkSize)
		}
		s.warn(bus.Answer(request, chunk, err))
	}
}

// handle decodes a request, and queues its step for Run.
func handle[T any](s *Scheduler, request *nats.Msg, step func(T)) {
	var message T
	if err := json.Unmarshal(request.Data, &message); err != nil {
		s.warn(bus.Answer(request, nil, err))
		return
	}
	select {
	case s.steps <- func() { step(message) }:
	case <-s.stopped:
	}
}

// do runs a step on Run's goroutine, and waits for its commit.
func (s *Scheduler) do(step func()) error {
	committed := make(chan struct{})
	select {
	case s.steps <- func() { step(); s.afterCommit = append(s.afterCommit, func() { close(committed) }) }:
	case <-s.stopped:
		return ErrStopped
	}
	select {
	case <-committed:
		return nil
	case <-s.stopped:
		return ErrStopped
	}
}

// Submit starts a run of at least one cell, and returns its ID.
func (s *Scheduler) Submit(run results.Run, plan results.Plan) (id uint64, err error) {
	err = s.do(func() { id = s.board.submit(run, plan) })
	return id, err
}

// CancelAll ends every open run. What has settled stays, and the other cells are cancelled.
func (s *Scheduler) CancelAll(reason string) error {
	return s.do(func() { s.board.cancelAll(reason) })
}
