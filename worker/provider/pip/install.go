package pip

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/compat/inspect"
	"github.com/gpumatrix/gpumatrix/internal/filelock"
	"github.com/gpumatrix/gpumatrix/internal/source"
	"github.com/gpumatrix/gpumatrix/internal/subprocess"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
	"github.com/gpumatrix/gpumatrix/worker/privatedir"
	"github.com/gpumatrix/gpumatrix/worker/provider"
	"github.com/gpumatrix/gpumatrix/worker/provider/bytecode"
	"github.com/gpumatrix/gpumatrix/worker/provider/cache"
)

// Where TensorFlow's compiler lies within site-packages, and how XLA is told of it.
const (
	xlaCompilerDir = "nvidia/cuda_nvcc"
	xlaRootFlag    = "--xla_gpu_cuda_data_dir="
)

// Open adds a virtual environment of wheels to a Python, which other locks may share.
func (p *Provider) Open(ctx context.Context, job provider.Job, lock matrix.Lock, private bool) (*provider.Installation, error) {
	base, wheels, err := splitLock(lock)
	if err != nil {
		return nil, fmt.Errorf("the lock is invalid: %w", err)
	}
	in, python, err := p.openBase(ctx, job, base, private)
	if err != nil || len(wheels) == 0 && !isUVLock(base) {
		return in, err
	}
	venv, cached, err := p.addWheels(ctx, job, in, layer{lock: lock, wheels: wheels, python: python})
	if err != nil {
		in.Release()
		return nil, err
	}
	exposeLibraries(in.Env, job.Environment, venv, python.Prefix)
	in.Prefix = venv.Root
	in.Sites = []string{venv.Site()}
	in.Named = func() map[string][]string { return p.namedFiles(job.Environment, venv, wheels) }
	if private {
		if err := in.MakePrivate(ctx, job, cached); err != nil {
			in.Release()
			return nil, err
		}
	}
	return in, nil
}

// layer is the wheels of a lock, and the Python that they are for.
type layer struct {
	lock   matrix.Lock
	wheels []matrix.Package
	python *interpreter
}

// addWheels gives an installation an active, cached virtual environment of wheels.
func (p *Provider) addWheels(ctx context.Context, job provider.Job, in *provider.Installation, l layer) (provider.VirtualEnv, privatedir.Original, error) {
	venv, cached, err := p.useVenv(ctx, job, l.lock.ID, l)
	if err == nil && !venv.Uses(l.python.Executable) { // The machine's Python has moved since that one was made.
		cached.InUse.Release()
		venv, cached, err = p.useVenv(ctx, job, matrix.Digest([]string{l.lock.ID, source.RealPath(l.python.Executable)}), l)
	}
	if err != nil {
		return venv, cached.Original, err
	}
	releaseBase := in.Release
	in.Release = func() {
		cached.InUse.Release()
		releaseBase()
	}
	venv.Activate(in)
	in.Readable = append(in.Readable, venv.Root)
	return venv, cached.Original, nil
}

func (p *Provider) useVenv(ctx context.Context, job provider.Job, id string, l layer) (provider.VirtualEnv, cache.Environment, error) {
	venv := provider.VirtualEnv{Root: p.cache.Prefix(id), Version: l.lock.Resolved[matrix.AxisPython]}
	if err := p.cache.MakeDirs(); err != nil {
		return venv, cache.Environment{}, err
	}
	cached, err := p.cache.Use(ctx, id, l.wheels, func(_ string, building *filelock.Lock) (string, error) {
		prebuilt := slices.DeleteFunc(slices.Clone(l.wheels), func(pkg matrix.Package) bool { return isSdist(pkg.File) })
		if err := p.fetchWheels(ctx, job, prebuilt, venv.Version); err != nil {
			return "", err
		}
		job.Progress("installing "+job.Environment.String(), 0, 0)
		if err := p.makeVenv(id, venv, prebuilt, l.python); err != nil {
			return "", err
		}
		if err := p.buildSdists(ctx, job, sdistBuilder{venv: venv, python: l.python, packages: l.wheels, building: building}); err != nil {
			return "", err
		}
		env := job.Env.With()
		exposeLibraries(env, job.Environment, venv, l.python.Prefix)
		return "", bytecode.Add(ctx, p.runner, job, bytecode.Environment{
			Root: venv.Root, Readable: provider.PrefixParts(l.python.Prefix), Env: env, Building: building,
		})
	})
	return venv, cached, err
}

