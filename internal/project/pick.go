package project

import (
	"slices"

	"github.com/gpumatrix/gpumatrix/internal/badinput"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/yamlfile"
	"github.com/gpumatrix/gpumatrix/results"
)

// Pick narrows a run to the one cell that has an ID. An empty ID leaves it whole.
func Pick(run *results.Run, plan *results.Plan, id string) error {
	if id == "" {
		return nil
	}
	at := slices.IndexFunc(plan.Cells, func(cell matrix.Cell) bool { return cell.ID == id })
	if at < 0 {
		ids := make([]string, len(plan.Cells))
		for i, cell := range plan.Cells {
			ids[i] = cell.ID
		}
		nearest, _ := yamlfile.Nearest(id, ids)
		return badinput.Errorf("--cell: no cell has the ID %s; the nearest is %s", yamlfile.Quote(id), nearest)
	}
	run.Partial, plan.Cells = run.Partial || len(plan.Cells) > 1, plan.Cells[at:at+1]
	return nil
}
