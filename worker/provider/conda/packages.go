package conda

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/worker/process"
	"github.com/gpumatrix/gpumatrix/worker/provider"
	"github.com/gpumatrix/gpumatrix/worker/provider/cache"
	"github.com/gpumatrix/gpumatrix/worker/sandbox"
)

const progressInterval = 200 * time.Millisecond

// checksum is checked before a digest is used as a file's name.
var checksum = regexp.MustCompile(`^([0-9a-f]{32}){1,2}$`)

// stem is the name of the folder that micromamba unpacks a package into.
func stem(pkg matrix.Package) string {
	return strings.TrimSuffix(strings.TrimSuffix(path.Base(pkg.File), ".conda"), ".tar.bz2")
}

// readForeignJSON is for a folder that a package or its scripts have filled.
func readForeignJSON[T any](dir, name string) (value T, err error) {
	data, err := sandbox.ReadFile(dir, name)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// fetch gives each package a micromamba and a cache of its own, since two installs that
// download into one cache spoil each other's files. It returns the package's line in an explicit file.
func (p *Provider) fetch(ctx context.Context, job provider.Job, d cache.Download) (line string, err error) {
	pkg, dir := d.Package, d.Dir
	place, err := p.locate(ctx, job, pkg.Channel)
	if err != nil {
		return "", err
	}
	url := place.bases[0] + "/" + pkg.File

	list, own := filepath.Join(dir, "explicit.txt"), filepath.Join(dir, "cache")
	// The prefix is made here, because create would add it to the user's list of environments.
	prefix := filepath.Join(dir, "unused")
	err = errors.Join(os.MkdirAll(own, 0o700), os.MkdirAll(filepath.Join(prefix, "conda-meta"), 0o700), writeExplicit(list, withCredentials(url, place.known)))
	if err != nil {
		return "", err
	}
	done := make(chan error)
	go func() {
		_, err := p.mustRun(ctx, job, "download", call{
			args: []string{"install", "--yes", "--download-only", "--prefix", prefix, "--file", list}, cache: own,
			// It needs the machine's conda settings and their credentials, wherever they lie.
			grant: &sandbox.Grant{ReadAll: true, Write: []string{dir}}, variables: process.Variables{"TMPDIR": dir},
		})
		done <- err
	}()
	for ticker := time.NewTicker(progressInterval); ; {
		select {
		case <-ticker.C:
			if info, err := os.Stat(findArchive(own, pkg)); err == nil {
				d.Count(min(info.Size(), pkg.Size))
			}
		case err := <-done:
			if err != nil {
				return "", err
			}
			return url + "#" + cache.Digest(pkg), p.unpack(ctx, job, pkg, url, findArchive(own, pkg), d.Content)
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

// unpack checks an archive, and moves what was unpacked beside it to content.
func (p *Provider) unpack(ctx context.Context, job provider.Job, pkg matrix.Package, url, archive, content string) error {
	kind, err := checkArchive(archive, cache.Digest(pkg))
	if err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(filepath.Dir(archive), stem(pkg)), content); err != nil {
		return err
	}
	if !seemsUnpacked(content) {
		// micromamba unpacks in a child process, and takes one that was killed for finished.
		// Here we see the exit, which also clears a package that lists its files wrongly.
		if _, err := p.mustRun(ctx, job, "unpack", call{
			args: []string{"package", "extract", archive, content}, bare: true,
			grant: &sandbox.Grant{Read: []string{archive}, Write: append([]string{filepath.Dir(content)}, job.Own...)},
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
	described["url"], described["channel"], described[kind] = url, strings.TrimSuffix(url, "/"+pkg.File), cache.Digest(pkg)
	return writeRecord(content, described)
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
