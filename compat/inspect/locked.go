package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
	"github.com/gpumatrix/gpumatrix/matrix/framework"
	"github.com/gpumatrix/gpumatrix/matrix/version"
)

const (
	// maxLinks is Linux's own limit on a chain of links.
	maxLinks = 40
	// parallelLists is how many packages are listed at a time. That is mostly waiting for their server.
	parallelLists = 8
)

// Locked is an environment that has been resolved, and not installed.
type Locked struct {
	Framework framework.Definition
	Platform  string
	Resolved  matrix.Versions
	// Built is the CUDA and cuDNN that the framework was compiled with, where that is known and may differ from Resolved.
	Built    matrix.Versions
	Archives []Archive
	// ToolkitByName is set if no archive holds the CUDA and cuDNN in Resolved. Their libraries are then known by name alone.
	ToolkitByName bool
}

// Archive is one wheel or conda package of a lock.
type Archive struct {
	matrix.Package
	// Own is set for the framework's own packages, and Named for one that the user named.
	Own, Named bool
	// Open gives its bytes. It is called only for what the Reading lacks, and at most once.
	// The functions of different archives are called at the same time.
	Open func() (*io.SectionReader, error)
	// Update calls change with what has been read of the package before, and keeps what that adds.
	Update func(change func(*Reading) error) error
}

// Archives is Environment for packages that are not installed. It opens only those that the verdict needs, and inflates only
// those of their files. It also returns the metadata of the framework's wheels.
// An error means that a package could not be had or is damaged, and says nothing about the environment.
func Archives(ctx context.Context, locked Locked, log io.Writer) (found matrix.Inspection, own Metadata, err error) {
	t := &lockedTree{
		ctx: ctx, definition: locked.Framework, holders: map[string]*holder{},
		site: "/lib/python" + version.Truncate(locked.Resolved[matrix.AxisPython], 2) + "/site-packages",
	}
	if locked.Platform == matrix.Windows {
		t.site = "/Lib/site-packages"
	}
	if locked.ToolkitByName {
		t.outside = locked.Resolved
	}
	stack := Stack{Framework: locked.Framework, Resolved: locked.Resolved, Named: map[string][]string{}}
	stack.Report.Built = locked.Built
	for _, archive := range locked.Archives {
		t.packages = append(t.packages, &holder{Archive: archive})
	}
	t.list(func(h *holder) bool { return h.Own || h.Named })
	for _, h := range t.packages {
		if h.Named {
			stack.Named[h.Name] = slices.Sorted(maps.Keys(h.members))
		}
	}
	found = inspectTree(stack, t, log)
	for _, h := range t.packages {
		if h.Own {
			own.Requires = append(own.Requires, h.reading.Requires...)
			own.RequiresPython = append(own.RequiresPython, h.reading.RequiresPython...)
		}
	}
	return found, own, t.err
}

// holder is a package with what is known of it so far.
type holder struct {
	Archive
	data    *io.SectionReader
	reading Reading
	// members maps each file's path in the environment to its name in the package. It is nil until the package is listed.
	members map[string]string
}

// lockedTree lays packages out as they would be installed, with the environment's root at /.
type lockedTree struct {
	ctx        context.Context
	definition framework.Definition
	site       string
	packages   []*holder
	// outside has the versions of a CUDA and a cuDNN that no package holds.
	outside matrix.Versions
	// holders has the package of each path that has been listed.
	holders map[string]*holder
	// err is the first failure to read a package. Nothing more is fetched after it.
	err error
}

// update lets change add to a package's Reading, unless enough says that it has what is needed.
func (h *holder) update(ctx context.Context, enough func(Reading) bool, change func(*packageReader) error) error {
	err := h.Update(func(reading *Reading) (err error) {
		defer func() { h.reading = *reading }()
		if enough(*reading) {
			return nil
		}
		if h.data == nil {
			h.data, err = h.Open()
		}
		if err != nil {
			return err
		}
		r := &packageReader{budget: newBudget(ctx, h.data.Size()), file: h.File, data: h.data, reading: reading}
		defer r.stop(nil)
		return change(r)
	})
	if err != nil {
		return fmt.Errorf("read %s: %s", path.Base(h.File), explain(err))
	}
	return nil
}

// fetchEach works on up to limit packages at a time, and starts no more once one has failed.
func (t *lockedTree) fetchEach(packages []*holder, limit int, fetch func(context.Context, *holder) error) {
	if t.err != nil {
		return
	}
	group, ctx := errgroup.WithContext(t.ctx)
	group.SetLimit(limit)
	for _, h := range packages {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return fetch(ctx, h)
		})
	}
	t.err = group.Wait()
}

// list learns the names of the files in some packages.
func (t *lockedTree) list(wanted func(*holder) bool) {
	unlisted := slices.DeleteFunc(slices.Clone(t.packages), func(h *holder) bool { return h.members != nil || !wanted(h) })
	t.fetchEach(unlisted, parallelLists, func(ctx context.Context, h *holder) error {
		return h.update(ctx, func(r Reading) bool { return r.Listed }, (*packageReader).list)
	})
	for _, h := range unlisted {
		h.members = map[string]string{}
		for _, name := range h.reading.Names {
			installed := t.installedPath(h, name)
			h.members[installed], t.holders[installed] = name, h
		}
	}
}

func everyPackage(*holder) bool { return true }

