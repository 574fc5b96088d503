package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpumatrix/gpumatrix/compat/probe"
	"github.com/gpumatrix/gpumatrix/internal/text"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/protocol"
	"github.com/gpumatrix/gpumatrix/worker/privatedir"
	"github.com/gpumatrix/gpumatrix/worker/provider"
)

const (
	// resolveTimeout and installTimeout only keep a run from hanging for ever.
	resolveTimeout = 30 * time.Minute
	installTimeout = 6 * time.Hour
	maxDetailBytes = 300
)

// attempt is one try at a task.
type attempt struct {
	executor *executor
	task     protocol.Task
	// gpus are all that it may use, and gpu is the one that a probe is given. That is the first, except during onEachGPU.
	gpus     []matrix.GPU
	gpu      matrix.GPU
	provider provider.Provider
	traits   matrix.ProviderTraits
	job      provider.Job
	output   taskLog
	scratch  *privatedir.Scratch
	// gpuUnhealthy is whether the GPU failed the executor's checkBefore.
	gpuUnhealthy bool
	// found is what the installation has shown beyond its lock.
	found matrix.Versions
	// environments are the paths of its private ones.
	environments []string
	// checksDriver is set if it runs the worker's own check of the driver, and nothing of a cell's.
	checksDriver bool
	// needsCopies rules out overlays for a try, and ranInOverlay is whether a script of the user's has had one in it.
	needsCopies, ranInOverlay bool
	// storesNothing is set for a try whose files will not count.
	storesNothing bool
}

func (e *executor) newAttempt(task protocol.Task, card matrix.GPU) *attempt {
	a := &attempt{executor: e, task: task, gpu: card, provider: e.providers[task.Environment.Provider]}
	if card.UUID != "" {
		a.gpus = append([]matrix.GPU{card}, task.OtherGPUs...)
	}
	a.traits = task.Environment.Traits()
	a.job = provider.Job{
		Environment: task.Environment, Run: task.Run, Attempt: task.Lease.Attempt, Log: &a.output, Sandbox: e.sandbox,
		Probes: e.work.probesDir(), GPUs: a.gpuUUIDs(), Untrusted: e.sandbox != nil || e.config.Machine.ContainersOnly,
		Secrets: e.secrets.Read(task.Run, task.Environment.Channels, task.Secrets),
		Progress: func(doing string, bytes, total int64) {
			e.watch(protocol.Activity{Task: task.Lease.Task, Doing: doing, Bytes: bytes, Total: total})
		},
	}
	a.job.ForCommands = task.Prepare.ForCommands || task.Test.HasCommands()
	a.job.ForPip = task.Prepare.ForPip || task.Test.LikelyUsesPip()
	a.output.masking = a.job.Secrets.Stream()
	if a.traits.IsolatesItself {
		a.job.Sandbox = nil
	}
	return a
}

// logHeading counts the attempts as a reader of the log sees them, without leases that no worker began.
func (a *attempt) logHeading() {
	number := a.task.EarlierLogs + 1
	switch {
	case a.task.Kind == protocol.KindTest:
		a.logf("%s, attempt %d", a.task.Test.Cell.ID, number)
	case a.task.Kind == protocol.KindBuild:
		a.logf("build %s, attempt %d", a.task.Build.ID, number)
	case number > 1:
		a.logf("attempt %d", number)
	}
}

func (a *attempt) do(ctx context.Context) protocol.Report {
	given := a.task.Lock.ID
	a.logHeading()
	result := a.excusingOverlay(ctx, func() protocol.TaskResult { return a.try(ctx) })
	a.job.Secrets.MaskFields(&result)
	if a.task.Lock.ID != given {
		result.OwnLock = a.task.Lock
	}
	if ctx.Err() != nil {
		a.sanitize(&result.Outcome) // What a task found while it was being killed must not reach its log.
	} else {
		a.logAndSanitize(&result.Outcome)
	}
	a.sanitize(&result.Test.Probe)
	a.output.endLine()
	return protocol.Report{Lease: a.task.Lease, Result: result, Log: a.output.end()}
}

// try does the task once, in a scratch folder of its own.
func (a *attempt) try(ctx context.Context) (result protocol.TaskResult) {
	a.ranInOverlay = false
	work := func() (err error) {
		if err := a.checkSecrets(); err != nil {
			return err
		}
		switch a.task.Kind {
		case protocol.KindList:
			result, err = a.list(ctx)
		case protocol.KindResolve, protocol.KindResolveBuild:
			result, err = a.resolve(ctx)
		case protocol.KindPrepare:
			result, err = a.prepare(ctx)
		case protocol.KindRead:
			result, err = a.read(ctx)
		case protocol.KindBuild:
			result, err = a.build(ctx)
		case protocol.KindTest:
			result, err = a.test(ctx)
		default:
			err = fmt.Errorf("this worker does not know the task kind %q", a.task.Kind)
		}
		return err
	}
	err := a.inScratch(work)
	if verdict := new(provider.Verdict); errors.As(err, &verdict) {
		result = protocol.TaskResult{Outcome: verdict.Outcome}
	} else if err != nil {
		result = protocol.TaskResult{Outcome: matrix.Error.Because(matrix.CauseUnknown, "%v", err)}
		if probe.DiskFull.MatchString(err.Error()) {
			result.Outcome.Cause = matrix.CauseDiskFull
		}
	}
	return result
}

