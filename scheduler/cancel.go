package scheduler

import (
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results"
)

// cancellation is the part of a cancelled run's cells that did not fit into a batch yet.
type cancellation struct {
	reason string
	// environment and cell are the indexes of the next cell.
	environment, cell int
}

// cancel stops a run's tasks at once. A large run's cells get their results over several batches, and the run is
// stored as cancelled with the first, so that a restart finishes the work.
func (s *state) cancel(id uint64, reason string) {
	r := s.runs[id]
	if r == nil || r.cancellation != nil {
		return
	}
	s.grants.expireCancelled(s.clock())
	for _, t := range s.leased {
		if t.run == r {
			s.grants.keepForLog(t.Assignee, s.clock().Add(s.config.Lease))
			t.accepted = true // The news that it has started may be on its way.
			t.endLog(results.AttemptCancelled)
			s.remove(t)
		}
	}
	for key, q := range s.queues {
		for key.run == r && q.size > 0 {
			q.dropBehind(q.first())
			s.remove(q.first())
		}
	}
	r.Run.Cancelled, r.cancellation = true, &cancellation{reason: reason}
	s.batch.Cancelled = append(s.batch.Cancelled, r.Run)
	if r.expansion != nil {
		s.endWithoutCells(r, reason)
	}
	s.cancelCells(r)
}

// cancelCells goes on with a run's cancellation, if it has one, until the batch is full.
func (s *state) cancelCells(r *run) {
	at := r.cancellation
	for at != nil && at.environment < len(r.environments) && !isFull(s.batch) {
		e := r.environments[at.environment]
		if at.cell == len(e.cells) {
			at.environment, at.cell = at.environment+1, 0
			continue
		}
		if c := e.cells[at.cell]; !c.completed {
			s.complete(r, e, c, matrix.Outcome{Verdict: matrix.Cancelled, Detail: at.reason}, nil)
		}
		at.cell++
	}
}

// whyCancelled is for a run that was stored as cancelled before it ended.
func whyCancelled(completed []matrix.Result) string {
	for _, result := range completed {
		if result.Verdict == matrix.Cancelled {
			return result.Detail
		}
	}
	return "the run was under way when its backup was made"
}
