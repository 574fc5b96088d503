package conda

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/internal/filelock"
	"github.com/gpumatrix/gpumatrix/internal/subprocess"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/version"
	"github.com/gpumatrix/gpumatrix/worker/provider"
	"github.com/gpumatrix/gpumatrix/worker/provider/bytecode"
)

// Open installs a lock unless it is cached.
func (p *Provider) Open(ctx context.Context, job provider.Job, lock matrix.Lock, private bool) (_ *provider.Installation, err error) {
	if err := checkLock(lock); err != nil {
		return nil, fmt.Errorf("the lock is invalid: %w", err)
	}
	installation := provider.NewInstallation(job.Env.With(driverPath()))
	if lock.Resolved[matrix.AxisPython] == "" {
		installation.Env["PIP_REQUIRE_VIRTUALENV"] = "1" // The pip on PATH is the machine's own.
	}
	if len(lock.Packages) == 0 {
		return installation, nil
	}
	if _, err := p.findMicromamba(ctx, job); err != nil {
		return nil, err
	}
	cached, err := p.cache.Use(ctx, lock.ID, lock.Packages, func(prefix string, building *filelock.Lock) (string, error) {
		return p.install(ctx, job, lock, prefix, building)
	})
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			cached.InUse.Release()
		}
	}()
	installation.Release, installation.Refused = cached.InUse.Release, cached.Refused

	prefix := cached.Prefix
	installation.Prefix, installation.Readable = prefix, []string{prefix}
	installation.Named = func() map[string][]string { return namedFiles(job.Environment, lock, prefix) }
	if python := lock.Resolved[matrix.AxisPython]; python != "" {
		installation.Python = filepath.Join(prefix, "bin", "python")
		site := filepath.Join(prefix, "lib", "python"+version.Truncate(python, 2))
		// The second folder is for a free-threaded Python.
		installation.Sites = []string{site + "/site-packages", site + "t/site-packages"}
	}
	if private {
		if err := installation.MakePrivate(ctx, job, cached.Original); err != nil {
			return nil, err
		}
	}
	return installation, p.activate(ctx, job, lock.ID, installation)
}

func namedFiles(wanted matrix.Environment, lock matrix.Lock, prefix string) map[string][]string {
	named := specNames(wanted.Specs())
	files := map[string][]string{}
	for _, pkg := range lock.Packages {
		if !slices.Contains(named, strings.ToLower(pkg.Name)) {
			continue
		}
		// The files are read only to give warnings, so a missing record stops nothing.
		installed, _ := readUntrustedJSON[struct{ Files []string }](prefix, "conda-meta/"+stem(pkg)+".json")
		for _, file := range installed.Files {
			files[pkg.Name] = append(files[pkg.Name], filepath.Join(prefix, file))
		}
	}
	return files
}

// driverPath keeps of LD_LIBRARY_PATH only what leads to the driver, as it does in
// some containers. The rest could put the machine's CUDA before the cell's.
func driverPath() subprocess.Env {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, "libcuda.so.1"))
		return err != nil
	})
	if len(dirs) == 0 {
		return nil
	}
	return subprocess.Env{"LD_LIBRARY_PATH": strings.Join(dirs, ":")}
}

func (p *Provider) install(
	ctx context.Context, job provider.Job, lock matrix.Lock, prefix string, building *filelock.Lock,
) (refused string, err error) {
	if err := p.cache.FetchAll(ctx, job, lock.Packages, p.fetcher(job)); err != nil {
		return "", err
	}
	job.Progress("installing "+job.Environment.String(), 0, 0)
	refused, err = linker{p, job, lock, prefix, building}.link(ctx)
	if err != nil || lock.Resolved[matrix.AxisPython] == "" {
		return refused, err
	}
	env := job.Env.With(driverPath(), subprocess.Env{"CONDA_PREFIX": prefix})
	return refused, bytecode.Add(ctx, p.runner, job, bytecode.Environment{Root: prefix, Env: env, Building: building})
}
