package scheduler

import (
	"time"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/protocol"
	"github.com/gpumatrix/gpumatrix/results"
)

func (s *state) startLease(t *task, duration time.Duration) {
	t.activeLease = &activeLease{taskID: t.id(), deadline: s.uptime + duration}
	s.leased[t.Assignee], s.leasedByID[t.taskID] = t, t
	s.grants.add(t)
	if len(t.OtherGPUs) > 0 {
		s.leasedToSeveral++
	}
}

func (s *state) endLease(t *task) {
	if g := s.grants.find(t.Assignee.Worker, t.lease()); g != nil && g.hasOutput.Load() {
		t.accepted = true
	}
	t.endLog(results.AttemptLost)
	if s.leased[t.Assignee] == t {
		delete(s.leased, t.Assignee)
		delete(s.leasedByID, t.id())
		s.grants.remove(t.Assignee)
		if len(t.OtherGPUs) > 0 {
			s.leasedToSeveral--
		}
	}
	t.Assignee, t.activeLease = slotID{}, nil
}

// noteRequest records a slot's request, and reports whether it is the slot's newest.
// A connection that was cut may deliver an old one late.
func (s *state) noteRequest(slot slotID, request protocol.LeaseRequest) (newest bool) {
	if t := s.leased[slot]; t != nil && request.Seq < t.Seq {
		return false
	}
	w := s.workers[slot.Worker]
	if w == nil {
		return true
	}
	if request.Seq < w.lastSeq[slot.Slot] {
		return false
	}
	w.lastSeq[slot.Slot] = request.Seq
	return true
}

// lease gives an idle slot a task, or nil.
func (s *state) lease(slot slotID, request protocol.LeaseRequest) *protocol.Task {
	if held := s.leased[slot]; held != nil {
		if held.Seq == request.Seq {
			return s.describe(held) // The first reply was lost.
		}
		s.requeue(held) // The slot has gone on without the task.
	}
	w := s.workers[slot.Worker]
	if w == nil || request.Last {
		return nil
	}
	t, otherGPUs := s.pick(w, request.GPU)
	if t == nil {
		return nil
	}
	s.dequeue(t)
	t.Attempt++
	t.Assignee, t.Seq, t.GPU = slot, request.Seq, w.gpu(request.GPU)
	t.OtherGPUs = otherGPUs
	t.Fingerprint = w.fingerprint(t.kind, t.GPU)
	s.startLease(t, s.config.Lease/4)
	message := s.describe(t)
	s.save(t)
	w.noteInstall(t)
	if t.kind.prefetches {
		w.prefetched = append(w.prefetched, t)
	}
	return message
}

func (t *task) lease() protocol.Lease {
	return protocol.Lease{Task: t.id(), Attempt: t.Attempt, Slot: t.Assignee.Slot, Seq: t.Seq}
}

// describe returns the message that gives a task to its assignee.
func (s *state) describe(t *task) *protocol.Task {
	e := t.environment()
	message := &protocol.Task{
		Lease: t.lease(),
		Kind:  t.need.kind,
		// A run's ID would not do, since a worker may outlive the state folder that gave it.
		Run:         uint64(t.run.Run.CreatedAt.UnixNano()),
		Environment: e.Environment,
		Lock:        e.lock,
		GPU:         t.GPU,
		OtherGPUs:   t.OtherGPUs,
		Inputs:      t.inputs(),
		EarlierLogs: len(t.Logs),
	}
	t.kind.describe(s, t, message)
	message.Secrets = s.secretsOf(t.run.Run).Only(message.SecretNames())
	return message
}

// held returns the task of a lease, if that lease is current and the worker's own.
func (s *state) held(worker protocol.WorkerID, lease protocol.Lease) *task {
	if t := s.leased[slotID{worker, lease.Slot}]; t != nil && t.lease() == lease {
		return t
	}
	return nil
}

// renew extends a lease. It returns nil if the worker no longer has it.
func (s *state) renew(worker protocol.WorkerID, lease protocol.Lease) *task {
	t := s.held(worker, lease)
	if t != nil {
		t.accepted, t.deadline = true, s.uptime+s.config.Lease
	}
	return t
}

// noteActivity records what a worker says that one of its tasks is doing.
func (s *state) noteActivity(worker protocol.WorkerID, activity protocol.Activity) {
	if t := s.leasedByID[activity.Task]; t != nil && t.Assignee.Worker == worker {
		t.activity = activity
	}
}

// report ends a lease. Its log, if it has one, is already stored under logName.
func (s *state) report(worker protocol.WorkerID, report protocol.Report, logName string) {
	t := s.held(worker, report.Lease)
	if t == nil {
		return
	}
	t.logEnded = true
	if logName != "" {
		t.Logs, s.batch.Logs = append(t.Logs, logName), append(s.batch.Logs, logName)
	}
	if report.GPUUnhealthy {
		s.requeue(t)
		return
	}
	result := report.Result
	if !t.kind.accepts(result) {
		result = errorResult(matrix.CauseUnknown, "the worker's report does not fit its task")
	}
	s.notePoolWork(worker)
	t.kind.cache(s, t, result)
	s.endTry(t, result)
}

// expire ends a lease whose worker has stopped answering.
func (s *state) expire(t *task) {
	if !t.accepted {
		s.requeue(t) // The task never started, so it costs no try.
		return
	}
	s.totals.LostLeases++
	s.event(Event{Worker: t.Assignee.Worker, Run: t.run.Run.ID, What: "was lost while " + t.String(), Bad: true})
	s.endTry(t, errorResult(matrix.CauseWorkerLost, "the worker stopped answering"))
}

func errorResult(cause matrix.Cause, detail string) protocol.TaskResult {
	return protocol.TaskResult{Outcome: matrix.Error.Because(cause, "%s", detail)}
}
