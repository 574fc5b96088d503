package conda

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gpumatrix/gpumatrix/internal/filelock"
	"github.com/gpumatrix/gpumatrix/internal/folder"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/worker/process"
	"github.com/gpumatrix/gpumatrix/worker/provider"
	"github.com/gpumatrix/gpumatrix/worker/sandbox"
)

const (
	parallelFetches  = 5
	progressInterval = 200 * time.Millisecond

	// Within a stored package's folder, which is named by its digest.
	contentDir  = "content"
	receiptFile = "receipt.json"
)

// checksum is checked before a digest is used as a file's name.
var checksum = regexp.MustCompile(`^([0-9a-f]{32}){1,2}$`)

func digest(pkg matrix.Package) string { return cmp.Or(pkg.SHA256, pkg.MD5) }

// stem is the name of the folder that micromamba unpacks a package into.
func stem(pkg matrix.Package) string {
	return strings.TrimSuffix(strings.TrimSuffix(path.Base(pkg.File), ".conda"), ".tar.bz2")
}

// receipt describes a stored package.
type receipt struct {
	Size folder.Size `json:"size"`
	// Line installs it from an explicit file.
	Line string `json:"line"`
}

func readJSON[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// readForeignJSON is for a folder that a package or its scripts have filled.
func readForeignJSON[T any](dir, name string) (value T, err error) {
	data, err := sandbox.ReadFile(dir, name)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

func writeJSON(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

func (p *Provider) receipt(digest string) (receipt, error) {
	return readJSON[receipt](p.path(packagesDir, digest, receiptFile))
}

// whole reports whether a package is stored, with the size that it was stored with.
func (p *Provider) whole(pkg matrix.Package) bool {
	r, err := p.receipt(digest(pkg))
	if err != nil {
		return false
	}
	size, _, err := folder.Measure(p.path(packagesDir, digest(pkg), contentDir))
	return err == nil && size == r.Size
}

// fetchAll stores the packages of a lock that are not stored yet.
func (p *Provider) fetchAll(ctx context.Context, job provider.Job, lock matrix.Lock) error {
	missing := slices.DeleteFunc(slices.Clone(lock.Packages), p.whole)
	if len(missing) == 0 {
		return nil
	}
	// The largest first, so that the last to finish is small.
	slices.SortFunc(missing, func(a, b matrix.Package) int { return cmp.Compare(b.Size, a.Size) })
	total := matrix.DownloadSize(matrix.Lock{Packages: missing})
	doing := "downloading " + job.Environment.String()
	job.Progress(doing, 0, total)

	var arrived atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for _, pkg := range missing {
		group.Go(func() error {
			var counted int64
			count := func(bytes int64) {
				if bytes > counted {
					job.Progress(doing, arrived.Add(bytes-counted), total)
					counted = bytes
				}
			}
			if err := p.fetchOnce(ctx, job, pkg, count); err != nil {
				return fmt.Errorf("fetch %s: %w", path.Base(pkg.File), err)
			}
			count(pkg.Size)
			return nil
		})
	}
	return group.Wait()
}

// fetchOnce gives each package a micromamba and a cache of its own, since two installs
// that download into one cache spoil each other's files.
func (p *Provider) fetchOnce(ctx context.Context, job provider.Job, pkg matrix.Package, count func(int64)) error {
	lock, err := p.lock(ctx, "package-"+digest(pkg), filelock.Exclusive)
	if err != nil {
		return err
	}
	defer lock.Release()
	if p.whole(pkg) {
		return nil
	}
	bases, known, err := p.locate(ctx, job, pkg.Channel)
	if err != nil {
		return err
	}
	url := bases[0] + "/" + pkg.File

	// micromamba writes the URL, token and all, into its cache. None of that is kept.
	dir := filepath.Join(job.Scratch, digest(pkg))
	defer func() { _ = folder.Remove(dir) }()
	list, cache := filepath.Join(dir, "explicit.txt"), filepath.Join(dir, "cache")
	// The prefix is made here, because create would add it to the user's list of environments.
	prefix := filepath.Join(dir, "unused")
	err = errors.Join(os.MkdirAll(cache, 0o700), os.MkdirAll(filepath.Join(prefix, "conda-meta"), 0o700), writeExplicit(list, withCredentials(url, known)))
	if err != nil {
		return err
	}
	done := make(chan error)
	go func() {
		_, err := p.mustRun(ctx, job, "download", call{
			args: []string{"install", "--yes", "--download-only", "--prefix", prefix, "--file", list}, cache: cache,
			// It needs the machine's conda settings and their credentials, wherever they lie.
			grant: &sandbox.Grant{ReadAll: true, Write: []string{dir}}, variables: process.Variables{"TMPDIR": dir},
		})
		done <- err
	}()
	for ticker := time.NewTicker(progressInterval); ; {
		select {
		case <-ticker.C:
			if info, err := os.Stat(findArchive(cache, pkg)); err == nil {
				count(min(info.Size(), pkg.Size))
			}
		case err := <-done:
			if err != nil {
				return err
			}
			return p.store(ctx, job, pkg, url, findArchive(cache, pkg), filepath.Join(dir, "stored"))
		}
	}
}

func writeExplicit(path string, lines ...string) error {
	return os.WriteFile(path, []byte("@EXPLICIT\n"+strings.Join(lines, "\n")+"\n"), 0o600)
}

// findArchive searches, because the layout of micromamba's cache differs by version.
func findArchive(cache string, pkg matrix.Package) (found string) {
	_ = filepath.WalkDir(cache, func(name string, entry fs.DirEntry, _ error) error {
		switch {
		case entry != nil && entry.IsDir() && entry.Name() == stem(pkg):
			return fs.SkipDir
		case filepath.Base(name) == path.Base(pkg.File):
			found = name
			return fs.SkipAll
		}
		return nil
	})
	return found
}

// store checks an archive, and moves what was unpacked beside it into the cache in one step.
func (p *Provider) store(ctx context.Context, job provider.Job, pkg matrix.Package, url, archive, draft string) error {
	kind, err := checkArchive(archive, digest(pkg))
	if err != nil {
		return err
	}
	content := filepath.Join(draft, contentDir)
	if err := errors.Join(os.Mkdir(draft, 0o700), os.Rename(filepath.Join(filepath.Dir(archive), stem(pkg)), content)); err != nil {
		return err
	}
	if !seemsUnpacked(content) {
		// micromamba unpacks in a child process, and takes one that was killed for finished.
		// Here we see the exit, which also clears a package that lists its files wrongly.
		if _, err := p.mustRun(ctx, job, "unpack", call{
			args: []string{"package", "extract", archive, content}, bare: true,
			grant: &sandbox.Grant{Read: []string{archive}, Write: append([]string{draft}, job.Own...)},
		}); err != nil {
			return err
		}
	}
	// By this record micromamba later knows the folder for the package.
	described, err := readForeignJSON[map[string]any](content, "info/index.json")
	if err != nil {
		return err
	}
	// The store knows it by its digest alone, so a false name would reach other projects' locks.
	if own := fmt.Sprint(described["name"], "-", described["version"], "-", described["build"]); described == nil || job.Sandbox != nil && own != stem(pkg) {
		return fmt.Errorf("it holds the package %q", own)
	}
	described["fn"], described["size"] = path.Base(pkg.File), pkg.Size
	described["url"], described["channel"], described[kind] = url, strings.TrimSuffix(url, "/"+pkg.File), digest(pkg)
	if err := writeRecord(content, described); err != nil {
		return err
	}
	r := receipt{Line: url + "#" + digest(pkg)}
	if r.Size, _, err = folder.Measure(content); err != nil {
		return err
	}
	if err := errors.Join(writeJSON(filepath.Join(draft, receiptFile), r), p.removePackage(digest(pkg))); err != nil {
		return err
	}
	return os.Rename(draft, p.path(packagesDir, digest(pkg)))
}

// writeRecord writes through no link or pipe that the package has put in its way.
func writeRecord(content string, record map[string]any) error {
	const name = "info/repodata_record.json"
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(content)
	if err != nil {
		return err
	}
	if err = root.RemoveAll(name); err == nil {
		err = root.WriteFile(name, data, 0o600)
	}
	return errors.Join(err, root.Close())
}

// removePackage may be cut short: what is left is not whole, and so is not used.
func (p *Provider) removePackage(digest string) error {
	return folder.Remove(p.path(packagesDir, digest))
}
