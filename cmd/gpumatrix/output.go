package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/gpumatrix/gpumatrix/internal/atomicfile"
	"github.com/gpumatrix/gpumatrix/internal/badinput"
	"github.com/gpumatrix/gpumatrix/results/publish"
	"github.com/gpumatrix/gpumatrix/results/table"
)

// output is where a command puts a table.
type output struct {
	format *format
	dir    *string
}

func addOutput(command *cobra.Command) output {
	return output{
		format: addFormat(command, formatText, formatMarkdown, formatJSON),
		dir:    command.Flags().String("out", "", "also write COMPATIBILITY.md, compatibility.json and the files that go with them in `DIR`"),
	}
}

// makeFolder comes first, so that a bad --out does not wait for the end of a run to show.
func (o output) makeFolder() error {
	if *o.dir == "" {
		return nil
	}
	if err := os.MkdirAll(*o.dir, 0o755); err != nil {
		return badinput.Errorf("--out: %w; name a folder that can be written", err)
	}
	return nil
}

// paths lists all that a run may write, which is no part of the source that it tests.
func (o output) paths() []string {
	if *o.dir == "" {
		return nil
	}
	paths := []string{filepath.Join(*o.dir, summaryFile), filepath.Join(*o.dir, junitFile)}
	for _, name := range publish.Names(o.index()) {
		paths = append(paths, filepath.Join(*o.dir, name))
	}
	return paths
}

func (o output) index() []byte {
	index, _ := os.ReadFile(filepath.Join(*o.dir, publish.PageFile)) // There may be none.
	return index
}

// put writes a file in the folder or, given nil, removes it.
func (o output) put(name string, content []byte) error {
	path := filepath.Join(*o.dir, name)
	if content == nil {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, 0o644, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

func (o output) write(t table.Table) (err error) {
	if *o.dir != "" {
		for name, content := range publish.Files(t, o.index()) {
			err = errors.Join(err, o.put(name, content))
		}
	}
	switch o.format.name {
	case formatJSON:
		return errors.Join(err, t.WriteJSON(os.Stdout))
	case formatMarkdown:
		return errors.Join(err, t.WriteMarkdown(os.Stdout))
	}
	return errors.Join(err, t.WriteText(os.Stdout, inColour(os.Stdout)))
}
