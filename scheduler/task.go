package scheduler

import (
	"container/list"
	"fmt"
	"time"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results"
)

// maxErrors is how often our side may fail at a task before its cells are errors.
const maxErrors = 3

// task is queued, leased or done.
type task struct {
	taskState
	id   string
	kind bus.Kind
	run  *run
	need need
	// environments has one entry, except for a latest task.
	environments []*environment
	cell         *cell

	place    *list.Element // in its queue
	order    uint64        // when it was queued, among all tasks
	deadline time.Duration // of its lease
	accepted bool
}

// taskState is the part of a task that outlasts a restart.
type taskState struct {
	// Attempt counts leases, Tries those that a worker started on.
	Attempt int `json:"attempt"`
	Tries   int `json:"tries,omitempty"`
	// ErredOn names the worker of each try that ended in error.
	ErredOn []string `json:"erred_on,omitempty"`
	// Failures counts the failed tests that test.retries forgave.
	Failures int      `json:"failures,omitempty"`
	Logs     []string `json:"logs,omitempty"`
	Holder   slotID   `json:"holder,omitzero"`
	Nonce    string   `json:"nonce,omitempty"`
	// Setting is that of the slot that last had it.
	Setting string       `json:"setting,omitempty"`
	Done    *bus.Finding `json:"done,omitempty"`
}

type slotID struct {
	Worker string `json:"worker"`
	Slot   string `json:"slot"`
}

func (t *task) environment() *environment { return t.environments[0] }

func taskID(r *run, kind bus.Kind, key string) string {
	return fmt.Sprintf("%d/%s/%s", r.Run.ID, kind, key)
}

func (b *board) addTask(r *run, kind bus.Kind, key string, c *cell, environments ...*environment) {
	t := &task{id: taskID(r, kind, key), kind: kind, run: r, cell: c, environments: environments}
	t.need, t.taskState = needOf(kind, environments[0], c), r.saved[t.id]
	if t.Done != nil {
		b.proceed(t, *t.Done)
		return
	}
	b.tasks[t.id] = t
	if t.Holder == (slotID{}) {
		b.enqueue(t)
	} else {
		b.hold(t, b.config.Lease)
	}
}

func (b *board) save(t *task) {
	b.batch.Tasks = append(b.batch.Tasks, results.TaskState{Run: t.run.Run.ID, ID: t.id, State: t.taskState})
}

func (b *board) hold(t *task, duration time.Duration) {
	b.leased[t.Holder] = t
	t.deadline = b.uptime + duration
	t.environment().preparing = t.kind == bus.KindPrepare
}

func (b *board) release(t *task) {
	if b.leased[t.Holder] == t {
		delete(b.leased, t.Holder)
		t.environment().preparing = false
	}
	t.Holder, t.Nonce, t.accepted = slotID{}, "", false
}

// retire takes a task off the board.
func (b *board) retire(t *task) {
	b.dequeue(t)
	b.release(t)
	delete(b.tasks, t.id)
}

// lease gives an idle slot a task, or nil.
func (b *board) lease(slot slotID, ask bus.Ask) *bus.Task {
	t := b.leased[slot]
	if t != nil && t.Nonce == ask.Nonce {
		return b.describe(t) // The first answer was lost.
	}
	if t != nil {
		b.lose(t) // The slot has forgotten it, so its worker has restarted.
	}
	w := b.workers[slot.Worker]
	if w == nil {
		return nil
	}
	if t = b.next(w, ask.GPU); t == nil {
		return nil
	}
	b.dequeue(t)
	t.Attempt++
	t.Holder, t.Nonce, t.Setting = slot, ask.Nonce, w.setting(t.kind, ask.GPU)
	b.hold(t, b.config.Lease/4)
	b.save(t)
	if t.kind == bus.KindPrepare {
		w.prepared = append(w.prepared, t.environment())
	}
	return b.describe(t)
}

func (b *board) describe(t *task) *bus.Task {
	e := t.environment()
	message := &bus.Task{
		Lease: bus.Lease{Task: t.id, Attempt: t.Attempt},
		Kind:  t.kind, Run: t.run.Run.ID, Environment: e.Environment, Lock: e.lock,
	}
	switch t.kind {
	case bus.KindResolve:
		message.NewestCUDA = b.newestCUDA(e)
	case bus.KindPrepare:
		message.Test.Env, message.InstallOnly = t.run.Run.Test.Env, e.recalled
	case bus.KindTest:
		message.Cell, message.Test, message.Source = t.cell.Cell, t.run.Run.Test, t.run.Plan.Source
		// A retry takes nothing on trust. Nor does a cell whose whole pass came only after it was queued.
		if passed := b.recallPasses(t.run, e, t.cell, t.Setting); t.Tries == 0 && passed.whole(t.run, e) == nil {
			message.CommandPassed = passed.command != nil
			if passed.probe != nil {
				message.ProbePassed = passed.probe.Pass
			}
		}
	}
	return message
}

// held returns the task of a lease, if that lease is current and the worker's own.
func (b *board) held(worker string, lease bus.Lease) *task {
	if t := b.tasks[lease.Task]; t != nil && t.Holder.Worker == worker && t.Attempt == lease.Attempt {
		return t
	}
	return nil
}

// renew extends a lease, and reports whether the worker still has it.
func (b *board) renew(worker string, lease bus.Lease) bool {
	t := b.held(worker, lease)
	if t != nil {
		t.accepted, t.deadline = true, b.uptime+b.config.Lease
	}
	return t != nil
}

// report ends a lease. It returns the name to store the log under, if there is one to store.
func (b *board) report(worker string, report bus.Report) (logName string, counted bool) {
	t := b.held(worker, report.Lease)
	if t == nil {
		return "", false
	}
	if len(report.Log) > 0 {
		logName = results.LogName(t.run.Run.ID, t.id, t.Attempt)
		t.Logs = append(t.Logs, logName)
	}
	b.remember(t, report.Finding)
	b.endTry(t, report.Finding)
	return logName, true
}

// lose ends a lease whose worker has gone silent.
func (b *board) lose(t *task) {
	if t.accepted {
		b.endTry(t, bus.Finding{Outcome: matrix.Error.Because(matrix.CauseWorkerLost, "the worker stopped answering")})
		return
	}
	b.requeue(t) // It never started, so it costs no try.
}

func (b *board) endTry(t *task, finding bus.Finding) {
	t.Tries++
	again := false
	switch verdict := finding.Outcome.Verdict; {
	case verdict == matrix.Error:
		t.ErredOn = append(t.ErredOn, t.Holder.Worker)
		again = len(t.ErredOn) < maxErrors
	case verdict == matrix.Fail && t.kind == bus.KindTest && t.Failures < t.run.Run.Test.Retries:
		t.Failures++
		again = true
	}
	if again {
		b.requeue(t)
	} else {
		b.finish(t, finding)
	}
}

func (b *board) requeue(t *task) {
	b.release(t)
	b.enqueue(t)
	b.save(t)
}

func (b *board) finish(t *task, finding bus.Finding) {
	b.retire(t)
	if t.kind != bus.KindTest { // A test's cell is its record.
		t.Done = &finding
		b.save(t)
	}
	b.proceed(t, finding)
}
