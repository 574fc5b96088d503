package scheduler

import (
	"container/list"
	"iter"
	"time"

	"github.com/gpumatrix/gpumatrix/protocol"
)

type queueKey struct {
	need
	run *run
}

// queue is the waiting tasks of one run that have one need, in a group for each environment.
// Groups, and the tasks within each, are oldest first.
type queue struct {
	groups list.List
	// places finds an environment's group, whose value is a *list.List of tasks.
	places map[*environment]*list.Element
	size   int
	// servedAt is when some worker could last have done them.
	servedAt time.Duration
	// lastSuited is the worker that a task was last left to. Asking it first spares each idle slot a search of the fleet.
	lastSuited protocol.WorkerID
}

func (t *task) queueKey() queueKey { return queueKey{t.need, t.run} }

func (s *state) enqueue(t *task) {
	q, e := s.queues[t.queueKey()], t.environment()
	if q == nil {
		q = &queue{places: map[*environment]*list.Element{}}
		s.queues[t.queueKey()] = q
	}
	if q.places[e] == nil {
		q.places[e] = q.groups.PushBack(list.New())
	}
	s.queued++
	q.size++
	t.place = q.places[e].Value.(*list.List).PushBack(t)
	t.order, t.queuedAt = s.queued, s.uptime
	if t.kind.perCell {
		e.waiting[t.need]++
	}
}

// enqueueBehind queues a cell's first test without a task of its own, if it can stand behind the last one of its group.
func (s *state) enqueueBehind(key queueKey, e *environment, c *cell) bool {
	q := s.queues[key]
	if q == nil || q.places[e] == nil {
		return false
	}
	last := q.places[e].Value.(*list.List).Back().Value.(*task)
	if last.Attempt > 0 || last.queuedAt != s.uptime {
		return false
	}
	last.behind = append(last.behind, c)
	q.size++
	e.waiting[key.need]++
	return true
}

// next makes the task of the first cell that stands behind this one, and hands it the rest.
func (t *task) next() *task {
	c := t.behind[0]
	next := &task{key: c.ID, kind: t.kind, run: t.run, need: t.need, in: t.in, cell: c, order: t.order, queuedAt: t.queuedAt, behind: t.behind[1:]}
	next.setUnfinished(next)
	t.behind = nil
	return next
}

// dropBehind takes the cells that stand behind a task out of the queue, and makes no task for them.
func (q *queue) dropBehind(t *task) {
	if len(t.behind) == 0 {
		return
	}
	q.size -= len(t.behind)
	t.environment().waiting[t.need] -= len(t.behind)
	t.behind = nil
}

func (s *state) dequeue(t *task) {
	if t.place == nil {
		return
	}
	q, e := s.queues[t.queueKey()], t.environment()
	group := q.places[e].Value.(*list.List)
	if len(t.behind) > 0 {
		next := t.next()
		next.place = group.InsertAfter(next, t.place)
	}
	group.Remove(t.place)
	if group.Len() == 0 {
		q.groups.Remove(q.places[e])
		delete(q.places, e)
	}
	q.size--
	if q.size == 0 {
		delete(s.queues, t.queueKey())
	}
	t.place = nil
	if t.kind.perCell {
		e.waiting[t.need]--
	}
}

func (q *queue) first() *task { return q.groups.Front().Value.(*list.List).Front().Value.(*task) }

// heads yields the first eligible task of each group.
func (q *queue) heads(eligible func(*task) bool) iter.Seq[*task] {
	return func(yield func(*task) bool) {
		for group := q.groups.Front(); group != nil; group = group.Next() {
			place := group.Value.(*list.List).Front()
			for place != nil && !eligible(place.Value.(*task)) {
				place = place.Next()
			}
			if place != nil && !yield(place.Value.(*task)) {
				return
			}
		}
	}
}
