package scheduler

import (
	"cmp"
	"slices"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
	"github.com/gpumatrix/gpumatrix/results"
	"github.com/gpumatrix/gpumatrix/results/table"
)

func (s *state) completeAll(r *run, e *environment, outcome matrix.Outcome, decider *task) {
	s.batch.Completed = slices.Grow(s.batch.Completed, len(e.cells))
	for _, c := range e.cells {
		s.complete(r, e, c, outcome, decider)
	}
}

// complete gives a cell its result. The decider is the task that found the outcome, if one did.
func (s *state) complete(r *run, e *environment, c *cell, outcome matrix.Outcome, decider *task) {
	record := s.newRecord(r, e, c, outcome)
	if decider != nil {
		record.Artifacts, record.Warnings = decider.artifacts, append(record.Warnings, decider.artifactWarnings...)
		record.Attempts = decider.Tries
		record.Flaky = record.Verdict == matrix.Pass && decider.wasFlaky(outcome)
		if decider.kind.perCell {
			record.Logs, record.TestLogs = slices.Concat(record.Logs, decider.Logs), len(decider.Logs)
			record.Reused = e.inspectionReused && decider.Tries == 0 && (c.build == nil || c.build.reused)
		}
		if outcome.Verdict == matrix.Pass && !decider.ReusedCommandAt.IsZero() {
			record.Reused, record.CheckedAt, record.Artifacts = true, decider.ReusedCommandAt, decider.ReusedArtifacts
		}
	}
	s.addRecord(r, e, c, record)
}

// newRecord joins an outcome with what is known of the cell's environment.
func (s *state) newRecord(r *run, e *environment, c *cell, outcome matrix.Outcome) results.Record {
	planned, arch := c.Cell(), c.arch
	outcome = e.inspection.Interpret(outcome, arch)
	if outcome.Verdict == matrix.Unverified && !outcome.Ran {
		outcome.Prediction = cmp.Or(e.inspection.Predict(arch).Prediction, cuda.FitUnknown.String())
	}
	outcome = e.inspection.OnDriver(outcome, planned.Axes, e.toolkit())
	result := matrix.Result{
		Cell:      planned,
		Outcome:   outcome,
		Gaps:      e.inspection.Gaps(arch),
		Warnings:  e.inspection.Warnings(arch),
		FilesOnly: r.Plan.FilesOnly || e.filesOnly,
		Install:   e.lock.Install,
		Resolved:  e.lock.Resolved,
		Lock:      e.lock.ID,
		Commit:    r.Run.WholeCommit(),
		Run:       r.Run.ID,
		CheckedAt: s.clock().UTC(),
	}
	if outcome.Verdict != matrix.Unavailable && !outcome.Verdict.Inconclusive() {
		result.Contents = e.inspection.Contents(e.lock)
	}
	if warning := result.ForwardCompatibilityWarning(); warning != "" {
		result.Warnings = append(result.Warnings, warning)
	}
	record := results.Record{Result: result, TestLogs: len(c.unfinished.logsSoFar())}
	record.Logs, record.BuildLogs = logsOf(e, c)
	r.addProject(&record, e, c)
	return record
}

// addRecord stores a cell's result unless it has one, and ends the run with its last cell.
func (s *state) addRecord(r *run, e *environment, c *cell, record results.Record) {
	if c.completed {
		return
	}
	c.completed = true
	r.counts[record.Verdict]++
	r.wanted[hardwareOf(e, c)]--
	r.pending--
	s.totals.Completed[record.Verdict]++
	s.batch.Completed = append(s.batch.Completed, record)
	if r.pending == 0 {
		s.endRun(r)
	}
}

func (s *state) endRun(r *run) {
	r.Run.EndedAt = s.clock().UTC()
	s.batch.Ended = append(s.batch.Ended, r.OpenRun)
	delete(s.runs, r.Run.ID)
	s.event(Event{Run: r.Run.ID, What: "ended: " + table.Tally(r.counts)})
}