// logAndSanitize logs an outcome, and makes it fit for a table.
func (a *attempt) logAndSanitize(outcome *matrix.Outcome) {
	if outcome.Detail != "" {
		a.logf("%s: %s", outcome.Verdict, outcome.Detail)
	}
	a.sanitize(outcome)
}

// sanitize takes secrets and control sequences out of an outcome's texts. Without the paths
// that differ each time, cells with one reason share one sentence.
func (a *attempt) sanitize(outcome *matrix.Outcome) {
	cache := a.executor.config.Cache + "/"
	var shorter []string
	for _, path := range a.environments {
		shorter = append(shorter, path+"/", "env/")
	}
	paths := strings.NewReplacer(append(shorter, cmp.Or(a.job.Scratch, cache)+"/", "", cache, "")...)
	clean := func(s string) string { return strings.TrimSpace(paths.Replace(a.job.Secrets.Mask(text.Plain(s)))) }
	outcome.Detail, outcome.Evidence, outcome.Advice = sentence(clean(outcome.Detail)), clean(outcome.Evidence), clean(outcome.Advice)
	outcome.Tests = withCleanNames(outcome.Tests, clean)
}

// sentence makes one short line of a text.
func sentence(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > maxDetailBytes {
		text = text[:maxDetailBytes] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// logf writes a line of our own into the task's log.
func (a *attempt) logf(format string, args ...any) {
	a.output.endLine()
	_, _ = fmt.Fprintf(&a.output, "==> "+format+"\n", args...)
}

// inScratch gives the attempt a folder and variables of its own, for as long as work takes.
func (a *attempt) inScratch(work func() error) error {
	if a.provider == nil {
		return fmt.Errorf("this worker has no provider %q", a.task.Environment.Provider)
	}
	if a.executor.config.Machine.ContainersOnly && !a.traits.IsolatesItself && !a.checksDriver {
		return fmt.Errorf("this worker takes only container cells, and has no sandbox for the provider %q", a.task.Environment.Provider)
	}
	if wanted := a.task.Environment; wanted.Definition().Name != wanted.Framework {
		return fmt.Errorf("the task has no definition of the framework %q", wanted.Framework)
	}
	defer a.job.Progress("", 0, 0)
	scratch, err := a.executor.private.NewScratch(filepath.Join(a.executor.work.dir, shortName()), a.scratchKey())
	if err != nil {
		return err
	}
	dir := scratch.Dir
	a.scratch, a.job.Private = scratch, nil
	defer func() {
		a.job.Private.Close()
		_ = a.executor.reserved.Set(context.Background(), dir, 0) // The next change records it.
		scratch.Close()
	}()
	home, temporary := filepath.Join(dir, "home"), filepath.Join(dir, "tmp")
	a.job.Scratch = dir
	a.job.Own = []string{home, temporary}
	if !scratch.Filled {
		if err := errors.Join(os.Mkdir(home, 0o700), os.Mkdir(temporary, 0o700)); err != nil {
			return err
		}
	}
	a.job.Env = a.startingEnv(home, temporary)
	a.job.Env["GIT_CEILING_DIRECTORIES"] = a.executor.work.dir // A repository may hold the cache.
	return a.job.Secrets.MaskError(work())
}

// scratchKey is equal for tests that fill their scratch folders alike, and "" for any other task.
// Only on the machine's own Python is all of a cell's environment there.
func (a *attempt) scratchKey() string {
	if a.task.Kind != protocol.KindTest || !a.traits.UsesMachinePython || !a.runsUsersCode() || len(a.task.Inputs) > 0 {
		return ""
	}
	return fmt.Sprintln(a.task.Run, a.task.Source(), a.task.Environment.Key())
}

// ownLock replaces the lock of a host environment, which describes the machine that resolved it, with this machine's.
func (a *attempt) ownLock(ctx context.Context) error {
	if !a.traits.LockIsPerMachine {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	lock, err := a.provider.Resolve(ctx, a.job, "")
	if err != nil {
		return err
	}
	a.task.Lock = lock
	return nil
}

func (a *attempt) open(ctx context.Context, private bool) (*provider.Installation, error) {
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	if a.traits.OwnFileSystem {
		if _, err := a.executor.work.probe(); err != nil { // Their folder is mounted.
			return nil, fmt.Errorf("write the probes: %w", err)
		}
	}
	in, err := a.provider.Open(ctx, a.job, a.task.Lock, private)
	if err != nil {
		return nil, err
	}
	a.found = in.Found
	if private && a.traits.InstallsPackages {
		a.environments = slices.Clone(in.Writable)
	}
	if private {
		release := in.Release
		in.Private, in.Release = a.job.Private, func() {
			a.job.Private.Close() // It needs the cached environment.
			release()
		}
	}
	return in, nil
}

func (a *attempt) expectation() probe.Expectation {
	resolved := matrix.Versions{}
	maps.Copy(resolved, a.task.Lock.Resolved)
	maps.Copy(resolved, a.found)
	return probe.Expectation{
		Environment: a.task.Environment, Resolved: resolved,
		GPU: a.gpu, DriverIsAxis: a.task.Test.Cell.Axes[matrix.AxisDriver] != "",
	}
}
