// Package bytecode gives a new environment the bytecode of the imports that nearly every cell makes.
//
// Wheels and conda's noarch packages hold none, and what a cell compiles goes with the cell. Compiling every
// file would take longer than the install. The imports run packages' code, so a sandbox gives them no right to change the environment.
package bytecode

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpumatrix/gpumatrix/internal/filelock"
	"github.com/gpumatrix/gpumatrix/internal/source"
	"github.com/gpumatrix/gpumatrix/internal/subprocess"
	"github.com/gpumatrix/gpumatrix/worker/process"
	"github.com/gpumatrix/gpumatrix/worker/provider"
	"github.com/gpumatrix/gpumatrix/worker/provider/cache"
	"github.com/gpumatrix/gpumatrix/worker/sandbox"
)

//go:embed bytecode.py
var script string

const timeout = 2 * time.Minute

// pipModules install a project.
var pipModules = []string{"pip._internal.cli.main", "pip._internal.commands.install", "pip._internal.resolution.resolvelib.resolver", "setuptools.build_meta"}

// Environment is one that is being built.
type Environment struct {
	// Root holds bin/python, and gets the bytecode of its own files alone.
	Root string
	// Readable is what else that Python needs.
	Readable []string
	Env      subprocess.Env
	Building *filelock.Lock
}

// Add is a step of an environment's build. Whatever the imports do, the environment stays fit for use.
func Add(ctx context.Context, runner *process.Runner, job provider.Job, e Environment) error {
	if !job.ForCommands {
		return nil
	}
	dir, err := os.MkdirTemp(job.Scratch, "bytecode-")
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	exit, err := runner.Run(limited, process.Command{
		Args: slices.Concat([]string{filepath.Join(e.Root, "bin", "python"), "-IBc", script, dir}, modules(job), []string{"--"}, named(job)),
		Env:  e.Env.With(subprocess.Env{"HOME": dir, "TMPDIR": dir, "CUDA_VISIBLE_DEVICES": ""}).List(),
		Dir:  dir, Stdout: io.Discard, Holds: e.Building.Files(),
		Confine: job.Sandbox.Confine(sandbox.Grant{Read: append(slices.Clone(e.Readable), e.Root), Write: []string{dir}}),
	})
	if err != nil || exit.Survivors {
		return ctx.Err()
	}
	root := source.RealPath(e.Root)
	return move(source.RealPath(dir)+root, root)
}

func modules(job provider.Job) (names []string) {
	// Others get this environment too, so a project has no say in what runs here.
	if definition := job.Environment.Definition(); definition.Module != "" && !definition.FromProject() {
		names = append(names, definition.Module)
	}
	if job.ForPip {
		names = append(names, pipModules...)
	}
	return append(names, "pytest")
}

// named lists the user's packages. They are not imported, since without a sandbox one could change the cached environment.
func named(job provider.Job) (names []string) {
	for _, spec := range job.Environment.Specs() {
		if name := provider.SpecName(spec); name != "" && name != "pip" {
			names = append(names, name)
		}
	}
	return names
}

// move follows no link, since packages and their imports have filled both folders.
func move(saved, root string) error {
	if source.RealPath(saved) != saved {
		return nil
	}
	err := cache.EachFile(saved, func(name string) error {
		dir := filepath.Dir(root + name)
		if !strings.HasSuffix(name, ".pyc") || filepath.Base(dir) != "__pycache__" || source.RealPath(dir) != dir {
			return nil
		}
		if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil // Its module is not there.
		}
		return os.Rename(saved+name, root+name)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
