package scheduler

import (
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/protocol"
	"github.com/gpumatrix/gpumatrix/results"
)

// prepareKind installs an environment ahead of its tests, and inspects it without a GPU.
type prepareKind struct{}

func (prepareKind) need(e *environment, _ *cell) need { return e.machineNeed() }

func (prepareKind) describe(_ *state, t *task, message *protocol.Task) {
	test := t.run.Run.Test
	message.Prepare = protocol.PrepareTask{
		Env: test.Env, InstallOnly: t.environment().inspectionReused, ForCommands: test.HasCommands(), ForPip: test.LikelyUsesPip(),
	}
}

func (prepareKind) validate(result protocol.TaskResult) bool {
	failure := result.Prepare.Inspection.Failure
	return claimsNoTest(result.Outcome) && !failure.Ran && (failure.Verdict == "" || failure.Verdict == matrix.Fail)
}

func (prepareKind) cache(s *state, t *task, result protocol.TaskResult) {
	e, inspection := t.environment(), result.Prepare.Inspection
	if e.inspectionReused || result.Outcome.Verdict != "" || inspection.Failure.Verdict != "" {
		return
	}
	s.putCached(t, t.run.inspectionKey(e), results.ReuseEntry{Inspection: inspection, Build: t.Fingerprint})
}

func (prepareKind) output(result protocol.TaskResult) taskOutput {
	return taskOutput{Outcome: result.Outcome, Lock: result.OwnLock, Inspection: result.Prepare.Inspection}
}

// next completes no cell for a failure that the inspection found, because the hardware has the last word.
func (prepareKind) next(s *state, t *task, output taskOutput) {
	e := t.environment()
	if output.Outcome.Cause == matrix.CauseNoHardware && e.readable() {
		s.addRead(t.run, e) // No worker has its platform.
		return
	}
	succeeded := s.applyOutcome(t, e, output.Outcome)
	if succeeded {
		e.lock = s.withOwnLock(e, output.Lock).lock
		if !output.Inspection.Empty() {
			e.inspection = output.Inspection
		}
	}
	s.afterPreparing(t.run, e)
}
