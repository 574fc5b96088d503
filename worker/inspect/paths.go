package inspect

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Finding is one file as the inspect command shows it.
type Finding struct {
	File
	// Missing is what it needs and its environment lacks.
	Missing []string `json:"missing,omitempty"`
	// Error is why it could not be read.
	Error string `json:"error,omitempty"`
}

// Paths inspects each named file. Of a folder it keeps the files that need or hold
// something for a GPU, or that are damaged, and it follows no links within it.
func Paths(ctx context.Context, paths []string) ([]Finding, error) {
	var findings []*Finding
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	read := func(path string, named bool) {
		finding := new(Finding)
		findings = append(findings, finding)
		readers.Go(func() error {
			switch file, err := Read(path); {
			case errors.Is(err, ErrNotELF) && !named:
			case err != nil:
				finding.Path, finding.Error = path, err.Error()
			case named || len(file.Needed) > 0 || !file.Empty():
				finding.File, finding.Missing = file, Around(path).Missing(file)
			}
			return nil
		})
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			read(path, true)
			continue
		}
		_ = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.Type().IsRegular() {
				read(filepath.Join(path, name), false) // It meets a folder's fault again, and reports it.
			}
			return ctx.Err()
		})
	}
	_ = readers.Wait() // Each fault is in its finding.

	kept := []Finding{}
	for _, finding := range slices.DeleteFunc(findings, func(f *Finding) bool { return f.Path == "" }) {
		kept = append(kept, *finding)
	}
	return kept, ctx.Err()
}
