package scheduler

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/protocol"
	"github.com/gpumatrix/gpumatrix/results"
	"github.com/gpumatrix/gpumatrix/results/table"
)

// run is an open run. Once the releases that its matrix asks for have been listed, each of its environments goes through
//
//	resolve → [cover →] [prepare →] [build →] a test for each cell
type run struct {
	results.OpenRun
	// expansion is set while releases are being listed.
	expansion    *expansion
	environments []*environment
	// cancellation is set once the run has been cancelled.
	cancellation *cancellation
	// pending counts the cells that have no result yet.
	pending int
	// unresolved counts the environments that a pairwise cover waits for.
	unresolved int
	counts     map[matrix.Verdict]int
	// wanted counts the pending cells by the hardware that they need.
	wanted map[need]int
	// leftOut has the IDs of the cells that the run is being narrowed by.
	leftOut []string
	// saved is the tasks as they were stored before a restart, and the builds that are reused, by ID.
	saved map[string]storedTask
	// byID is made when a cell's log is first asked for.
	byID map[string]placedCell
}

type environment struct {
	matrix.Environment
	key   string
	cells []*cell
	lock  matrix.Lock
	logs  []string
	// unfinished is its task that is queued, leased or cancelled, if any.
	unfinished *task
	// axes are those of its first cell, and latest has the versions that were found for those that are latest.
	axes   matrix.Axes
	latest matrix.Versions
	// otherGPUs is how many a test on a GPU needs beyond its first.
	otherGPUs int
	// downloads is whether the lock has anything to fetch.
	downloads bool
	// testNeeds is what its tests need. It is set once it has a lock.
	testNeeds []need
	// unavailableOnOne is what one worker said of its own machine, which does not hold for the others.
	unavailableOnOne matrix.Outcome
	// inspection comes from the prepare task, or from the cache if inspectionReused is set.
	inspection       matrix.Inspection
	inspectionReused bool
	// filesOnly is set once its cells are to be judged by their files.
	filesOnly bool
	// waiting counts the environment's queued tests by what they need.
	waiting map[need]int
	// builds are those of its cells. If build is set instead, it is the environment in which that build runs.
	builds []*build
	build  *build
}

func (s *state) submit(header results.Run, plan results.Plan) uint64 {
	plan.Pack()
	s.lastRun++
	header.ID, header.CreatedAt, header.Cells = s.lastRun, s.clock().UTC(), len(plan.Packed)
	cells := matrix.Count(header.Cells, "cell")
	if plan.Unlisted != nil {
		header.Cells, cells = 0, "with releases to list first"
	}
	open := results.OpenRun{Run: header, Plan: plan}
	s.batch.Started = append(s.batch.Started, open)
	what := fmt.Sprintf("started: %s (%s), %s", header.Name, header.Origin, cells)
	s.event(Event{Run: header.ID, What: what})
	s.start(&run{OpenRun: open, saved: map[string]storedTask{}}, nil)
	return header.ID
}

// resume starts a run again. Its tasks are made as they were the first time, and each
// goes on from what was stored of it.
func (s *state) resume(open results.OpenRun, completed []matrix.Result) error {
	open.Plan.Pack()
	r := &run{OpenRun: open, saved: map[string]storedTask{}}
	for id, data := range open.Tasks {
		var stored storedTask
		if err := json.Unmarshal(data, &stored); err != nil {
			return fmt.Errorf("read task %s: %w", id, err)
		}
		r.saved[id] = stored
	}
	s.start(r, completed)
	return nil
}

func (s *state) start(r *run, completed []matrix.Result) {
	s.runs[r.Run.ID] = r
	r.counts = table.Count(completed)
	if r.Plan.Unlisted != nil {
		s.startListing(r)
		return
	}
	r.groupPendingCells(completed)
	s.startResolving(r)
}

func (s *state) startResolving(r *run) {
	r.groupBuilds()
	r.unresolved = len(r.environments)
	for _, e := range r.environments {
		s.addResolve(r, protocol.KindResolve, e, r.Plan.Step.Lock)
	}
}

