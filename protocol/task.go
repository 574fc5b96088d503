package protocol

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpumatrix/gpumatrix/matrix"
)

// Kind is what a task does. Each kind has its own payload in Task, if it needs one, and its own result in TaskResult.
// Its values are a part of tasks' IDs, which are stored.
type Kind string

// The kinds of task.
const (
	// KindList finds the releases that a range or {last: N} stands for.
	KindList Kind = "list"
	// KindResolve finds an environment's lock.
	KindResolve Kind = "resolve"
	// KindPrepare installs an environment, and inspects it without a GPU.
	KindPrepare Kind = "prepare"
	// KindRead inspects an environment's packages without installing them. It has no payload, and its result is that of KindPrepare.
	KindRead Kind = "read"
	// KindResolveBuild finds the lock of a build that has packages of its own. Its payload and result are those of KindResolve.
	KindResolveBuild Kind = "resolve-build"
	// KindBuild runs build.run without a GPU, and inspects and stores its outputs.
	KindBuild Kind = "build"
	// KindTest runs the probe and the user's commands for one cell.
	KindTest Kind = "test"
)

// Task is a unit of work, with all that a worker needs for it.
type Task struct {
	Lease Lease `json:"lease"`
	Kind  Kind  `json:"kind"`
	// Run is equal for the tasks of one run, and larger for a later run's.
	Run         uint64             `json:"run"`
	Environment matrix.Environment `json:"environment"`
	// Lock is set once the environment has been resolved.
	Lock matrix.Lock `json:"lock,omitzero"`
	// HeldPackages is set if the lock's packages are left out, as they are those of the request's HeldLock.
	HeldPackages bool `json:"held_packages,omitempty"`
	// GPU is the slot's, as the scheduler knows it. If the card has changed since, the task must not run.
	GPU matrix.GPU `json:"gpu,omitzero"`
	// OtherGPUs are the rest of those that test.gpus asks for.
	OtherGPUs []matrix.GPU `json:"other_gpus,omitempty"`
	// Inputs are put into the task's copy of the user's folder. The worker can download no other file.
	Inputs []matrix.File `json:"inputs,omitempty"`
	// Secrets holds the values of those of SecretNames that the run may have. Neither side stores a task.
	Secrets matrix.Secrets `json:"secrets,omitempty"`
	// EarlierLogs counts the attempts whose logs come before this one's.
	EarlierLogs int `json:"earlier_logs,omitempty"`

	// Only the payload of the task's own kind is set.
	List    ListTask    `json:"list,omitzero"`
	Resolve ResolveTask `json:"resolve,omitzero"`
	Prepare PrepareTask `json:"prepare,omitzero"`
	Build   BuildTask   `json:"build,omitzero"`
	Test    TestTask    `json:"test,omitzero"`
}

// LeaveOutPackages makes the task much smaller, if its slot holds its lock.
func (t *Task) LeaveOutPackages(heldLock string) {
	if t.Lock.ID == heldLock && len(t.Lock.Packages) > 0 {
		t.Lock.Packages, t.HeldPackages = nil, true
	}
}

// RestorePackages undoes LeaveOutPackages.
func (t *Task) RestorePackages(held matrix.Lock) {
	if t.HeldPackages {
		t.Lock.Packages, t.HeldPackages = slices.Clone(held.Packages), false
	}
}

// UserEnv returns the variables of the matrix file's build.env or test.env, for a kind that runs anything in the environment.
func (t Task) UserEnv() map[string]string {
	switch t.Kind {
	case KindPrepare:
		return t.Prepare.Env
	case KindBuild:
		return t.Build.Env
	}
	return t.Test.Env
}

// SecretNames lists the secrets that the task's commands need.
func (t Task) SecretNames() []string { return matrix.SecretNames(t.Build.Build, t.Test.Test) }

// Source names the archive of the user's folder, for a kind that runs the user's commands.
func (t Task) Source() string { return cmp.Or(t.Build.Source, t.Test.Source) }

// Timeout is the time limit for each of those commands.
func (t Task) Timeout() time.Duration { return cmp.Or(t.Build.Timeout, t.Test.Timeout) }

