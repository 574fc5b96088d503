// Package conda is the provider that installs from conda channels, with micromamba.
//
// It calls a build missing only after it has seen every index load in this run, and
// it checks each solution against what was asked. Each package is fetched once, and
// an environment is used only when whole. Credentials stay in the machine's conda
// settings: no lock or log holds them. Several processes may share one cache.
package conda

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/gpumatrix/gpumatrix/internal/filelock"
	"github.com/gpumatrix/gpumatrix/worker/process"
	"github.com/gpumatrix/gpumatrix/worker/provider"
)

// The folders of the cache.
const (
	binDir      = "bin"
	indexDir    = "index"
	packagesDir = "packages"
	envsDir     = "envs"
	locksDir    = "locks"
)

// Config is where a Provider keeps things.
type Config struct {
	Dir string
	// Limit is the bytes of packages and environments past which unused ones are evicted.
	Limit int64
	// Micromamba is fetched if PATH has none.
	Micromamba Release
}

// Provider is the conda provider.
type Provider struct {
	config Config
	runner *process.Runner

	binaryMu sync.Mutex // guards binary
	binary   string

	settingsMu sync.Mutex // guards what settings holds
	settings   *lru.Cache[uint64, *settings]

	indexMu sync.Mutex // guards the adding of indexes
	indexes *lru.Cache[string, *shelf]

	heldMu  sync.Mutex // guards glances
	glances map[string]glance

	// verified holds the IDs of the environments that this process has found whole.
	verified sync.Map
}

// New returns the conda provider. It touches nothing until it is used.
func New(config Config, runner *process.Runner) *Provider {
	return &Provider{
		config: config, runner: runner,
		settings: provider.NewMemory[uint64, *settings](provider.RunsAtOnce), indexes: provider.NewMemory[string, *shelf](maxIndexes),
	}
}

func (p *Provider) path(parts ...string) string {
	return filepath.Join(append([]string{p.config.Dir}, parts...)...)
}

func (p *Provider) makeFolders() error {
	for _, dir := range []string{binDir, indexDir, packagesDir, envsDir, locksDir} {
		if err := os.MkdirAll(p.path(dir), 0o700); err != nil {
			return err
		}
	}
	return nil
}

func (p *Provider) lock(ctx context.Context, name string, mode filelock.Mode) (*filelock.Lock, error) {
	return filelock.Wait(ctx, p.path(locksDir, name), mode)
}
