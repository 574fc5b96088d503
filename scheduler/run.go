package scheduler

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results"
)

// run is an open run. Each of its environments goes through
//
//	[latest →] resolve → [prepare →] a test for each cell
type run struct {
	results.OpenRun
	environments []*environment
	unsettled    int
	// saved is the tasks' state from before a restart, by ID.
	saved map[string]taskState
}

type environment struct {
	matrix.Environment
	key   string
	cells []*cell
	lock  matrix.Lock
	logs  []string
	// prepared is what the prepare task found, for cells that no worker can test.
	prepared matrix.Outcome
	// waiting counts the environment's queued tests, by what they need.
	waiting   map[need]int
	preparing bool
}

type cell struct {
	matrix.Cell
	settled bool
}

func (b *board) submit(header results.Run, plan results.Plan) uint64 {
	b.lastRun++
	header.ID, header.CreatedAt = b.lastRun, b.clock().UTC()
	open := results.OpenRun{Run: header, Plan: plan}
	b.batch.Started = append(b.batch.Started, open)
	b.start(&run{OpenRun: open}, nil)
	return header.ID
}

// resume starts a run again. Its tasks are made as the first time, and each takes
// up its saved state as it is made.
func (b *board) resume(open results.OpenRun, settled []matrix.Result) error {
	r := &run{OpenRun: open, saved: map[string]taskState{}}
	for id, data := range open.Tasks {
		var state taskState
		if err := json.Unmarshal(data, &state); err != nil {
			return fmt.Errorf("read task %s: %w", id, err)
		}
		r.saved[id] = state
	}
	done := map[string]bool{}
	for _, result := range settled {
		done[result.ID] = true
	}
	b.start(r, done)
	return nil
}

func (b *board) start(r *run, settled map[string]bool) {
	b.runs[r.Run.ID] = r
	byKey := map[string]*environment{}
	for _, c := range r.Plan.Cells {
		if settled[c.ID] {
			continue
		}
		wanted := r.Plan.Recipe.Environment(c.Axes, r.Plan.Platform)
		key := wanted.Key()
		if byKey[key] == nil {
			byKey[key] = &environment{Environment: wanted, key: key, waiting: map[need]int{}}
			r.environments = append(r.environments, byKey[key])
		}
		byKey[key].cells = append(byKey[key].cells, &cell{Cell: c})
		r.unsettled++
	}

	// Latest is fixed first. Left to each solve, it would be the newest that fits that CUDA.
	unfixed := map[string][]*environment{}
	for _, e := range r.environments {
		if e.Version == matrix.Latest {
			key := e.Framework + "/" + e.Platform
			unfixed[key] = append(unfixed[key], e)
		} else {
			b.addTask(r, bus.KindResolve, e.key, nil, e)
		}
	}
	for key, environments := range unfixed {
		b.addTask(r, bus.KindLatest, key, nil, environments...)
	}
}

// proceed takes a task's last word, and makes the tasks that follow from it.
func (b *board) proceed(t *task, finding bus.Finding) {
	if t.kind == bus.KindTest {
		b.settle(t.run, t.environment(), t.cell, finding.Outcome, t)
		return
	}
	// The hardware has the last word, so what a prepare holds against a cell does not end it.
	verdict := finding.Outcome.Verdict
	ends := verdict != "" && (t.kind != bus.KindPrepare || verdict != matrix.Fail)
	for _, e := range t.environments {
		e.logs = append(e.logs, t.Logs...)
		switch {
		case ends:
			b.settleAll(t.run, e, finding.Outcome, t)
		case t.kind == bus.KindLatest:
			e.Version = cmp.Or(finding.Latest, e.Version)
			b.addTask(t.run, bus.KindResolve, e.key, nil, e)
		case t.kind == bus.KindResolve:
			b.resolved(t.run, e, finding.Lock)
		default:
			e.prepared = finding.Outcome
			b.addTests(t.run, e)
		}
	}
}

func (b *board) resolved(r *run, e *environment, lock matrix.Lock) {
	e.lock = lock
	b.batch.Locks = append(b.batch.Locks, lock)
	switch {
	case r.Plan.ResolveOnly:
		b.settleAll(r, e, matrix.Outcome{Verdict: matrix.Unverified}, nil)
	case e.Framework != "" || matrix.DownloadSize(lock) > 0:
		b.addTask(r, bus.KindPrepare, e.key, nil, e)
	default:
		b.addTests(r, e)
	}
}

func (b *board) addTests(r *run, e *environment) {
	for _, c := range e.cells {
		b.addTask(r, bus.KindTest, c.ID, c, e)
	}
}

func (b *board) settleAll(r *run, e *environment, outcome matrix.Outcome, decider *task) {
	for _, c := range e.cells {
		b.settle(r, e, c, outcome, decider)
	}
}

// settle records a cell's result, once. The decider is the task that gave it, if one did.
func (b *board) settle(r *run, e *environment, c *cell, outcome matrix.Outcome, decider *task) {
	if c.settled {
		return
	}
	c.settled = true
	record := results.Record{Logs: e.logs, Result: matrix.Result{
		Cell: c.Cell, Outcome: outcome, Resolved: e.lock.Resolved, Lock: e.lock.ID, Run: r.Run.ID, CheckedAt: b.clock().UTC(),
	}}
	if outcome.Verdict == matrix.Unverified {
		record.Outlook = cmp.Or(outcome.Outlook, matrix.OutlookUnknown)
	}
	if decider != nil {
		record.Attempts = decider.Tries
		record.Flaky = outcome.Verdict == matrix.Pass && decider.Failures > 0
		if decider.kind == bus.KindTest {
			record.Logs = slices.Concat(e.logs, decider.Logs)
		}
	}
	b.batch.Settled = append(b.batch.Settled, record)

	if r.unsettled--; r.unsettled == 0 {
		r.Run.EndedAt = record.CheckedAt
		b.batch.Ended = append(b.batch.Ended, r.OpenRun)
		delete(b.runs, r.Run.ID)
	}
}

func (b *board) cancelAll(reason string) {
	for _, t := range b.tasks {
		b.retire(t)
	}
	for _, r := range b.runs {
		r.Run.Cancelled = true
		for _, e := range r.environments {
			b.settleAll(r, e, matrix.Outcome{Verdict: matrix.Cancelled, Detail: reason}, nil)
		}
	}
}
