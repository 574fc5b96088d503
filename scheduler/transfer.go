package scheduler

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gpumatrix/gpumatrix/internal/blob"
	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/protocol"
	"github.com/gpumatrix/gpumatrix/results"
)

// maxTransfers bounds the goroutines that read and store files, and so the memory that they hold.
const maxTransfers = 64

var errNotAssignee = errors.New("the worker does not hold that task")

// grant is what the assignee of a current lease may transfer.
type grant struct {
	slot  slotID
	lease protocol.Lease
	run   uint64
	// source is empty for a task that needs none.
	source  string
	inputs  []matrix.File
	uploads uploads
	// liveLog gives the name of its log, for one that is sent as it grows.
	liveLog func() string
	// logSent is whether a cancelled lease's worker has sent all that it will. grants.mu guards it.
	logSent bool

	// A report may be repeated, and its log is stored once.
	storeLog sync.Once
	logName  string
	// hasOutput shows that the task has started, which a heartbeat may not have said yet.
	hasOutput atomic.Bool
}

// leaseKey is the same after a restart, so that an upload can go on.
func leaseKey(worker protocol.WorkerID, lease protocol.Lease) string {
	return matrix.Digest([]any{worker, lease})
}

func (g *grant) uploadKey() string { return leaseKey(g.slot.Worker, g.lease) }

// grants mirrors the current leases. The scheduling goroutine writes it and transfers read
// it, so neither waits for the other.
type grants struct {
	mu     sync.Mutex // guards the rest
	bySlot map[slotID]*grant
	// cancelled has leases that may still send the end of their log, each until a time.
	cancelled map[*grant]time.Time
}

func (g *grants) add(t *task) {
	added := &grant{slot: t.Assignee, lease: t.lease(), run: t.run.Run.ID, inputs: t.inputs(), uploads: uploads{limits: t.kind.uploads}}
	added.liveLog = sync.OnceValue(func() string { return liveLogName(added.run, added.slot.Worker, added.lease) })
	if t.kind.readsSource {
		added.source = t.run.Plan.Source
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.bySlot == nil {
		g.bySlot = map[slotID]*grant{}
	}
	g.bySlot[added.slot] = added
}

func (g *grants) remove(slot slotID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.bySlot, slot)
}

// find returns nil unless the lease is current and the worker's own.
func (g *grants) find(worker protocol.WorkerID, lease protocol.Lease) *grant {
	g.mu.Lock()
	defer g.mu.Unlock()
	found := g.bySlot[slotID{worker, lease.Slot}]
	if found == nil || found.lease != lease {
		return nil
	}
	return found
}

// keepForLog lets a lease that is about to be cancelled go on sending its log. Its worker hears of that only with its next heartbeat.
func (g *grants) keepForLog(slot slotID, until time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.cancelled == nil {
		g.cancelled = map[*grant]time.Time{}
	}
	if current := g.bySlot[slot]; current != nil {
		g.cancelled[current] = until
	}
}

func (g *grants) expireCancelled(now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.cancelled, func(_ *grant, until time.Time) bool { return now.After(until) })
}

// noteHeld takes the leases that a worker still holds. It gives one up only once it has sent the end of its log.
func (g *grants) noteHeld(worker protocol.WorkerID, held []protocol.Lease) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for cancelled := range g.cancelled {
		if cancelled.slot.Worker == worker {
			cancelled.logSent = !slices.Contains(held, cancelled.lease)
		}
	}
}

// stillGrowing renames as running those logs of cancelled attempts whose end has yet to come.
func (g *grants) stillGrowing(names []string, now time.Time) (renamed []string, growing bool) {
	g.expireCancelled(now)
	g.mu.Lock()
	defer g.mu.Unlock()
	renamed = slices.Clone(names)
	for cancelled := range g.cancelled {
		log := cancelled.liveLog()
		if i := slices.Index(names, log+string(results.AttemptCancelled)); i >= 0 && !cancelled.logSent {
			renamed[i], growing = log+string(results.AttemptRunning), true
		}
	}
	return renamed, growing
}

