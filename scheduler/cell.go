package scheduler

import (
	"cmp"
	"unique"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results"
)

type cell struct {
	*results.PlannedCell
	// driver is the one that it must be tested on, or "".
	arch, driver string
	completed    bool
	// leftOut is whether a pairwise cover, or a run for new releases, has done without it.
	leftOut bool
	// build is nil unless the matrix has one.
	build *build
	// inputs are the stored files that its test is given.
	inputs []matrix.File
	// unfinished is its test, while that is queued, leased or cancelled.
	unfinished *task
}

func (r *run) newCell(planned *results.PlannedCell, axes matrix.Axes) *cell {
	return &cell{PlannedCell: planned, arch: shared(axes[matrix.AxisArch]), driver: shared(cmp.Or(r.Plan.Step.Driver, axes[matrix.AxisDriver]))}
}

// shared spares each cell a copy of its own.
func shared(value string) string { return unique.Make(value).Value() }

func (c *cell) onGPU() bool { return c.arch != matrix.CPU }
