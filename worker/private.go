package worker

import (
	"context"
	"fmt"
	"os"

	"github.com/gpumatrix/gpumatrix/internal/lazyregexp"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/protocol"
	"github.com/gpumatrix/gpumatrix/worker/privatedir"
)

// An overlay is not quite a folder, and no cell may fail for that. Even root can neither rename nor link a file across
// its edge, and neither the kernel nor a script's output need show that one tried. So a failure is tried again in copies.

const (
	// overlayVariable rules out overlays if it is "off".
	overlayVariable = "GPUMATRIX_OVERLAY"
	// maxInCopies is how many runs and environments a worker remembers to give copies.
	maxInCopies = 1024

	overlayWarning = "It failed twice in an overlay and not in copies, so its result is that of the copies. " +
		"Set " + overlayVariable + "=off to spare it those tries."
)

// outsiders need root's programs or files, which a user namespace disowns, or have a service or another machine use the cell's paths.
var outsiders = lazyregexp.New(`\b(sudo|doas|pkexec|ssh|docker|podman|nerdctl|buildah|apptainer|singularity|enroot|newuidmap|fusermount3?|` +
	`srun|sbatch|systemd-run)\b`)

// copiesKey names the tasks of a run that get no overlay: those of one environment, or all if that is "".
type copiesKey struct{ run, environment string }

// needs is what the task asks of its private folders.
func (a *attempt) needs() privatedir.Needs {
	scripts := a.task.Test.Setup + "\n" + a.task.Test.Run + "\n" + a.task.Build.Run
	return privatedir.Needs{
		Copies:      a.needsCopies || a.executor.config.kernelLimits.NoNamespaces || os.Getenv(overlayVariable) == "off",
		NoRedirects: a.executor.config.noRedirects,
		Outsiders:   a.job.Interactive || a.traits.OwnFileSystem || a.job.Sandbox == nil && outsiders.MatchString(scripts),
		// Linkers record the environment's path, by which an output would load the build's libraries in place of a cell's.
		NewPaths: a.task.Kind == protocol.KindBuild,
	}
}

// excusingOverlay returns the result of try, unless further tries show that an overlay made it fail.
func (a *attempt) excusingOverlay(ctx context.Context, try func() protocol.TaskResult) protocol.TaskResult {
	run, inCopies, isTest := fmt.Sprint(a.task.Run), a.executor.inCopies, a.task.Kind == protocol.KindTest
	wholeRun, sameEnvironment := copiesKey{run: run}, copiesKey{run, a.task.Environment.Key()}
	a.needsCopies = inCopies.Contains(wholeRun) || inCopies.Contains(sameEnvironment)
	first := try()
	if !a.failedInOverlay(first.Outcome) || ctx.Err() != nil {
		return first
	}

	a.logFailedTry(first.Outcome, "that was in an overlay, so this starts again in plain copies of the folders, to make sure that the overlay was not the cause")
	a.needsCopies = true
	copied := try()
	if verdict := copied.Outcome.Verdict; verdict == matrix.Fail || verdict == matrix.Error {
		inCopies.Add(sameEnvironment, true)                                                 // Its copy is made now, and its other cells may well fail too.
		copied.Outcome.Flaky = isTest && verdict == matrix.Error                            // The scheduler tries again, and must know of the failure.
		if verdict == matrix.Fail && len(copied.Test.Warnings) > len(first.Test.Warnings) { // The tries share one limit on uploads.
			a.logf("test.artifacts: those of the first try are kept instead")
			copied.Files, copied.Test.Warnings = first.Files, first.Test.Warnings
		}
		return copied
	}

	a.logf("it did not fail in copies, so this starts again in an overlay, to see whether that was the cause")
	a.needsCopies, a.storesNothing = false, true
	again := try()
	switch {
	case a.failedInOverlay(again.Outcome):
		a.logFailedTry(again.Outcome, "it fails only in an overlay, so the result is that of the copies, and the rest of this run gets copies")
		inCopies.Add(wholeRun, true)
		copied.Outcome.Flaky = copied.Outcome.Verdict == matrix.Pass
		if isTest {
			copied.Test.Warnings = append(copied.Test.Warnings, overlayWarning)
		}
		return copied
	case again.Outcome.Verdict == matrix.Error:
		again.Outcome.Flaky, again.Files = isTest, nil
		return again
	}
	a.logf("the overlay was not the cause, so the first try counts")
	return first
}

// failedInOverlay is for the outcome of the last try.
func (a *attempt) failedInOverlay(outcome matrix.Outcome) bool {
	return a.ranInOverlay && outcome.Verdict == matrix.Fail
}

func (a *attempt) logFailedTry(outcome matrix.Outcome, next string) {
	a.logf("%s: %s", outcome.Verdict, outcome.Detail)
	a.logf("%s", next)
}

// seenSource is the path by which the worker reaches the cell's folder.
func (a *attempt) seenSource() string { return a.job.Private.Path(a.sourceDir()) }