// groupPendingCells makes the environments of the plan's cells that have no result yet.
func (r *run) groupPendingCells(completed []matrix.Result) {
	done := map[string]bool{}
	for _, result := range completed {
		done[result.ID] = true
	}
	r.wanted = map[need]int{}
	byKey := map[string]*environment{}
	for i, planned := range r.Plan.Packed {
		if done[planned.ID] {
			continue
		}
		axes := planned.Axes()
		wanted := r.Run.EnvironmentSpec.Environment(axes, r.Run.Platform)
		key := wanted.Key()
		if byKey[key] == nil {
			byKey[key] = &environment{Environment: wanted, key: key, axes: axes, otherGPUs: r.Run.Test.OtherGPUs(), waiting: map[need]int{}}
			r.environments = append(r.environments, byKey[key])
		}
		e, c := byKey[key], r.newCell(&r.Plan.Packed[i], axes)
		e.cells = append(e.cells, c)
		r.wanted[hardwareOf(e, c)]++
		r.pending++
	}
}

// wasStarted reports whether a task had been leased before a restart.
func (r *run) wasStarted(kind protocol.Kind, key string) bool {
	if len(r.saved) == 0 {
		return false
	}
	_, saved := r.saved[taskID(r, kind, key)]
	return saved
}

// withOwnLock returns the environment that a task had. Where each machine has its own lock, that is its worker's.
func (s *state) withOwnLock(e *environment, lock matrix.Lock) *environment {
	if lock.ID == "" || !e.Traits().LockIsPerMachine {
		return e
	}
	s.batch.Locks = append(s.batch.Locks, lock)
	return &environment{Environment: e.Environment, lock: lock}
}

// addTasksAfterResolving makes the tasks that follow once an environment has its lock, or never will.
func (s *state) addTasksAfterResolving(r *run, e *environment) {
	for _, c := range e.cells {
		if n := needOf(protocol.KindTest, e, c); !c.completed && !slices.Contains(e.testNeeds, n) {
			e.testNeeds = append(e.testNeeds, n)
		}
	}
	if r.Plan.ResolveOnly && !r.Run.Build.Defined() {
		s.completeAll(r, e, matrix.Outcome{Verdict: matrix.Unverified}, nil)
		return
	}
	if r.Plan.FilesOnly {
		s.addRead(r, e)
		return
	}
	installs := len(e.testNeeds) > 0 && !r.Plan.ResolveOnly && e.unavailableOnOne.Verdict == ""
	if installs && (e.Framework != "" || e.downloads) {
		s.reuseInspection(r, e)
		if s.mustPrepare(r, e) {
			s.addTask(r, protocol.KindPrepare, e.key, nil, e)
			return
		}
	}
	s.afterPreparing(r, e)
}

// mustPrepare reports whether there is something to find out, or to install for a test.
func (s *state) mustPrepare(r *run, e *environment) bool {
	if r.wasStarted(protocol.KindPrepare, e.key) || !e.inspectionReused {
		return true
	}
	return slices.ContainsFunc(e.cells, func(c *cell) bool {
		return s.served(needOf(protocol.KindTest, e, c), nil) && s.cachedCell(r, e, c) == nil
	})
}

// addTest gives a pending cell a test, or the pass that it can reuse.
func (s *state) addTest(r *run, e *environment, c *cell) {
	if c.completed {
		return
	}
	cached := s.cachedCell(r, e, c)
	if cached == nil || r.wasStarted(protocol.KindTest, c.ID) {
		s.addTask(r, protocol.KindTest, c.ID, c, e)
		return
	}
	record := s.newRecord(r, e, c, cached.Pass)
	record.Logs = slices.Concat(record.Logs, cached.Logs)
	if record.Verdict == matrix.Pass {
		record.Reused, record.CheckedAt, record.Artifacts = true, cached.At, cached.Files
	}
	s.addRecord(r, e, c, record)
}

// toolkit is the environment's CUDA, or "".
func (e *environment) toolkit() string { return cmp.Or(e.lock.Resolved[matrix.AxisCUDA], e.CUDA) }