// exposeLibraries sets the variables by which a framework finds CUDA, if it does not look in NVIDIA's wheels by itself.
func exposeLibraries(env subprocess.Env, wanted matrix.Environment, venv provider.VirtualEnv, base string) {
	if !hasToolkit(base) {
		if wanted.Definition().NeedsLibraryPath {
			for _, dir := range inspect.WheelFolders([]string{venv.Site()}) {
				env.Prepend("LD_LIBRARY_PATH", dir)
			}
		}
		return
	}
	env.Prepend("LD_LIBRARY_PATH", filepath.Join(venv.Root, "lib"))
	env["CUDA_PATH"] = toolkitRoot(base)
	compiler := filepath.Join(venv.Site(), xlaCompilerDir)
	if _, err := os.Stat(compiler); err == nil {
		env["XLA_FLAGS"] = xlaRootFlag + compiler
	}
}

func (p *Provider) namedFiles(wanted matrix.Environment, venv provider.VirtualEnv, wheels []matrix.Package) map[string][]string {
	named := names(wanted.Specs())
	files := map[string][]string{}
	for _, pkg := range wheels {
		if !slices.Contains(named, pkg.Name) {
			continue
		}
		// The files are read only to give warnings, so a failure to list them stops nothing.
		_ = eachFile(venv, p.content(venv, pkg), func(_, path string) error {
			files[pkg.Name] = append(files[pkg.Name], path)
			return nil
		})
	}
	return files
}

// content is the folder of a package's files, for a cached environment.
func (p *Provider) content(venv provider.VirtualEnv, pkg matrix.Package) string {
	if isSdist(pkg.File) {
		return filepath.Join(venv.Root, builtDir, pkg.Name)
	}
	return p.cache.Content(pkg)
}

// eachFile visits a stored wheel's files, with their paths in an environment.
func eachFile(venv provider.VirtualEnv, content string, visit func(stored, path string) error) error {
	return cache.EachFile(content, func(name string) error {
		if rest, ok := strings.CutPrefix(name, siteDir+"/"); ok {
			return visit(content+name, filepath.Join(venv.Site(), rest))
		}
		return visit(content+name, venv.Root+name)
	})
}

// makeVenv makes the virtual environment of a lock's ID from stored wheels, and runs nothing.
func (p *Provider) makeVenv(id string, venv provider.VirtualEnv, wheels []matrix.Package, python *interpreter) error {
	// The environment sees the packages of conda's Python, since pip is among them, and never those of the machine's.
	if err := venv.Make(python.Executable, len(python.Wheels) == 0); err != nil {
		return err
	}
	if err := python.seed(venv.Site(), wheels); err != nil {
		return err
	}
	for _, pkg := range wheels {
		if _, err := p.cache.Line(id, pkg); err != nil {
			return err
		}
		if err := placeFiles(venv, p.cache.Content(pkg)); err != nil {
			return fmt.Errorf("install %s: %w", pkg.File, err)
		}
	}
	// Only NVIDIA's libraries go on the loader's path. conda's others would break the machine's programs.
	for _, library := range toolkitLibraries(python.Prefix) {
		if err := os.Symlink(library, filepath.Join(venv.Root, "lib", filepath.Base(library))); err != nil {
			return err
		}
	}
	return nil
}

func placeFiles(venv provider.VirtualEnv, content string) error {
	return eachFile(venv, content, func(stored, path string) error {
		if os.Link(stored, path) == nil {
			return nil
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		// Wheels of one namespace share a file or two. Such a file may be a link into the cache, so it is never overwritten.
		if err := os.RemoveAll(path); err != nil {
			return err
		}
		return os.Link(stored, path)
	})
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
