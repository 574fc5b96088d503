package query

import (
	"strings"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results/table"
)

// tableWords reads a cell's label and notes off a table of that cell alone, so that they are decided in one place.
func tableWords(cell matrix.Result) (label string, notes []string) {
	// With no more than a framework, the grid is a column for that and one for the verdict.
	framework := ""
	if cell.Axes[matrix.AxisFramework] != "" {
		framework = "x"
	}
	cell.Axes, cell.Resolved, cell.Loaded, cell.Change = matrix.Axes{matrix.AxisFramework: framework}, nil, nil, nil
	var text strings.Builder
	_ = table.Table{Cells: []matrix.Result{cell}}.WriteText(&text, false) // A builder takes all.
	const gridRow = 3
	lines := strings.Split(text.String(), "\n")[gridRow:]
	label, _, _ = strings.Cut(strings.TrimSpace(lines[0][len(framework):]), " [")
	for _, line := range lines[1:] {
		if _, note, found := strings.Cut(line, "] "); found && line[0] == '[' {
			notes = append(notes, note)
		}
	}
	return label, notes
}
