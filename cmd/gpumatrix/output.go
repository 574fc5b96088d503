package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/gpumatrix/gpumatrix/internal/atomicfile"
	"github.com/gpumatrix/gpumatrix/internal/badinput"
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
		dir:    command.Flags().String("out", "", "also write COMPATIBILITY.md and compatibility.json in `DIR`"),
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

func (o output) write(t table.Table) (err error) {
	if *o.dir != "" {
		err = errors.Join(
			atomicfile.Write(filepath.Join(*o.dir, "COMPATIBILITY.md"), 0o644, t.WriteMarkdown),
			atomicfile.Write(filepath.Join(*o.dir, "compatibility.json"), 0o644, t.WriteJSON),
		)
	}
	switch o.format.name {
	case formatJSON:
		return errors.Join(err, t.WriteJSON(os.Stdout))
	case formatMarkdown:
		return errors.Join(err, t.WriteMarkdown(os.Stdout))
	}
	return errors.Join(err, t.WriteText(os.Stdout, inColour(os.Stdout)))
}
