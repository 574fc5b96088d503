package worker

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/worker/process"
	"github.com/gpumatrix/gpumatrix/worker/provider"
	"github.com/gpumatrix/gpumatrix/worker/provider/conda"
	"github.com/gpumatrix/gpumatrix/worker/provider/host"
)

// Config is what a machine offers, and where it keeps things.
type Config struct {
	// Name is one token of a NATS subject.
	Name    string
	Machine bus.Machine
	// Slots is how many tasks may run at once on the CPU.
	Slots int
	// Cache is an absolute path. CacheLimit bounds its packages and environments, in bytes.
	Cache      string
	CacheLimit int64
	// Python is the one that the host provider tests, if not the one on PATH.
	Python string
}

// bench is what carries out tasks on a machine. It knows of no scheduler.
type bench struct {
	config    Config
	runner    *process.Runner
	conda     *conda.Provider
	providers map[string]provider.Provider
	work      *workArea

	watch func(bus.Activity)
	// copySource fills a new folder with the user's own.
	copySource func(ctx context.Context, task bus.Task, dir string) error
}

// Supports reports whether workers have a provider.
func Supports(name string) bool { return name == matrix.ProviderConda || name == matrix.ProviderHost }

func newBench(config Config) (*bench, error) {
	work, err := newWorkArea(filepath.Join(config.Cache, "gpumatrix-work"))
	if err != nil {
		return nil, fmt.Errorf("make a work folder in the cache: %w", err)
	}
	b := &bench{config: config, runner: &process.Runner{}, work: work, watch: func(bus.Activity) {}}
	b.conda = conda.New(conda.Config{
		Dir: filepath.Join(config.Cache, "gpumatrix-conda"), Limit: config.CacheLimit, Micromamba: conda.PinnedRelease(),
	}, b.runner)
	b.providers = map[string]provider.Provider{matrix.ProviderConda: b.conda, matrix.ProviderHost: host.New(b.runner, config.Python)}
	return b, nil
}

func (b *bench) close() error {
	b.runner.Close()
	return b.work.close()
}

// Trim brings the cache within its limit, which environments in use may have kept it above.
func (b *bench) Trim(ctx context.Context) error { return b.conda.Trim(ctx) }
