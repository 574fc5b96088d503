// Package builtin embeds the built-in table, which says what each release of the common GPU packages holds and needs.
//
// Each file in tables is the published table of the file of that name in matrices, and is written by the command in generate.
// A row stands for a build on any GPU, so its own architecture and verdict say little: package recommend judges it for a machine.
package builtin

import (
	"embed"
	"fmt"
	"io/fs"

	"github.com/gpumatrix/gpumatrix/internal/parallel"
	"github.com/gpumatrix/gpumatrix/results/table"
)

// Name is the table's name, and what --from calls it.
const Name = "builtin"

//go:embed tables/*.json
var tables embed.FS

// Table decodes the built-in table. Its WholeRunAt is when the oldest of its parts was last checked against the indexes.
func Table() table.Table {
	names, _ := fs.Glob(tables, "tables/*.json") // The pattern is valid.
	parts := parallel.Map(names, decode)
	whole := table.Table{Name: Name}
	for _, part := range parts {
		whole.Cells = append(whole.Cells, part.Cells...)
		if !part.WholeRunAt.IsZero() && (whole.WholeRunAt.IsZero() || part.WholeRunAt.Before(whole.WholeRunAt)) {
			whole.WholeRunAt = part.WholeRunAt
		}
	}
	return whole
}

// decode panics on a damaged file, which no build that passed the tests has.
func decode(name string) table.Table {
	data, _ := tables.ReadFile(name) // It has just been listed.
	t, err := table.Parse(data)
	if err != nil {
		panic(fmt.Sprintf("the built-in table's %s: %v", name, err))
	}
	return t
}