// findForLog is find, and also finds a lease that was just cancelled.
func (g *grants) findForLog(worker protocol.WorkerID, lease protocol.Lease, now time.Time) *grant {
	if current := g.find(worker, lease); current != nil {
		return current
	}
	g.expireCancelled(now)
	g.mu.Lock()
	defer g.mu.Unlock()
	for cancelled := range g.cancelled {
		if cancelled.slot.Worker == worker && cancelled.lease == lease {
			return cancelled
		}
	}
	return nil
}

// goTransfer has work that touches the disk done on another goroutine.
func (s *Scheduler) goTransfer(work func()) {
	select {
	case s.transfers <- work:
	case <-s.stopped:
	}
}

// transfer does such work until the scheduler stops. A new goroutine for each piece would spend more on growing its stack.
func (s *Scheduler) transfer() {
	for {
		select {
		case work := <-s.transfers:
			work()
		case <-s.stopped:
			return
		}
	}
}

// serveChunk answers a request of a transfer, if the worker holds the lease that it names.
func serveChunk[K any](
	s *Scheduler, worker protocol.WorkerID, request *nats.Msg, leaseOf func(K) protocol.Lease, serve func(*grant, blob.Request[K]) (blob.Reply, error),
) {
	serveGranted(s, request, func(key K) *grant { return s.state.grants.find(worker, leaseOf(key)) }, serve)
}

func (s *Scheduler) serveLogChunk(worker protocol.WorkerID, request *nats.Msg) {
	find := func(lease protocol.Lease) *grant { return s.state.grants.findForLog(worker, lease, s.state.clock()) }
	serveGranted(s, request, find, s.writeLog)
}

func serveGranted[K any](s *Scheduler, request *nats.Msg, find func(K) *grant, serve func(*grant, blob.Request[K]) (blob.Reply, error)) {
	s.goTransfer(func() {
		chunk, ok := decode[blob.Request[K]](request)
		if !ok {
			return
		}
		g := find(chunk.Key)
		if g == nil {
			bus.Reply(request, nil, errNotAssignee)
			return
		}
		reply, err := serve(g, chunk)
		bus.Reply(request, s.budget.Share(g.slot, chunk.Data, reply), err)
	})
}

func ownLease(key protocol.Lease) protocol.Lease { return key }

func leaseOfFile(key protocol.FileKey) protocol.Lease { return key.Lease }

func (s *Scheduler) readSource(g *grant, chunk protocol.Chunk) (blob.Reply, error) {
	if g.source == "" {
		return blob.Reply{}, errors.New("that task has no source")
	}
	file, err := s.store.OpenSource(g.source)
	if err != nil {
		return blob.Reply{}, err
	}
	reply, err := blob.ReadChunk(file, chunk.Offset)
	return reply, errors.Join(err, file.Close())
}

func (s *Scheduler) writeLog(g *grant, chunk protocol.Chunk) (blob.Reply, error) {
	g.hasOutput.Store(true)
	return s.store.AppendLiveLog(g.liveLog(), chunk.Offset, chunk.Data)
}

// storeLog returns the name of a report's log, or "" if it has none or the lease is not the worker's.
// The log is on disk by then, so no committed result names a log that is still to be written.
func (s *Scheduler) storeLog(worker protocol.WorkerID, report *protocol.Report) string {
	g := s.state.grants.find(worker, report.Lease)
	if g == nil || len(report.Log) == 0 && !report.LogUploaded {
		return ""
	}
	g.storeLog.Do(func() { g.logName = s.writeWholeLog(g, report) })
	if s.state.grants.find(worker, report.Lease) == nil {
		s.store.CloseLog(g.run) // The run may have ended meanwhile, and then nothing else would close its file.
	}
	return g.logName
}

// writeWholeLog adds a small log to its run's shared file. A large one has come in chunks, and stays where it is.
func (s *Scheduler) writeWholeLog(g *grant, report *protocol.Report) (name string) {
	log := report.Log
	if len(log) == 0 {
		log = s.store.ShortLiveLog(g.liveLog())
	}
	if len(log) == 0 {
		return g.liveLog()
	}
	name, err := s.store.WriteLog(g.run, protocol.InlineLog(log))
	if err != nil {
		s.log.Error().Err(err).Str("task", g.lease.Task).Msg("a log is lost, and its result is kept without it")
		return results.LostLog
	}
	if report.LogUploaded {
		return results.InPlaceOf(name, g.liveLog())
	}
	return name
}
