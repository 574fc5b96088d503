package scheduler

import (
	"cmp"
	"container/list"
	"slices"
	"time"

	"github.com/gpumatrix/gpumatrix/internal/bus"
)

// lookAhead is how many environments a worker may have installed, or be installing, with
// tests still to start, beyond one for each GPU. More would only evict each other unused.
const lookAhead = 3

// queue is the waiting tasks that have one need, oldest first.
type queue struct {
	tasks list.List
	// servedAt is when some worker could last have done them.
	servedAt time.Duration
}

func (b *board) enqueue(t *task) {
	q := b.queues[t.need]
	if q == nil {
		q = &queue{servedAt: b.uptime}
		b.queues[t.need] = q
	}
	b.queued++
	t.place, t.order = q.tasks.PushBack(t), b.queued
	if t.kind == bus.KindTest {
		t.environment().waiting[t.need]++
	}
}

func (b *board) dequeue(t *task) {
	if t.place == nil {
		return
	}
	q := b.queues[t.need]
	if q.tasks.Remove(t.place); q.tasks.Len() == 0 {
		delete(b.queues, t.need)
	}
	t.place = nil
	if t.kind == bus.KindTest {
		t.environment().waiting[t.need]--
	}
}

// Solves come first because they are quick and settle most cells of a wide matrix.
// Tests come before installs, so that an environment is used before the next is made.
var kindOrder = []bus.Kind{bus.KindLatest, bus.KindResolve, bus.KindTest, bus.KindPrepare}

// before is the whole priority policy.
func (t *task) before(other *task) bool {
	return cmp.Or(
		cmp.Compare(t.run.Run.ID, other.run.Run.ID),
		cmp.Compare(slices.Index(kindOrder, t.kind), slices.Index(kindOrder, other.kind)),
		cmp.Compare(t.order, other.order),
	) < 0
}

// next picks the task for one of a worker's slots, or nil.
func (b *board) next(w *worker, gpuUUID string) *task {
	var best *task
	for n, q := range b.queues {
		if !w.slotMeets(n, gpuUUID) || n.kind == bus.KindPrepare && w.backlog() >= lookAhead+len(w.GPUs) {
			continue
		}
		for place := q.tasks.Front(); place != nil; place = place.Next() {
			t := place.Value.(*task)
			if slices.Contains(t.ErredOn, w.name) && b.served(n, t.ErredOn) {
				continue // Another worker may do better.
			}
			if best == nil || t.before(best) {
				best = t
			}
			break
		}
	}
	return best
}

// settleStranded ends the tasks that have waited long enough for a worker that can do them.
func (b *board) settleStranded() {
	for n, q := range b.queues {
		if b.served(n, nil) {
			q.servedAt = b.uptime
		} else if b.uptime-q.servedAt >= b.config.WorkerWait {
			for q.tasks.Len() > 0 {
				t := q.tasks.Front().Value.(*task)
				b.finish(t, bus.Finding{Outcome: b.strandedOutcome(t)})
			}
		}
	}
}
