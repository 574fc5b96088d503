package pip

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/internal/filelock"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
	"github.com/gpumatrix/gpumatrix/worker/provider"
	"github.com/gpumatrix/gpumatrix/worker/provider/cache"
	"github.com/gpumatrix/gpumatrix/worker/sandbox"
)

// siteDir is where a stored wheel has its packages, so that it serves every Python that it fits. The rest lies as in an environment.
const siteDir = "/gpumatrix-site"

var (
	plainWord    = regexp.MustCompile(`^\w[\w.+!-]*$`)
	sha256Sum    = regexp.MustCompile(`^[0-9a-f]{64}$`)
	wheelChannel = regexp.MustCompile(`^(` + pytorchChannel + `\w+)?$`)
)

// checkWheel refuses words that could lead out of the cache, or add a line to a list of requirements.
func checkWheel(wheel matrix.Package) error {
	switch {
	case !plainWord.MatchString(wheel.Name) || !plainWord.MatchString(wheel.Version) || !plainWord.MatchString(wheel.File) || !wheelChannel.MatchString(wheel.Channel):
		return fmt.Errorf("%q %q has no wheel with a plain name", wheel.Name, wheel.Version)
	case !sha256Sum.MatchString(wheel.SHA256):
		return fmt.Errorf("%s has no SHA-256", wheel.File)
	}
	return nil
}

// split checks a lock, which may have come from another machine. conda checks its own part.
func split(lock matrix.Lock) (base matrix.Lock, wheels solution, err error) {
	var others []matrix.Package
	for _, pkg := range lock.Packages {
		if strings.HasSuffix(pkg.File, ".whl") {
			wheels, err = append(wheels, pkg), errors.Join(err, checkWheel(pkg))
		} else {
			others = append(others, pkg)
		}
	}
	if lock.Resolved[matrix.AxisPython] == "" {
		err = errors.Join(err, errors.New("it holds no Python"))
	}
	return matrix.NewLock(lock.Platform, lock.Resolved, others), wheels, errors.Join(lock.CheckID(), err)
}

// Open lays a virtual environment of wheels over an environment of conda's, which others may share.
func (p *Provider) Open(ctx context.Context, job provider.Job, lock matrix.Lock, private bool) (_ *provider.Installation, err error) {
	base, wheels, err := split(lock)
	if err != nil {
		return nil, fmt.Errorf("the lock is unfit for use: %w", err)
	}
	in, err := p.conda.Open(ctx, job, base, private)
	if err != nil || len(wheels) == 0 {
		return in, err
	}
	defer func() {
		if err != nil {
			in.Release()
		}
	}()
	layer := provider.VirtualEnv{Version: lock.Resolved[matrix.AxisPython]}
	cached, err := p.cache.Use(ctx, lock.ID, wheels, func(prefix string, _ *filelock.Lock) (string, error) {
		err := p.withUV(ctx, job, func(s *session) error {
			return p.cache.FetchAll(ctx, job, wheels, func(ctx context.Context, d cache.Download) (string, error) { return "", s.fetch(ctx, d, layer.Version) })
		})
		if err != nil {
			return "", err
		}
		job.Progress("installing "+job.Environment.String(), 0, 0)
		layer.Root = prefix
		return "", p.lay(lock.ID, layer, wheels, p.cache.Prefix(base.ID), os.Link)
	})
	if err != nil {
		return nil, err
	}
	releaseBase := in.Release
	in.Release = func() { cached.InUse.Release(); releaseBase() }
	if layer.Root = cached.Prefix; private {
		job.Progress("copying "+job.Environment.String(), 0, 0)
		layer.Root = filepath.Join(job.Scratch, "venv")
		if err := p.lay(lock.ID, layer, wheels, in.Prefix, copyFile); err != nil {
			return nil, err
		}
		in.Writable = append(in.Writable, layer.Root)
	}

	if hasToolkit(in.Prefix) {
		in.Variables.Prepend("LD_LIBRARY_PATH", filepath.Join(layer.Root, "lib"))
		in.Variables["CUDA_PATH"] = toolkitRoot(in.Prefix)
	}
	layer.Activate(in)
	in.Prefix, in.Sites, in.Readable = layer.Root, []string{layer.Site()}, append(in.Readable, layer.Root)
	in.Named = func() map[string][]string {
		files := map[string][]string{}
		for _, name := range names(job.Environment.Packages) {
			if wheel := wheels.find(name); wheel.Name != "" {
				// Without them there is no warning, which is all that these files are read for.
				_ = p.eachFile(layer, wheel, func(_, path string) error { files[name] = append(files[name], path); return nil })
			}
		}
		return files
	}
	return in, nil
}

