// Package report renders tables and plans: as text, as Markdown, as JUnit XML, and as the files that are published.
//
// It trusts no free text of a cell, which comes from logs and from workers' errors: all that
// is committed has been through Public. The caller sees to it that the table is of the default
// branch, and holds no pull request's results.
package report

import (
	"bytes"
	_ "embed"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/framework"
	"github.com/gpumatrix/gpumatrix/results/report/web"
	"github.com/gpumatrix/gpumatrix/results/table"
)

// PageFile is the page's name, unless the folder has someone else's file of that name.
const PageFile = "index.html"

// The names of the other files. OtherPageFile is the page's where PageFile is taken.
const (
	OtherPageFile = "gpumatrix.html"
	MarkdownFile  = "COMPATIBILITY.md"
	JSONFile      = "compatibility.json"
	SchemaFile    = "compatibility.schema.json"
)

//go:embed compatibility.schema.json
var schema string

// Files returns the files of a table, by their paths within a folder. A file that another table
// has and this one lacks, such as a framework's badge, is nil: whoever writes the folder removes it.
// The table is taken as it is, so pass it through Public first if anyone may read it.
// Index is what the folder now has as PageFile, if anything. Former names frameworks whose badges it may hold.
func Files(t table.Table, index []byte, former ...string) map[string][]byte {
	files := map[string][]byte{}
	for name, write := range Writers(t, index, former...) {
		files[name] = Render(write)
	}
	return files
}

// Writer writes a file's content. It is nil where there is no such file.
type Writer func(io.Writer) error

// WriterOf returns nil for nil.
func WriterOf(content []byte) Writer {
	if content == nil {
		return nil
	}
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// Names lists the paths of Files for a table that has some frameworks beside the built-in ones.
func Names(index []byte, frameworks ...string) []string {
	return slices.Sorted(maps.Keys(Writers(table.Table{}, index, frameworks...)))
}

// Frameworks lists those of a table that get a badge. A table may come from anyone, so a name that is not safe in a path gets none.
func Frameworks(t table.Table) []string {
	names := map[string]bool{}
	for _, cell := range t.Cells {
		names[cell.Axes[matrix.AxisFramework]] = true
	}
	for _, id := range t.Untested {
		if name, _, ok := strings.Cut(id, "-"); ok {
			names[name] = true
		}
	}
	maps.DeleteFunc(names, func(name string, _ bool) bool { return !framework.IsName(name) })
	return slices.Sorted(maps.Keys(names))
}

// BadgePattern matches the path of each framework's badge.
const BadgePattern = badgePrefix + "*" + badgeSuffix

const badgePrefix, badgeSuffix = "badges/gpumatrix-", ".json"

// BadgeFramework returns the framework whose badge has a path, and reports whether there is one.
func BadgeFramework(path string) (string, bool) {
	rest, hasPrefix := strings.CutPrefix(path, badgePrefix)
	name, hasSuffix := strings.CutSuffix(rest, badgeSuffix)
	return name, hasPrefix && hasSuffix && framework.IsName(name)
}

// Writers has the Writer of each of Files. They may be called at once.
func Writers(t table.Table, index []byte, former ...string) map[string]Writer {
	all := map[string]Writer{
		MarkdownFile:            func(w io.Writer) error { return WriteMarkdown(w, t) },
		JSONFile:                t.WriteJSON,
		SchemaFile:              WriterOf([]byte(schema)),
		"badges/gpumatrix.json": WriterOf(badge("gpumatrix", t)),
	}
	page := func(w io.Writer) error { return web.WriteTable(w, t, web.Links{}) }
	if len(index) > 0 && !IsOurs(PageFile, index) {
		all[OtherPageFile] = page
	} else {
		all[PageFile], all[OtherPageFile] = page, nil
	}
	for _, name := range slices.Concat(framework.BuiltIn().Names(), former) {
		all[badgePrefix+name+badgeSuffix] = nil
	}
	for _, name := range Frameworks(t) {
		all[badgePrefix+name+badgeSuffix] = WriterOf(frameworkBadge(name, t))
	}
	return all
}

// frameworkBadge is nil if the table lacks the framework.
func frameworkBadge(name string, t table.Table) []byte {
	isOther := func(cell matrix.Result) bool { return cell.Axes[matrix.AxisFramework] != name }
	// A table is sorted, so a framework's cells are mostly together, and need no copy.
	for len(t.Cells) > 0 && isOther(t.Cells[0]) {
		t.Cells = t.Cells[1:]
	}
	for len(t.Cells) > 0 && isOther(t.Cells[len(t.Cells)-1]) {
		t.Cells = t.Cells[:len(t.Cells)-1]
	}
	if slices.ContainsFunc(t.Cells, isOther) {
		t.Cells = slices.DeleteFunc(slices.Clone(t.Cells), isOther)
	}
	t.Untested = slices.DeleteFunc(slices.Clone(t.Untested), func(id string) bool { return !strings.HasPrefix(id, name+"-") })
	if len(t.Cells)+len(t.Untested) == 0 {
		return nil
	}
	return badge(name, t)
}

// Render returns what a writer of this package writes.
func Render(write Writer) []byte {
	if write == nil {
		return nil
	}
	var buffer bytes.Buffer
	_ = write(&buffer) // A buffer takes all.
	return buffer.Bytes()
}

// MaxFileBytes is GitHub's limit on a file.
const MaxFileBytes = 100 << 20
