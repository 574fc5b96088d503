package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
	"github.com/gpumatrix/gpumatrix/matrix/version"
	"github.com/gpumatrix/gpumatrix/results/query"
	"github.com/gpumatrix/gpumatrix/results/recommend"
	"github.com/gpumatrix/gpumatrix/results/report/wording"
	"github.com/gpumatrix/gpumatrix/results/table"
)

// driversData tells which drivers a cell is for.
type driversData struct {
	// Floor is the oldest, and Dropped the first that no longer supports the GPU. Limits words both.
	Floor   string `json:"floor,omitempty"`
	Dropped string `json:"dropped,omitempty"`
	Limits  string `json:"limits,omitempty"`
	// Failures are the same stack's, with other drivers.
	Failures []driverFailure `json:"failures,omitempty"`
}

type driverFailure struct {
	Branch string `json:"branch"`
	Words  string `json:"words"`
}

// drivers also takes the cell's wording.Title.
func (d *tableData) drivers(cell matrix.Result, title string) driversData {
	if !cell.Axes.OnGPU() {
		return driversData{}
	}
	arch := cell.Axes[matrix.AxisArch]
	support := d.support(cell)
	var limits []string
	switch {
	case cell.Verdict == matrix.Pass && query.DriverTooOld(cell):
		limits = append(limits, query.DriverFloor(cell))
	case support.MinDriver != "":
		limits = append(limits, "It needs driver "+support.MinDriver+" or newer, for "+support.DriverFor+".")
	}
	if last := cuda.LastDriver(arch); last != "" {
		limits = append(limits, fmt.Sprintf("No driver after %s supports %s.", last, arch))
	}
	return driversData{support.MinDriver, cuda.DroppedBy(arch), strings.Join(limits, " "), d.failures.beside(cell, title)}
}

func (d *tableData) support(cell matrix.Result) recommend.Support {
	gpu := recommend.GPU{Arch: cell.Axes[matrix.AxisArch]}
	build := recommend.Build{Platform: cell.Axes[matrix.AxisPlatform], CUDA: version.Truncate(query.Value(cell, matrix.AxisCUDA), 2)}
	if cell.Contents != nil && !cell.Ran { // A run counts for more than what the files suggest.
		build.Parts = cell.Contents.Parts
		return build.Supports(gpu)
	}
	key := [3]string{build.Platform, build.CUDA, gpu.Arch}
	support, known := d.supports.Load(key)
	if !known {
		support, _ = d.supports.LoadOrStore(key, build.Supports(gpu))
	}
	return support.(recommend.Support)
}

// driverFailures holds the failures that came with a known driver, by the title of their stack.
type driverFailures map[string][]*matrix.Result

func newDriverFailures(cells []*matrix.Result) driverFailures {
	var failures []*matrix.Result
	for _, cell := range cells {
		if cell.Verdict == matrix.Fail && query.Value(*cell, matrix.AxisDriver) != "" {
			failures = append(failures, cell)
		}
	}
	_, byTitle := table.GroupBy(failures, func(cell *matrix.Result) string { return wording.Title(*cell) })
	return byTitle
}

// beside words the failures of a cell's stack on other drivers: those on its architecture, and those on any
// for which the driver was too old.
func (f driverFailures) beside(cell matrix.Result, title string) (failures []driverFailure) {
	if !cell.Axes.OnGPU() || !query.GroupOf(cell).Installable() {
		return nil
	}
	for _, other := range f[title] {
		driver, arch := query.Value(*other, matrix.AxisDriver), other.Axes[matrix.AxisArch]
		if driver == query.Value(cell, matrix.AxisDriver) || arch != cell.Axes[matrix.AxisArch] && other.Cause != matrix.CauseDriverTooOld {
			continue
		}
		_, cause := wording.FailureCause(*other)
		line := fmt.Sprintf("These versions failed with driver %s, on %s: %s.", driver, cmp.Or(other.GPU, arch), cause)
		if failure := (driverFailure{version.Truncate(driver, 1), line}); !slices.Contains(failures, failure) {
			failures = append(failures, failure)
		}
	}
	return failures
}