func (t *lockedTree) installedPath(h *holder, name string) string {
	folder, rest, _ := strings.Cut(name, "/")
	switch {
	case !isWheel(h.File) && folder == "site-packages": // A conda package for every Python.
		return path.Join(t.site, rest)
	case !isWheel(h.File) && folder == "lib" && strings.HasPrefix(rest, "site-packages/"): // Windows takes this for Lib.
		return path.Join("/Lib", rest)
	case !isWheel(h.File):
		return path.Join("/", name)
	case !strings.HasSuffix(folder, ".data"):
		return path.Join(t.site, name)
	}
	scheme, rest, _ := strings.Cut(rest, "/")
	return path.Join(cmp.Or(map[string]string{"purelib": t.site, "platlib": t.site, "scripts": "/bin"}[scheme], "/"), rest)
}

// ofFramework guesses by name, as for libtorch or jax-cuda12-plugin. A wrong guess costs only time.
func (t *lockedTree) ofFramework(h *holder) bool {
	return slices.ContainsFunc([]string{t.definition.Name, t.definition.Module}, func(name string) bool {
		return name != "" && strings.Contains(h.Name, strings.ReplaceAll(name, "_", "-"))
	})
}

func (t *lockedTree) own(_ string, patterns []string) (paths []string) {
	if len(patterns) == 0 {
		return nil
	}
	for _, candidates := range []func(*holder) bool{t.ofFramework, everyPackage} {
		t.list(candidates)
		for _, pattern := range patterns {
			paths = append(paths, t.glob(startOf(t.site, pattern))...)
		}
		if len(paths) > 0 {
			break
		}
	}
	for _, file := range paths {
		t.holders[file].Own = true
	}
	return paths
}

// find looks in every package before it calls a library missing.
func (t *lockedTree) find(soname string, neededBy File) string {
	library, _ := cuda.ParseLibrary(soname)
	if t.liesOutside(library) {
		return "/machine/" + soname
	}
	likely := func(h *holder) bool {
		return strings.Contains(h.Name, library.Name) || h.Name == "cudatoolkit" || library.Name == "cudart" && strings.Contains(h.Name, "cuda-runtime")
	}
	for _, candidates := range []func(*holder) bool{likely, everyPackage} {
		t.list(candidates)
		for _, dir := range neededBy.searchDirs(t.realPath(neededBy.Path)) {
			if file := path.Join(dir, soname); t.holders[file] != nil {
				return file
			}
		}
		// An import may put any folder of the environment on the loader's path.
		for _, file := range slices.Sorted(maps.Keys(t.holders)) {
			if sameLibrary(path.Base(file), soname) && path.Base(path.Dir(file)) != "stubs" {
				return file
			}
		}
	}
	return ""
}

func (t *lockedTree) liesOutside(library cuda.Library) bool {
	toolkit, cudnn := t.outside[matrix.AxisCUDA], t.outside[matrix.AxisCuDNN]
	if library.Kind == cuda.CuDNN {
		return cudnn != "" && version.Matches(library.CuDNNMajor, cudnn)
	}
	return toolkit != "" && library.Product == "" && library.Toolkits.Has(toolkit)
}

func (t *lockedTree) glob(dir, pattern string) (paths []string) {
	for file := range t.holders {
		name, inside := strings.CutPrefix(file, strings.TrimSuffix(dir, "/")+"/")
		if matches, _ := path.Match(pattern, name); inside && matches { // The patterns have been checked.
			paths = append(paths, file)
		}
	}
	slices.Sort(paths)
	return paths
}

// expect reads the files, and then those that links among them lead to.
func (t *lockedTree) expect(paths []string) {
	for range maxLinks {
		wanted := map[*holder][]string{}
		for _, file := range paths {
			if end, member := t.follow(file); end != "" && member == nil {
				h := t.holders[end]
				wanted[h] = append(wanted[h], h.members[end])
			}
		}
		if len(wanted) == 0 || t.err != nil {
			return
		}
		// One at a time, since each may need room for a large file.
		t.fetchEach(slices.Collect(maps.Keys(wanted)), 1, func(ctx context.Context, h *holder) error {
			return h.update(ctx, func(r Reading) bool { return r.has(wanted[h]) }, func(r *packageReader) error { return r.read(wanted[h]) })
		})
	}
}

// follow returns where a path's links are known to lead, with that file if it has been read. It returns "" for a broken link.
func (t *lockedTree) follow(file string) (string, *Member) {
	for range maxLinks {
		for _, candidates := range []func(*holder) bool{t.ofFramework, everyPackage} {
			if t.holders[file] == nil {
				t.list(candidates)
			}
		}
		h := t.holders[file]
		if h == nil {
			break
		}
		member, known := h.reading.Members[h.members[file]]
		if !known {
			return file, nil
		}
		if member.Link == "" {
			return file, &member
		}
		file = path.Join(path.Dir(file), member.Link)
	}
	return "", nil
}

func (t *lockedTree) realPath(file string) string {
	if t.holders[file] == nil {
		return ""
	}
	end, _ := t.follow(file)
	return end
}

func (t *lockedTree) read(file string) (File, error) {
	t.expect([]string{file})
	_, member := t.follow(file)
	switch {
	case member == nil:
		return File{}, errors.New(file + ": its link leads to no file of any package")
	case member.NotELF:
		return File{}, ErrNotELF
	case member.Error != "":
		return File{}, errors.New(file + ": " + member.Error)
	}
	return File{Path: file, Needed: member.Needed, Code: member.Code, searchPath: member.SearchPath, typical: member.Typical}, nil
}