// TaskResult is what a task found.
type TaskResult struct {
	// Outcome is empty where a task other than a test went well.
	Outcome matrix.Outcome `json:"outcome,omitzero"`
	// OwnLock is set if the worker used another lock than its task's, because each machine has its own.
	OwnLock matrix.Lock `json:"own_lock,omitzero"`
	// Files is what the task leaves. Each must have been uploaded.
	Files []matrix.File `json:"files,omitempty"`

	// Only the result of the task's own kind is read.
	List    ListResult    `json:"list,omitzero"`
	Resolve ResolveResult `json:"resolve,omitzero"`
	Prepare PrepareResult `json:"prepare,omitzero"`
	Build   BuildResult   `json:"build,omitzero"`
	Test    TestResult    `json:"test,omitzero"`
}

// ListTask is the payload of a KindList task.
type ListTask struct {
	Listing matrix.Listing `json:"listing"`
	// Spec is the matrix's, with its placeholders.
	Spec matrix.EnvironmentSpec `json:"spec"`
}

// ListResult is the result of a KindList task.
type ListResult struct {
	// Values are for the listing's axis, newest first.
	Values []string `json:"values,omitempty"`
}

// ResolveTask is the payload of a KindResolve task.
type ResolveTask struct {
	// NewestCUDA is the newest CUDA that the workers' drivers can start. It is set where CUDA is not pinned.
	NewestCUDA string `json:"newest_cuda,omitempty"`
	// Axes are those of one of the environment's cells, and Packages the matrix's with their placeholders. With them the worker
	// can try other versions, to choose what is latest or to name the nearest builds. They are set if its provider lists releases.
	Axes     matrix.Axes `json:"axes,omitempty"`
	Packages []string    `json:"packages,omitempty"`
	// Mix is set for a step of a bisection, and is solved for in place of the environment.
	Mix *matrix.Mix `json:"mix,omitempty"`
}

// ResolveResult is the result of a KindResolve task.
type ResolveResult struct {
	Lock matrix.Lock `json:"lock,omitzero"`
	// Latest has the version that was chosen for each axis that is latest.
	Latest matrix.Versions `json:"latest,omitempty"`
}

// PrepareTask is the payload of a KindPrepare task.
type PrepareTask struct {
	// Env is the matrix file's test.env, which may change what the framework loads.
	Env map[string]string `json:"env,omitempty"`
	// InstallOnly skips the inspection, because its result is already known.
	InstallOnly bool `json:"install_only,omitempty"`
	// ForCommands is whether its cells run commands of the user's.
	ForCommands bool `json:"for_commands,omitempty"`
	// ForPip is whether those are likely to use pip.
	ForPip bool `json:"for_pip,omitempty"`
}

// PrepareResult is the result of a KindPrepare task.
type PrepareResult struct {
	Inspection matrix.Inspection `json:"inspection,omitzero"`
}

// TestTask is the payload of a KindTest task.
type TestTask struct {
	matrix.Test
	Cell matrix.Cell `json:"cell"`
	// Pins are the packages whose versions the cell's label claims.
	Pins []matrix.PackagePin `json:"pins,omitempty"`
	// Source names the archive of the user's folder.
	Source string `json:"source,omitempty"`
	// ProbePassed and CommandPassed are the parts of the test that need not run again.
	ProbePassed   matrix.Outcome `json:"probe_passed,omitzero"`
	CommandPassed matrix.Outcome `json:"command_passed,omitzero"`
}

// TestResult is what a KindTest task has beside its outcome.
type TestResult struct {
	// Probe is the probe's own outcome, if it ran.
	Probe      matrix.Outcome `json:"probe,omitzero"`
	RanCommand bool           `json:"ran_command,omitempty"`
	// Warnings name the artifacts that were left out.
	Warnings []string `json:"warnings,omitempty"`
	// SuspectsMachine is for a failure whose output blames the machine, though no measurement does.
	// The problem may have passed by then, so the cell is tried once more.
	SuspectsMachine bool `json:"suspects_machine,omitempty"`
}
