// Package provider is what a worker needs of whatever resolves and installs
// environments. A new provider is one package below this one.
package provider

import (
	"context"
	"io"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/worker/process"
)

// Provider resolves and installs environments. It is safe for concurrent use.
//
// An error that is not a *Verdict is our side's fault, and says nothing of the cell.
type Provider interface {
	// Latest is the framework's newest version, or "" to leave it unpinned.
	Latest(ctx context.Context, job Job) (string, error)
	// Resolve finds exactly what the environment names. If CUDA is not pinned,
	// it prefers one no newer than newestCUDA, unless that is "".
	Resolve(ctx context.Context, job Job, newestCUDA string) (matrix.Lock, error)
	// Open makes a lock ready to run. What is done to a private installation reaches no other.
	Open(ctx context.Context, job Job, lock matrix.Lock, private bool) (*Installation, error)
}

// Job is the task that a provider works for.
type Job struct {
	Environment matrix.Environment
	// Run and Attempt tell when what was learnt of the world must be learnt anew.
	Run     uint64
	Attempt int
	// Scratch is a folder on the cache's file system that is removed with the task.
	Scratch string
	// Variables are those that a cell's processes start from. They hold no secrets.
	Variables process.Variables
	Log       io.Writer
	// Progress tells of a long step. Total is 0 for one that counts no bytes.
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
	// Variables activate it.
	Variables process.Variables
	// Release must be called once it is no longer in use.
	Release func()
}

// NewInstallation holds nothing yet.
func NewInstallation(variables process.Variables) *Installation {
	return &Installation{Variables: variables, Named: func() map[string][]string { return nil }, Release: func() {}}
}

// Verdict is an error by which a provider settles an environment's cells.
type Verdict struct{ matrix.Outcome }

func (v *Verdict) Error() string { return v.Detail }

// Unavailable says that the provider has no such build today.
func Unavailable(cause matrix.Cause, format string, args ...any) error {
	return &Verdict{matrix.Unavailable.Because(cause, format, args...)}
}
