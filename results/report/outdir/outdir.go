// Package outdir writes a table's files to the folder that --out names. That folder may be the user's
// own, so nothing is replaced or removed unless its content shows that gpumatrix wrote it.
package outdir

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gpumatrix/gpumatrix/internal/badinput"
	"github.com/gpumatrix/gpumatrix/internal/files"
	"github.com/gpumatrix/gpumatrix/internal/lazyregexp"
	"github.com/gpumatrix/gpumatrix/internal/parallel"
	"github.com/gpumatrix/gpumatrix/results/report"
	"github.com/gpumatrix/gpumatrix/results/table"
)

// The reports that a CI system shows of a run. Unlike the table's files, they quote logs.
const (
	SummaryFile = "summary.md"
	JUnitFile   = "junit.xml"
)

// ciReports match the reports of every release, so they can only be widened.
var ciReports = map[string]*lazyregexp.Regexp{
	SummaryFile: lazyregexp.New(`^## .*\n\n\*\*Gate (passed|failed).*\*\*\n\n`),
	JUnitFile:   lazyregexp.New(`(?s)^<\?xml [^>]*>\n<testsuites>\n  <testsuite name=.*\n    <testcase classname="[^"]*" name="gate">`),
}

// draftSuffix ends the name of a file that files.WriteAtomically has not finished.
var draftSuffix = lazyregexp.New(`^-\d{1,10}$`)

// Dir is the folder's path. With the empty path, Prepare, Paths, Write and RemovePrivate do nothing.
type Dir string

// checked has what isOurs has found, by a file's name and the hash of its content. A command asks
// about each file several times, and a large table is slow to check.
var checked sync.Map

func isOurs(name string, content []byte) bool {
	key := [2]any{name, xxhash.Sum64(content)}
	ours, known := checked.Load(key)
	if !known {
		ours = report.IsOurs(name, content) || isCIReport(name, content)
		checked.Store(key, ours)
	}
	return ours == true
}

func isCIReport(name string, content []byte) bool {
	pattern, isReport := ciReports[name]
	return isReport && pattern.Match(content)
}

// Prepare makes the folder, and checks that the table's files and the reports named can be written there.
// It comes first, so that a bad --out does not wait for the end of a run to show.
func (d Dir) Prepare(reports ...string) error {
	if d == "" {
		return nil
	}
	if err := makeWritable(string(d)); err != nil {
		return badinput.Errorf("--out: %w; name a folder that can be written", err)
	}
	names := reports
	for name, write := range report.Writers(table.Table{}, d.index(), d.badgedFrameworks()...) {
		// Which frameworks get a badge is not known yet.
		if write != nil || path.Dir(name) != "." {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		if err := d.checkReplaceable(name); err != nil {
			return err
		}
	}
	return nil
}

func makeWritable(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, ".gpumatrix-")
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

// checkReplaceable returns an error if the folder has something of the user's own under a name.
func (d Dir) checkReplaceable(name string) error {
	file := filepath.Join(string(d), name)
	info, err := os.Lstat(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return badinput.Errorf("--out: %w; name another folder", err)
	}
	if info.Mode().IsRegular() {
		content, err := os.ReadFile(file)
		if err == nil && (len(content) == 0 || isOurs(name, content)) {
			return nil
		}
	}
	return badinput.Errorf("--out would replace %s, which gpumatrix did not write; move it away, or name another folder", file)
}

// names lists all that a run may write or remove.
func (d Dir) names() []string {
	return append(report.Names(d.index(), d.badgedFrameworks()...), SummaryFile, JUnitFile)
}

// Paths lists our files in the folder, which are no part of the source that a run tests.
func (d Dir) Paths() (paths []string) {
	if d == "" {
		return nil
	}
	for _, name := range d.names() {
		if d.checkReplaceable(name) == nil {
			paths = append(paths, filepath.Join(string(d), name))
		}
	}
	return paths
}

// badgedFrameworks lists the frameworks for which the folder has a badge of ours.
func (d Dir) badgedFrameworks() (names []string) {
	badges, _ := fs.Glob(os.DirFS(string(d)), report.BadgePattern) // The pattern is valid.
	for _, badge := range badges {
		if name, ok := report.BadgeFramework(badge); ok && d.checkReplaceable(badge) == nil {
			names = append(names, name)
		}
	}
	return names
}

func (d Dir) index() []byte {
	index, _ := os.ReadFile(filepath.Join(string(d), report.PageFile)) // There may be none.
	return index
}

// Put writes a file in the folder or, given nil, removes it. It leaves the user's own files alone.
func (d Dir) Put(name string, content []byte) error { return d.put(name, report.WriterOf(content)) }

func (d Dir) put(name string, write report.Writer) error {
	if write == nil {
		return d.remove(name)
	}
	if err := d.checkReplaceable(name); err != nil {
		return err
	}
	file := filepath.Join(string(d), name)
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return files.WriteAtomically(file, 0o644, func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 64<<10)
		if err := write(buffered); err != nil {
			return err
		}
		return buffered.Flush()
	})
}

// remove removes a file if it is ours.
func (d Dir) remove(name string) error {
	replaceable := d.checkReplaceable(name) == nil
	if !replaceable {
		return nil
	}
	if err := os.Remove(filepath.Join(string(d), name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// RemovePrivate removes what quotes logs and is not about to be replaced: an earlier run's
// reports and artifacts, and the drafts that a command left when it was killed as it wrote.
func (d Dir) RemovePrivate() error {
	if d == "" {
		return nil
	}
	err := errors.Join(d.remove(SummaryFile), d.remove(JUnitFile), d.RemoveArtifacts())
	for _, name := range d.names() {
		drafts, _ := fs.Glob(os.DirFS(string(d)), "."+name+"-[0-9]*") // The pattern is valid.
		for _, draft := range drafts {
			if draftSuffix.MatchString(strings.TrimPrefix(draft, "."+name)) {
				err = errors.Join(err, os.Remove(filepath.Join(string(d), draft)))
			}
		}
	}
	return err
}

// Write writes a table's files, and removes those that the table no longer has.
func (d Dir) Write(t table.Table) error {
	if d == "" {
		return nil
	}
	writers := report.Writers(t, d.index(), d.badgedFrameworks()...)
	names := slices.Sorted(maps.Keys(writers))
	return parallel.Each(len(names), func(i int) error { return d.put(names[i], writers[names[i]]) })
}

// Merged returns a table merged into the one that the folder has, if that has the same name.
func (d Dir) Merged(t table.Table, now time.Time) table.Table {
	// Prepare has checked the file, so it is a table, or else it is empty or missing.
	data, _ := os.ReadFile(filepath.Join(string(d), report.JSONFile))
	written, err := table.Parse(data)
	if err != nil || written.Name != t.Name {
		return t
	}
	return table.Merge(written, t, now)
}