// fetch has uv install one wheel into an empty environment whose scripts work wherever they lie, and keeps what that adds.
func (s *session) fetch(ctx context.Context, d cache.Download, python string) error {
	// It needs the machine's credentials, wherever they lie.
	c := call{dir: d.Dir, indexes: s.indexes, grant: &sandbox.Grant{ReadAll: true, Write: []string{d.Dir}}}
	if folder, ok := strings.CutPrefix(d.Channel, pytorchChannel); ok {
		c.indexes = indexes{last: pytorchFolder(folder)}
	}
	c.args = []string{"venv", "--relocatable", "--no-project", "--python", s.python, d.Content}
	if _, err := s.run(ctx, c); err != nil {
		return err
	}
	own := []string{filepath.Join(d.Content, ".lock")}
	var site string
	err := filepath.WalkDir(d.Content, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			own = append(own, path)
		} else if err == nil && entry.Name() == "site-packages" {
			site = path
		}
		return err
	})
	list := filepath.Join(d.Dir, "requirements.txt")
	if err := errors.Join(err, os.WriteFile(list, fmt.Appendf(nil, "%s==%s --hash=sha256:%s\n", d.Name, d.Version, d.SHA256), 0o600)); err != nil {
		return err
	}
	c.args = []string{
		"pip", "install", "--requirements", list, "--require-hashes", "--no-deps", "--no-build", "--link-mode", "hardlink",
		"--python", filepath.Join(d.Content, "bin", "python"), "--python-version", python,
	}
	if _, err = s.run(ctx, c); err != nil {
		return err
	}
	for _, path := range own {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return errors.Join(err, os.Rename(site, d.Content+siteDir))
}

// eachFile visits a stored wheel's files, with their places in an environment.
func (p *Provider) eachFile(layer provider.VirtualEnv, wheel matrix.Package, visit func(stored, path string) error) error {
	content := p.cache.Content(wheel)
	return cache.EachFile(content, func(name string) error {
		if rest, ok := strings.CutPrefix(name, siteDir+"/"); ok {
			return visit(content+name, filepath.Join(layer.Site(), rest))
		}
		return visit(content+name, layer.Root+name)
	})
}

// lay makes the virtual environment of a lock's ID from stored wheels, and runs nothing.
func (p *Provider) lay(id string, layer provider.VirtualEnv, wheels solution, base string, place func(stored, path string) error) error {
	// pip itself is among the Python's own packages.
	if err := layer.Make(filepath.Join(base, "bin", "python"), true); err != nil {
		return err
	}
	for _, wheel := range wheels {
		if _, err := p.cache.Line(id, wheel); err != nil {
			return err
		}
		if err := p.eachFile(layer, wheel, func(stored, path string) error {
			// Wheels of one namespace share a file or two. It is never written through, as it is a link into the cache.
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.RemoveAll(path)); err != nil {
				return err
			}
			return place(stored, path)
		}); err != nil {
			return fmt.Errorf("install %s: %w", wheel.File, err)
		}
	}
	// Only NVIDIA's go on the loader's path. conda's other libraries would break the machine's programs.
	for _, library := range toolkitLibraries(base) {
		if err := os.Symlink(library, filepath.Join(layer.Root, "lib", filepath.Base(library))); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(stored, path string) error {
	from, err := os.Open(stored)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

func toolkitLibraries(base string) (paths []string) {
	entries, _ := os.ReadDir(filepath.Join(base, "lib")) // A Python with no such folder has no toolkit.
	for _, entry := range entries {
		if library, ok := cuda.ParseLibrary(entry.Name()); ok && library.Kind != cuda.Driver {
			paths = append(paths, filepath.Join(base, "lib", entry.Name()))
		}
	}
	return paths
}

func hasToolkit(base string) bool { return len(toolkitLibraries(base)) > 0 }

// toolkitRoot holds the headers that CuPy compiles with. From CUDA 12 on, conda keeps them apart.
func toolkitRoot(base string) string {
	targets, _ := os.ReadDir(filepath.Join(base, "targets"))
	if i := slices.IndexFunc(targets, fs.DirEntry.IsDir); i >= 0 {
		return filepath.Join(base, "targets", targets[i].Name())
	}
	return base
}
