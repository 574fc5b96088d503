// Package scheduler turns runs into tasks, leases those to workers, and commits what
// comes back.
//
// It answers no request before what the answer rests on is committed, so a scheduler
// that is killed goes on from the store with no cell lost or recorded twice. A report
// counts only from the worker that holds the task's current lease. Its decisions are
// made by a state machine that does no I/O and is given its clock, and all that differs
// between kinds of task is in the table in kinds.go. A Scheduler is safe for concurrent use.
package scheduler

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/gpumatrix/gpumatrix/internal/blob"
	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/internal/wait"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results"
)

const (
	// DefaultLease outlasts a restart of NATS or a brief cut, and still finds a dead worker soon.
	DefaultLease = time.Minute
	maxTick      = 500 * time.Millisecond
	// maxGroupCommit bounds how many requests share one commit.
	maxGroupCommit = 1024
	// gatherFor is how long a commit waits for more, if it holds up only slots that have asked ahead of their need.
	gatherFor = 6 * time.Millisecond
)

// Config is how a scheduler behaves. Its zero value is valid.
type Config struct {
	// Lease is how long a lease, or a worker, lasts without a heartbeat. A quarter of that
	// is given to accept a new lease, and to a worker that suits a task to come for it.
	Lease time.Duration
	// WorkerWait is how long a task that no worker can do waits for one to join.
	WorkerWait time.Duration
	// Pools are tried in their order. Whoever gives any must carry out PoolCommands.
	Pools []Pool
	// Local is for one run on one machine. It leaves alone the runs that a server has open.
	Local bool
	// Secrets returns the secrets of a run's project. It may be nil, and is not asked about a run that may have none.
	Secrets func(results.Run) matrix.Secrets
}

// ErrStopped means that the scheduler is no longer running.
var ErrStopped = errors.New("the scheduler has stopped")

// Scheduler serves one store's runs.
type Scheduler struct {
	store *results.Store
	conn  *bus.Conn
	log   zerolog.Logger
	epoch string

	subscription   *nats.Subscription
	steps          chan func()
	stopped        chan struct{}
	transfers      chan func()
	budget         blob.Budget
	changed, ended wait.Signal

	// Only Run's goroutine touches these.
	state       *state
	idle        idleSlots
	afterCommit []func()
	// patient counts those of afterCommit that answer a request with Ahead.
	patient int
}

// New resumes the runs that the store has open, and starts to queue requests for Run.
func New(config Config, store *results.Store, conn *bus.Conn, log zerolog.Logger) (*Scheduler, error) {
	config.Lease = cmp.Or(config.Lease, DefaultLease)
	s := &Scheduler{
		store:     store,
		conn:      conn,
		log:       log,
		epoch:     rand.Text(),
		steps:     make(chan func(), maxGroupCommit),
		stopped:   make(chan struct{}),
		transfers: make(chan func()),
		state:     newState(config, time.Now, store.ReuseEntry),
	}
	if err := s.resume(); err != nil {
		return nil, fmt.Errorf("resume runs: %w", err)
	}
	subscription, err := conn.Subscribe(bus.RoleWorker, s.receive)
	if err != nil {
		return nil, err
	}
	s.subscription = subscription
	return s, nil
}

func (s *Scheduler) resume() error {
	lastRun, err := s.store.LastRunID()
	if err != nil {
		return err
	}
	s.state.lastRun = lastRun
	if err := s.resumeGone(); err != nil {
		return err
	}
	if err := s.resumePools(); err != nil {
		return err
	}
	runs, err := s.store.OpenRuns()
	if err != nil {
		return err
	}
	for _, open := range runs {
		if err := s.resumeRun(open); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scheduler) resumeRun(open results.OpenRun) error {
	local := open.Run.Local()
	if s.state.config.Local && !local {
		return nil
	}
	completed, err := s.store.Results(open.Run.ID, 0, math.MaxInt)
	if err != nil {
		return err
	}
	if err := s.state.resume(open, completed); err != nil {
		return err
	}
	switch {
	case local: // No one is left to read its results.
		s.state.cancel(open.Run.ID, "the process that ran it was killed")
	case open.Run.Cancelled:
		s.state.cancel(open.Run.ID, whyCancelled(completed))
	}
	return nil
}

// Run serves until ctx ends. If the store fails it stops with that error, because
// it then knows more than is on disk.
func (s *Scheduler) Run(ctx context.Context) error {
	var transfers sync.WaitGroup
	defer transfers.Wait()
	for range maxTransfers {
		transfers.Go(s.transfer)
	}
	defer close(s.stopped)
	defer func() { _ = s.subscription.Unsubscribe() }()
	tick := min(maxTick, s.state.config.Lease/20)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	// gathered is nil unless a commit has been put off.
	var gathered <-chan time.Time
	for {
		ticked, due := false, false
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			ticked = true
			if s.conn.Connected() { // Time stands still while the workers' heartbeats cannot arrive.
				s.state.advance(tick)
			}
		case <-gathered:
			due = true
		case step := <-s.steps:
			step()
		}
		// What arrived during the last commit shares the next.
		for range len(s.steps) {
			(<-s.steps)()
		}
		s.serveIdleSlots(ticked)
		if !due && s.patient > 0 && s.patient == len(s.afterCommit) {
			if gathered == nil {
				gathered = time.After(gatherFor)
			}
			continue
		}
		gathered = nil
		if err := s.commit(); err != nil {
			return err
		}
	}
}

