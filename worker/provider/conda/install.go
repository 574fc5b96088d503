package conda

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/internal/filelock"
	"github.com/gpumatrix/gpumatrix/internal/folder"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/version"
	"github.com/gpumatrix/gpumatrix/worker/process"
	"github.com/gpumatrix/gpumatrix/worker/provider"
)

// Open installs a lock unless it is cached. The cached environment's files are hard
// links, shared with others, so a private installation is a full copy.
func (p *Provider) Open(ctx context.Context, job provider.Job, lock matrix.Lock, private bool) (_ *provider.Installation, err error) {
	installation := provider.NewInstallation(job.Variables.With(driverPath()))
	if lock.Resolved[matrix.AxisPython] == "" {
		installation.Variables["PIP_REQUIRE_VIRTUALENV"] = "1" // The pip on PATH is the machine's own.
	}
	if len(lock.Packages) == 0 {
		return installation, nil
	}
	if _, err := p.findMicromamba(ctx, job); err != nil {
		return nil, err
	}
	inUse, err := p.lock(ctx, useLock(lock.ID), filelock.Shared)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			inUse.Release()
		}
	}()
	installation.Release = inUse.Release

	prefix := p.path(envsDir, lock.ID)
	if err := p.install(ctx, job, lock, prefix); err != nil {
		return nil, err
	}
	if private {
		job.Progress("copying "+job.Environment.String(), 0, 0)
		prefix = filepath.Join(job.Scratch, "env")
		if err := p.link(ctx, job, lock, prefix, inUse, "--always-copy"); err != nil {
			return nil, err
		}
	}
	installation.Prefix = prefix
	installation.Named = func() map[string][]string { return namedFiles(job.Environment, lock, prefix) }
	if python := lock.Resolved[matrix.AxisPython]; python != "" {
		installation.Python = filepath.Join(prefix, "bin", "python")
		site := filepath.Join(prefix, "lib", "python"+version.Truncate(python, 2))
		installation.Sites = []string{site + "/site-packages", site + "t/site-packages"} // The second is for a free-threaded Python.
	}
	installation.Variables, err = p.activate(ctx, job, prefix, installation.Variables)
	return installation, err
}

func namedFiles(wanted matrix.Environment, lock matrix.Lock, prefix string) map[string][]string {
	files := map[string][]string{}
	for _, pkg := range lock.Packages {
		if slices.ContainsFunc(wanted.Packages, func(spec string) bool { return strings.EqualFold(specName(spec), pkg.Name) }) {
			// Without its record there is no warning, which is all that these files are read for.
			installed, _ := readJSON[struct{ Files []string }](filepath.Join(prefix, "conda-meta", stem(pkg)+".json"))
			for _, file := range installed.Files {
				files[pkg.Name] = append(files[pkg.Name], filepath.Join(prefix, file))
			}
		}
	}
	return files
}

// driverPath keeps of LD_LIBRARY_PATH only what leads to the driver, as it does in
// some containers. The rest could put the machine's CUDA before the cell's.
func driverPath() process.Variables {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, "libcuda.so.1"))
		return err != nil
	})
	if len(dirs) == 0 {
		return nil
	}
	return process.Variables{"LD_LIBRARY_PATH": strings.Join(dirs, ":")}
}

func (p *Provider) install(ctx context.Context, job provider.Job, lock matrix.Lock, prefix string) error {
	building, err := p.lock(ctx, "build-"+lock.ID, filelock.Exclusive)
	if err != nil {
		return err
	}
	defer building.Release()
	if p.ready(lock.ID) {
		return p.touch(lock.ID)
	}

	m := newManifest(lock)
	if err := errors.Join(p.admit(ctx, m), folder.Remove(prefix)); err != nil {
		return err
	}
	if err := p.fetchAll(ctx, job, lock); err != nil {
		return err
	}
	job.Progress("installing "+job.Environment.String(), 0, 0)
	if err := p.link(ctx, job, lock, prefix, building); err != nil {
		return err
	}
	if m.Size, m.OwnBytes, err = folder.Measure(prefix); err != nil {
		return err
	}
	m.Ready = true
	if err := p.admit(ctx, m); err != nil {
		return err
	}
	p.verified.Store(lock.ID, true)
	return nil
}

// ready measures an environment once in each process, since a power cut or a
// cleaner of old files can spoil one that was whole.
func (p *Provider) ready(id string) bool {
	m, err := readJSON[manifest](p.manifestPath(id))
	if err != nil || !m.Ready {
		return false
	}
	if _, ok := p.verified.Load(id); ok {
		return true
	}
	if size, _, err := folder.Measure(p.path(envsDir, id)); err != nil || size != m.Size {
		return false
	}
	p.verified.Store(id, true)
	return true
}

// link makes an environment from stored packages, with no network and no conda settings.
func (p *Provider) link(ctx context.Context, job provider.Job, lock matrix.Lock, prefix string, holds *filelock.Lock, options ...string) error {
	cache, err := os.MkdirTemp(job.Scratch, "packages-")
	if err != nil {
		return err
	}
	var lines []string
	for _, pkg := range lock.Packages {
		r, err := p.receipt(digest(pkg))
		if err == nil {
			err = os.Symlink(p.path(packagesDir, digest(pkg), contentDir), filepath.Join(cache, stem(pkg)))
		}
		if err != nil {
			// Made anew on the next attempt, with what is missing fetched again.
			return errors.Join(fmt.Errorf("find %s in the cache: %w", stem(pkg), err), os.Remove(p.manifestPath(lock.ID)))
		}
		lines = append(lines, r.Line)
	}
	list := filepath.Join(cache, "explicit.txt")
	if err := writeExplicit(list, lines...); err != nil {
		return err
	}
	_, err = p.mustRun(ctx, job, "install "+job.Environment.String(), call{
		args: append([]string{"create", "--yes", "--no-rc", "--offline", "--prefix", prefix, "--file", list}, options...),
		bare: true, cache: cache, holds: holds,
	})
	for i := 0; err == nil && i < len(lock.Packages); i++ {
		err = checkRewritten(p.path(packagesDir, digest(lock.Packages[i]), contentDir), prefix)
	}
	return err
}

// activate runs the packages' activation scripts, without which some do not import.
func (p *Provider) activate(ctx context.Context, job provider.Job, prefix string, variables process.Variables) (process.Variables, error) {
	script, err := p.mustRun(ctx, job, "activate the environment", call{
		args: []string{"shell", "activate", "--no-rc", "--shell", "bash", "--prefix", prefix}, bare: true,
	})
	if err != nil {
		return nil, err
	}
	bash, err := exec.LookPath("bash")
	if err != nil {
		return nil, err
	}
	var listing process.Output
	exit, err := p.runner.Run(ctx, process.Command{
		Args: []string{bash, "-c", `eval "$1" >&2; exec /usr/bin/env -0`, "bash", string(script)},
		Env:  variables.List(), Dir: job.Scratch, Stdout: &listing, Stderr: job.Log,
	})
	if err != nil {
		return nil, err
	}
	activated := process.ParseVariables(strings.Split(string(listing.Bytes()), "\x00"))
	if !exit.OK() || activated["CONDA_PREFIX"] == "" {
		return nil, fmt.Errorf("the environment's activation scripts ended their shell, which %s", exit)
	}
	delete(activated, "PWD")
	return activated, nil
}
