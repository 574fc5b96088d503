package scheduler

import (
	"time"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/protocol"
	"github.com/gpumatrix/gpumatrix/results"
)

// state holds the runs, queues, leases and workers, and makes the scheduler's decisions.
// It writes nothing: what must be stored gathers in a batch.
type state struct {
	config    Config
	clock     func() time.Time
	readCache func(key string) *results.ReuseEntry
	// uptime is what deadlines are set in. It stands still while the scheduler is
	// down or suspended, so that no worker is blamed for the scheduler's absence.
	uptime time.Duration

	lastRun uint64
	runs    map[uint64]*run
	queues  map[queueKey]*queue
	queued  uint64 // how many times a task has been queued
	leased  map[slotID]*task
	workers map[protocol.WorkerID]*worker
	// gone is the workers that have left or been lost, the last of them first.
	gone  []WorkerStatus
	pools []*pool
	// leasedByID has the same tasks as leased.
	leasedByID map[string]*task
	// leasedToSeveral counts the leased tasks that have more than one GPU.
	leasedToSeveral int
	lookups         lookups
	// grants is the only part that other goroutines read.
	grants grants

	batch  *results.Batch
	events []Event
	totals Totals
}

func newState(config Config, clock func() time.Time, readCache func(string) *results.ReuseEntry) *state {
	return &state{
		config:     config,
		clock:      clock,
		readCache:  readCache,
		runs:       map[uint64]*run{},
		queues:     map[queueKey]*queue{},
		leased:     map[slotID]*task{},
		leasedByID: map[string]*task{},
		workers:    map[protocol.WorkerID]*worker{},
		pools:      newPools(config.Pools),
		batch:      &results.Batch{},
		totals:     Totals{Completed: map[matrix.Verdict]int{}},
	}
}

// maxCompleted is how many results fill a batch. Each takes some kilobytes until it is committed.
const maxCompleted = 2048

func isFull(batch *results.Batch) bool { return len(batch.Completed) >= maxCompleted }

// takeBatch returns what has changed since the last call. If the batch is full, another may be ready.
func (s *state) takeBatch() *results.Batch {
	for _, r := range s.runs {
		s.cancelCells(r)
	}
	s.finishUnschedulable()
	batch := s.batch
	s.batch = &results.Batch{}
	return batch
}

// reuse takes back the memory of a batch that has been committed, before the next one has any results.
func (s *state) reuse(batch *results.Batch) {
	if cap(batch.Completed) < maxCompleted/4 {
		clear(batch.Completed)
		s.batch.Completed = batch.Completed[:0]
	}
}

// advance lets time pass.
func (s *state) advance(elapsed time.Duration) {
	s.uptime += elapsed
	for id, w := range s.workers {
		if s.uptime > w.expires {
			delete(s.workers, id)
			s.noteGone(w, WorkerLost)
			s.event(Event{Worker: id, What: "has stopped answering", Bad: true})
		}
	}
	for _, t := range s.leased {
		if s.uptime > t.deadline {
			s.expire(t)
		}
	}
}