func (s *Scheduler) commit() error {
	if err := s.storeBatches(); err != nil {
		return err
	}
	for _, do := range s.afterCommit {
		do()
	}
	for _, event := range s.state.events {
		s.logEvent(event)
	}
	s.afterCommit, s.patient, s.state.events = nil, 0, nil
	return nil
}

func (s *Scheduler) storeBatches() error {
	for {
		batch := s.state.takeBatch()
		if batch.Empty() {
			return nil
		}
		if err := s.store.Commit(batch); err != nil {
			return err
		}
		s.changed.Raise()
		if len(batch.Ended) > 0 {
			s.ended.Raise()
		}
		full := isFull(batch)
		s.state.reuse(batch)
		if !full {
			return nil
		}
	}
}

func (s *Scheduler) logEvent(event Event) {
	level := zerolog.InfoLevel
	switch {
	case s.state.config.Local:
		level = zerolog.DebugLevel
	case event.Bad:
		level = zerolog.WarnLevel
	}
	entry := s.log.WithLevel(level)
	if event.Run != 0 {
		entry = entry.Uint64("run", event.Run)
	}
	if event.Pool != "" {
		entry.Str("pool", event.Pool).Msgf("pool %s %s", event.Pool, event.What)
		return
	}
	if event.Worker == "" {
		entry.Msgf("run %d %s", event.Run, event.What)
		return
	}
	entry.Str("worker", string(event.Worker)).Msg("worker " + event.What)
}

// Changed is closed after the next commit. Whoever reports on runs wakes on it, and reads the store.
func (s *Scheduler) Changed() <-chan struct{} { return s.changed.Next() }

// Ended is Changed for a commit that ends a run.
func (s *Scheduler) Ended() <-chan struct{} { return s.ended.Next() }

// do runs a step on Run's goroutine, and waits for its commit.
func (s *Scheduler) do(step func()) error {
	committed := make(chan struct{})
	s.queue(func() {
		step()
		s.afterCommit = append(s.afterCommit, func() { close(committed) })
	})
	select {
	case <-committed:
		return nil
	case <-s.stopped:
		return ErrStopped
	}
}

func (s *Scheduler) queue(step func()) {
	select {
	case s.steps <- step:
	case <-s.stopped:
	}
}

// Submit starts a run of at least one cell, and returns its ID. If a run with the same key
// has been started before, it returns that one's. It takes over the plan's source.
func (s *Scheduler) Submit(run results.Run, plan results.Plan) (id uint64, err error) {
	plan.Pack() // Here it holds up no worker.
	stopped := s.do(func() {
		id, err = s.runWithKey(run.Key)
		if id != 0 || err != nil {
			s.store.RemoveSource(plan.Source)
			return
		}
		// What was made with a secret is not for a run that lacks it.
		plan.NoReuse = plan.NoReuse || s.state.lacksSecrets(run)
		id = s.state.submit(run, plan)
	})
	if stopped != nil {
		return 0, stopped
	}
	return id, err
}

func (s *Scheduler) runWithKey(key string) (uint64, error) {
	if key == "" {
		return 0, nil
	}
	for _, started := range s.state.batch.Started {
		if started.Run.Key == key {
			return started.Run.ID, nil
		}
	}
	return s.store.RunWithKey(key)
}

// Cancel ends a run, if it is open. Completed cells keep their results, and the other cells are cancelled.
func (s *Scheduler) Cancel(run uint64, reason string) error {
	return s.do(func() { s.state.cancel(run, reason) })
}

// Disconnect takes their tasks from the workers whose credentials are no longer authorized.
func (s *Scheduler) Disconnect(authorized func(identity string) bool) error {
	return s.do(func() { s.state.disconnect(authorized) })
}

// Status returns what is going on, once that is committed.
func (s *Scheduler) Status() (status Status, err error) {
	err = s.do(func() { status = s.state.status() })
	return status, err
}

// RunStatus is Status for one run. It is empty once the run has ended.
func (s *Scheduler) RunStatus(id uint64) (status RunStatus, err error) {
	err = s.do(func() {
		if r := s.state.runs[id]; r != nil {
			status = s.state.runStatus(r)
		}
	})
	return status, err
}
