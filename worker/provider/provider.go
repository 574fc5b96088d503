// Package provider is what a worker needs of whatever resolves and installs
// environments. A new provider is one package below this one. It is registered by
// a row of matrix.ProviderTraits, and by a line where the worker constructs its providers.
package provider

import (
	"context"
	"errors"
	"io"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/gpumatrix/gpumatrix/internal/subprocess"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/worker/privatedir"
	"github.com/gpumatrix/gpumatrix/worker/process"
	"github.com/gpumatrix/gpumatrix/worker/sandbox"
	"github.com/gpumatrix/gpumatrix/worker/secrets"
)

// Provider resolves and installs environments. It is safe for concurrent use.
//
// An error that is not a *Verdict is an infrastructure error, and says nothing about the cell.
type Provider interface {
	// Resolve finds exactly what the environment names. If CUDA is not pinned,
	// it prefers one no newer than newestCUDA, unless that is "".
	Resolve(ctx context.Context, job Job, newestCUDA string) (matrix.Lock, error)
	// Open makes a lock ready to run. What is done to a private installation reaches no other.
	Open(ctx context.Context, job Job, lock matrix.Lock, private bool) (*Installation, error)
}

// Store is a Provider that keeps environments outside the shared cache.
type Store interface {
	// Held lists the IDs of the locks whose environments are ready.
	Held() []string
}

// Reader is a Provider whose packages can be read without installing them, for any platform.
type Reader interface {
	// Locate finds this machine's address for each package of a lock.
	Locate(ctx context.Context, job Job, lock matrix.Lock) (Located, error)
	// Pythons lists the minor versions that have the same build of the framework, oldest first.
	Pythons(ctx context.Context, job Job, lock matrix.Lock) ([]string, error)
}

// Located is a lock's packages, and where they are.
type Located struct {
	Archives []Archive
	// Built is the CUDA and cuDNN that the framework was compiled with, if it loads the machine's own.
	Built matrix.Versions
}

// Archive is a wheel or a conda package.
type Archive struct {
	matrix.Package
	// URL may hold credentials.
	URL string
	// Own is set for the framework's own packages, and Named for one that the user named.
	Own, Named bool
}

// Job is the task that a provider works for.
type Job struct {
	Environment matrix.Environment
	// Run and Attempt tell a provider when to refresh what it has cached, such as an index. Run
	// is equal for the tasks of one run, and the tasks of several runs come in any order.
	Run     uint64
	Attempt int
	// Scratch is a folder on the cache's file system that is removed with the task.
	// A confined process reaches only the folders in it that it is granted, and cannot replace them.
	Scratch string
	// Sandbox confines all that the cell brings, unless it is nil. Own lists the
	// folders that every confined process may write: the cell's HOME and TMPDIR.
	Sandbox *sandbox.Sandbox
	Own     []string
	// Private is the folders that the task may change, if it runs the user's code. A private installation is added to them.
	Private *privatedir.Set
	// Untrusted is whether the worker confines its cells. It stays set for a container, which has no Sandbox.
	Untrusted bool
	// Source is the cell's copy of the user's folder, if it has one, and Probes the folder of the probes.
	Source, Probes string
	// CompilerCache is a folder that a build may write and that outlasts it, or "".
	CompilerCache string
	// GPUs are the UUIDs of those that the cell may use.
	GPUs []string
	// ForCommands is set if the user's commands will run in the environment, now or in later tasks, and ForPip if they are likely to use pip.
	ForCommands, ForPip bool
	// Interactive is set if a user will get a shell in the installation.
	Interactive bool
	// Env is what a cell's processes start from. It holds no secrets.
	Env subprocess.Env
	// Secrets are masked in the log and in errors. A provider must keep them out of locks and installations.
	Secrets *secrets.Set
	Log     io.Writer
	// Progress reports a long step. Total is 0 for a step that counts no bytes.
	Progress func(doing string, bytes, total int64)
}

// Installation is an environment that is ready to run.
type Installation struct {
	// Python is its interpreter, if it has one.
	Python string
	// Prefix is its root, if it has one, and Sites are the folders that Python imports from.
	Prefix string
	Sites  []string
	// Named lists the files of each package that the user named.
	Named func() map[string][]string
	// Env activates it.
	Env subprocess.Env
	// Readable and Writable are what a sandbox must grant for it.
	Readable, Writable []string
	// Private is nil unless it is private. Its processes must be run, and its files be read, through that.
	Private *privatedir.Set
	// Refused is a sign that the sandbox refused its install or activation scripts something, or "".
	Refused string
	// Runner runs its processes. If it is nil, they run directly on the worker's machine.
	Runner Runner
	// Shared is a folder that both the worker and those processes can write. It is needed only
	// by a provider with its own file system, in which Python is then a path too.
	Shared string
	// Found holds the versions that only the installation shows, and its lock could not.
	Found matrix.Versions
	// Release must be called once it is no longer in use.
	Release func()
}

// Runner runs one command at a time, as a process.Runner does, and finds programs on the command's own PATH.
type Runner interface {
	// Run sends all output to the command's Stdout.
	Run(ctx context.Context, command process.Command) (subprocess.Exit, error)
	// Enter gives the command this process's terminal.
	Enter(ctx context.Context, command process.Command) (subprocess.Exit, error)
}

// NewInstallation returns an installation with no files and nothing to release.
func NewInstallation(variables subprocess.Env) *Installation {
	return &Installation{Env: variables, Named: func() map[string][]string { return nil }, Release: func() {}}
}

// InstallEnvironmentName is the name that a lock's Install command gives to what it makes.
const InstallEnvironmentName = "gpumatrix"

// MaxCachedRuns is how many runs can overlap before a provider drops what it has cached for the oldest.
const MaxCachedRuns = 64

// NewLRU keeps the size values that were last used. It is safe for concurrent use.
func NewLRU[K comparable, V any](size uint) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](int(size)) // It fails only for a size of 0.
	return cache
}

// Verdict is an error by which a provider gives all of an environment's cells their outcome.
type Verdict struct{ matrix.Outcome }

func (v *Verdict) Error() string { return v.Detail }

// IsVerdict reports whether err is a *Verdict.
func IsVerdict(err error) bool { return errors.As(err, new(*Verdict)) }

// Mismatch says that the provider has another version than the cell asks for. See matrix.StackPin.Mismatch.
func Mismatch(pin matrix.StackPin, finding string) error { return &Verdict{pin.Mismatch(finding)} }

// Unavailable says that the provider has no such build today.
func Unavailable(cause matrix.Cause, format string, args ...any) error {
	return &Verdict{matrix.Unavailable.Because(cause, format, args...)}
}
