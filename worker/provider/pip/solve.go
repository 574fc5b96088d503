package pip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/version"
)

// pytorchChannel and a folder make the channel of a wheel from PyTorch's index. The others have none.
const pytorchChannel = "pytorch/"

// pytorchsOwn come from PyTorch's index alone, and all else from the usual ones alone. So
// neither a stranger's package of such a name, nor an old copy of a common one, is ever taken.
var pytorchsOwn = []string{"torch", "torchvision", "torchaudio", "triton", "pytorch-triton", "torchtriton"}

// request is one question to the solver.
type request struct {
	requirements []string
	// constraints hold for packages that are installed, and install none.
	constraints []string
	python      string
	// folder is the one of PyTorch's index to use, or "".
	folder string
	// glibc is the newest C library that a wheel may need, as in 2_28, or "" for this machine's.
	glibc   string
	indexes indexes
	options []string
}

var (
	leadingName = regexp.MustCompile(`^[\w.-]+`)
	separators  = regexp.MustCompile(`[-_.]+`)
	words       = regexp.MustCompile(`[\w-]+`)
)

// names gives each requirement's distribution, spelt as uv does.
func names(requirements []string) (all []string) {
	for _, requirement := range requirements {
		all = append(all, strings.ToLower(separators.ReplaceAllString(leadingName.FindString(requirement), "-")))
	}
	return all
}

// solve asks again each time that it meets another of PyTorch's own, since uv binds only what is asked for by name to an index.
func (s *session) solve(ctx context.Context, req request) (solution, error) {
	for {
		found, err := s.compile(ctx, req)
		met, asked := words.FindAllString(unsolvable(err), -1), names(req.requirements)
		for _, wheel := range found {
			met = append(met, wheel.Name)
		}
		i := slices.IndexFunc(pytorchsOwn, func(name string) bool { return slices.Contains(met, name) && !slices.Contains(asked, name) })
		if req.folder == "" || i < 0 {
			return found, err
		}
		req.requirements = append(slices.Clone(req.requirements), pytorchsOwn[i])
	}
}

func (s *session) compile(ctx context.Context, req request) (found solution, err error) {
	if len(req.requirements) == 0 {
		return nil, nil
	}
	type table = map[string]any
	project, sources := table{"project": table{"name": "gpumatrix-cell", "version": "0", "dependencies": req.requirements}}, table{}
	if req.folder != "" {
		for _, name := range names(req.requirements) {
			if slices.Contains(pytorchsOwn, name) {
				sources[name] = table{"index": "pytorch"}
			}
		}
		project["tool"] = table{"uv": table{"sources": sources, "index": []table{{"name": "pytorch", "url": pytorchFolder(req.folder), "explicit": true}}}}
	}
	text, err := toml.Marshal(project)
	dir := filepath.Join(s.job.Scratch, "solve")
	if err := errors.Join(
		err, os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "pyproject.toml"), text, 0o600),
		os.WriteFile(filepath.Join(dir, "constraints.txt"), []byte(strings.Join(req.constraints, "\n")), 0o600),
	); err != nil {
		return nil, err
	}
	args := append([]string{
		"pip", "compile", "pyproject.toml", "--constraints", "constraints.txt", "--format", "pylock.toml", "--no-build",
		"--python", s.python, "--python-version", req.python,
	}, req.options...)
	if platform := s.job.Environment.Platform; req.glibc != "" || platform != matrix.OwnPlatform() {
		processor := map[string]string{matrix.LinuxAMD64: "x86_64", matrix.LinuxARM64: "aarch64"}[platform]
		args = append(args, "--python-platform", processor+"-manylinux_"+cmp.Or(req.glibc, "2_28"))
	}
	_, _ = fmt.Fprintf(s.job.Log, "solve %q within %q for Python %s %s\n", req.requirements, req.constraints, req.python, req.folder)
	stdout, err := s.run(ctx, call{args: args, indexes: req.indexes, dir: dir})
	if err != nil {
		return nil, err
	}
	if found, err = readLock(stdout); err != nil {
		return nil, err
	}
	for i, wheel := range found {
		if sources[wheel.Name] != nil {
			found[i].Channel = pytorchChannel + req.folder
		}
	}
	return found, nil
}

// readLock keeps one wheel of each package, and no address, since each machine has its own way to the indexes.
func readLock(pylock []byte) (found solution, err error) {
	var lock struct {
		Packages []struct {
			Name, Version string
			Wheels        []struct {
				Name, URL, Path string
				Size            int64
				Hashes          struct{ SHA256 string }
			}
		}
	}
	if err := toml.Unmarshal(pylock, &lock); err != nil {
		return nil, fmt.Errorf("read uv's lock: %w", err)
	}
	for _, pkg := range lock.Packages {
		best := matrix.Package{Name: pkg.Name, Version: pkg.Version}
		for _, wheel := range pkg.Wheels {
			file := cmp.Or(wheel.Name, wheel.Path)
			if address, err := url.Parse(wheel.URL); err == nil && file == "" {
				file = address.Path
			}
			if file = path.Base(file); best.File == "" || compareWheels(file, best.File) > 0 {
				best.File, best.Size, best.SHA256 = file, wheel.Size, wheel.Hashes.SHA256
			}
		}
		if err := checkWheel(best); err != nil {
			return nil, fmt.Errorf("the index is unfit for a lock: %w", err)
		}
		found = append(found, best)
	}
	return found, nil
}

// compareWheels prefers as pip does: one for this very Python, then for the newest C library.
func compareWheels(a, b string) int {
	generality := func(file string) int {
		return slices.IndexFunc([]string{"-abi3-", "-none-manylinux", "-none-"}, func(tag string) bool { return strings.Contains(file, tag) })
	}
	return cmp.Or(cmp.Compare(generality(b), generality(a)), version.Compare(a, b))
}

// confirm returns an error unless an index shows that it is there. uv takes one that answers
// everything with 404 for one that lacks a package, and goes on to the next.
func (s *session) confirm(ctx context.Context, index string, likely []string) error {
	for _, name := range likely {
		_, err := s.compile(ctx, request{requirements: []string{name + "==0.0.0.0.0.1"}, python: oldestPython, indexes: indexes{last: index}})
		if said := unsolvable(err); said == "" {
			return err
		} else if !strings.Contains(said, "was not found") {
			return nil
		}
	}
	if index == "" {
		return errors.New("the default package index does not answer as one")
	}
	// Last, since the front page of a large index is large.
	_, err := s.run(ctx, call{
		args: []string{"pip", "install", "--dry-run", "--no-index", "--no-deps", "--no-build", "--python", s.python, "--target", "unmade", "gpumatrix==0.0.0.0.0.1"},
		dir:  filepath.Join(s.job.Scratch, "solve"), variables: map[string]string{"UV_FIND_LINKS": index + "/"},
	})
	if err != nil && unsolvable(err) == "" {
		return fmt.Errorf("a package index could not be read: %w", err)
	}
	return nil
}

// confirmAll confirms the indexes that some requirements would come from.
func (s *session) confirmAll(ctx context.Context, requirements []string, usesPyTorch bool) error {
	if usesPyTorch {
		// A folder for a CUDA may rightly be missing. This one never is.
		if err := s.confirm(ctx, pytorchFolder("cpu"), pytorchsOwn[:1]); err != nil {
			return err
		}
	}
	for _, index := range s.indexes.all() {
		if err := s.confirm(ctx, index, append(names(requirements), "pip")); err != nil {
			return err
		}
	}
	return nil
}
