package worker

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpumatrix/gpumatrix/internal/filelock"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/worker/framework"
	"github.com/gpumatrix/gpumatrix/worker/gpu"
	"github.com/gpumatrix/gpumatrix/worker/provider"
)

// cellTest is one cell on its way through setup, probe and command.
type cellTest struct {
	*attempt
	installation *provider.Installation
	// untouched is a time before which the user's code had not run.
	untouched time.Time
	// stack is the files of the framework, CUDA and cuDNN that the probes have used.
	stack []string
}

func (a *attempt) test(ctx context.Context) (matrix.Outcome, error) {
	a.note("%s, attempt %d", a.task.Cell.ID, a.task.Lease.Attempt)
	installation, err := a.open(ctx, a.task.Test.HasCommands())
	if err != nil {
		return matrix.Outcome{}, err
	}
	defer installation.Release()
	outcome, err := (&cellTest{attempt: a, installation: installation}).judge(ctx)
	outcome.GPU, outcome.Driver = a.gpu.Name, a.gpu.Driver
	outcome.Ran = outcome.Verdict == matrix.Pass || outcome.Verdict == matrix.Fail
	return outcome, err
}

func (t *cellTest) judge(ctx context.Context) (outcome matrix.Outcome, err error) {
	test, probed := t.task.Test, t.task.Environment.Framework != ""
	if old := t.trial().OldDriver(""); old.Verdict != "" && !probed {
		return old, nil
	}
	if test.HasCommands() {
		if err := t.worker.copySource(ctx, t.task.Source, t.sourceDir()); err != nil {
			return outcome, err
		}
		if probed {
			if t.untouched, err = fileClock(t.job.Scratch); err != nil {
				return outcome, err
			}
		}
	}
	if test.Setup != "" {
		t.job.Progress("setting up "+t.task.Cell.ID, 0, 0)
		if outcome, err = t.script(ctx, t.installation, matrix.StageSetup, nil); err != nil || outcome.Verdict != "" {
			return outcome, err
		}
	}
	if outcome, err = t.onHardware(ctx); err != nil || outcome.Proof != matrix.ProofBoth {
		return outcome, err
	}

	// The command may have tested another stack than the probe did.
	report, err := t.probe(ctx, t.installation, framework.ModeImport, nil)
	if err != nil {
		return outcome, err
	}
	t.stack = append(t.stack, report.Files...)
	if replaced := t.replacedFile(); replaced != "" {
		return alongside(outcome, matrix.StageTest.Failed(matrix.CauseStackReplaced, "test.run replaced a part of the stack: %s", replaced)), nil
	}
	return outcome, nil
}

// onHardware runs the probe and the command, with the cell's GPU held.
func (t *cellTest) onHardware(ctx context.Context) (outcome matrix.Outcome, err error) {
	var holding *filelock.Lock
	if t.task.Environment.GPU {
		t.job.Progress("waiting for the GPU for "+t.task.Cell.ID, 0, 0)
		if holding, err = gpu.Hold(ctx, t.gpu); err != nil {
			return outcome, err
		}
		defer holding.Release()
	}
	t.job.Progress("testing "+t.task.Cell.ID, 0, 0)

	probed := t.task.Environment.Framework != ""
	if probed {
		if outcome, err = t.probeStack(ctx, holding); err != nil || outcome.Verdict != matrix.Pass || t.task.Test.Run == "" {
			return outcome, err
		}
	}
	failure, err := t.script(ctx, t.installation, matrix.StageTest, holding)
	if err != nil {
		return outcome, err
	}
	// With no probe to vouch for the GPU, tests that skip themselves would pass on a lost one.
	if failure.Verdict == matrix.Fail || !probed {
		if err := t.checkGPU(ctx, t.installation, holding); err != nil {
			failure = matrix.Error.Because(matrix.CauseDriverBroken, "the GPU cannot be used: %v", err)
		}
	}
	switch {
	case failure.Verdict != "":
		return alongside(outcome, failure), nil
	case probed:
		outcome.Proof = matrix.ProofBoth
		return outcome, nil
	}
	return matrix.Outcome{Verdict: matrix.Pass, Proof: matrix.ProofCommand}, nil
}

// alongside gives a later step's outcome what the probe had shown.
func alongside(probe, later matrix.Outcome) matrix.Outcome {
	later.Loaded, later.Built = probe.Loaded, probe.Built
	return later
}

// probeStack judges the stack apart from the user's setup.
func (t *cellTest) probeStack(ctx context.Context, holding *filelock.Lock) (matrix.Outcome, error) {
	outcome, report, err := t.probeIn(ctx, t.installation, holding)
	t.stack = report.Files
	if err != nil || t.task.Test.Setup == "" {
		return outcome, err
	}
	if replaced := t.replacedFile(); replaced != "" {
		return alongside(outcome, matrix.StageSetup.Failed(matrix.CauseStackReplaced, "test.setup replaced a part of the stack: %s", replaced)), nil
	}
	if outcome.Verdict == matrix.Pass || outcome.Verdict == matrix.Error {
		return outcome, nil
	}

	t.note("trying again without test.setup")
	pristine, err := t.open(ctx, false)
	if err != nil {
		return outcome, err
	}
	defer pristine.Release()
	without, _, err := t.probeIn(ctx, pristine, holding)
	if without.Verdict == matrix.Pass {
		return alongside(outcome, matrix.StageSetup.Failed(matrix.CauseStackReplaced, "the stack works until test.setup has run: %s", outcome.Detail)), nil
	}
	return without, err
}

func (t *cellTest) probeIn(ctx context.Context, in *provider.Installation, holding *filelock.Lock) (matrix.Outcome, framework.Report, error) {
	mode := framework.ModeCPU
	if holding != nil {
		mode = framework.ModeGPU
	}
	report, err := t.probe(ctx, in, mode, holding)
	if err != nil {
		return matrix.Outcome{}, report, err
	}
	return t.trial().Judge(report, func() error { return t.checkGPU(ctx, in, holding) }), report, nil
}

// replacedFile names a file of the stack that the user's code has written or removed,
// or is "". It goes by the change time, which no installer can set.
func (t *cellTest) replacedFile() string {
	for _, path := range t.stack {
		if changed, err := changeTime(path); err != nil || changed.After(t.untouched) {
			return path
		}
	}
	return ""
}

func changeTime(path string) (time.Time, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return time.Unix(stat.Ctim.Unix()), err
}

// fileClock returns a change time that no earlier change is after, and that every later one is.
func fileClock(dir string) (time.Time, error) {
	var first time.Time
	for path := filepath.Join(dir, "clock"); ; time.Sleep(time.Millisecond) {
		if err := os.WriteFile(path, []byte{0}, 0o600); err != nil {
			return first, err
		}
		now, err := changeTime(path)
		if first.IsZero() {
			first = now
		}
		if err != nil || now.After(first) {
			return first, err
		}
	}
}
