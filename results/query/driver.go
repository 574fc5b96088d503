package query

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
	"github.com/gpumatrix/gpumatrix/matrix/version"
)

// DriverTooOld reports whether the driver that a cell ran with, or asks for, cannot start its CUDA.
func DriverTooOld(cell matrix.Result) bool {
	driver := Value(cell, matrix.AxisDriver)
	return driver != "" && cell.Axes.OnGPU() && !matrix.DriverStarts(cell.Axes[matrix.AxisPlatform], driver, Value(cell, matrix.AxisCUDA))
}

// ForDriverAxis returns the cells such that none is a pass, or has an install command, for a driver axis
// that cannot start its CUDA. It leaves those that it is given as they are, and may return them.
func ForDriverAxis(cells []matrix.Result) []matrix.Result {
	return replaced(cells, func(cell matrix.Result) bool { return cell.Axes[matrix.AxisDriver] != "" && DriverTooOld(cell) }, forOwnDriver)
}

// forAskedDriver returns the cells as they are for the driver that a question names, and those of
// them whose CUDA that driver can start.
func forAskedDriver(cells []matrix.Result, driver term) (all, started []matrix.Result) {
	starts := map[[2]string]bool{} // By platform and toolkit, of which a large table has few.
	for _, cell := range cells {
		if driver.metBy(cell) {
			cell = forOwnDriver(cell)
		}
		all = append(all, cell)
		key := [2]string{cell.Axes[matrix.AxisPlatform], Value(cell, matrix.AxisCUDA)}
		if _, known := starts[key]; !known {
			starts[key] = driver.starts(key[0], key[1])
		}
		if starts[key] || !cell.Axes.OnGPU() {
			started = append(started, cell)
		}
	}
	return all, started
}

// forOwnDriver is the cell for a reader who has its driver. A pass under one that is too old came
// through a forward-compatibility package, which the reader's GPU may not support.
func forOwnDriver(cell matrix.Result) matrix.Result {
	if !DriverTooOld(cell) {
		return cell
	}
	cell.Install = matrix.Install{}
	if cell.Verdict == matrix.Pass {
		cell.Verdict, cell.Cause, cell.Proof = matrix.Unverified, matrix.CauseDriverTooOld, ""
		cell.Detail = "it passed only through forward compatibility, which most GPUs do not have"
	}
	return cell
}

// starts reports whether some driver that meets a term on the driver can start a toolkit.
func (t term) starts(platform, toolkit string) bool {
	floor := matrix.DriverFloor(platform, toolkit)
	if floor == "" {
		return true
	}
	// A range that reaches above the floor holds the floor, one of its own ends, or the series after an end.
	candidates := []string{floor}
	for _, parts := range release.FindAllStringSubmatch(strings.Join(t.asked, " "), -1) {
		series, _ := strconv.Atoi(parts[1]) // It has at most nine digits.
		candidates = append(candidates, parts[0], strconv.Itoa(series+1))
	}
	return slices.ContainsFunc(candidates, func(driver string) bool {
		return t.selector.Matches(driver) && matrix.DriverStarts(platform, driver, toolkit)
	})
}

// DriverFloor says which drivers are too old for a cell's CUDA or its GPU, or is "". PTX may need a newer one still.
func DriverFloor(cell matrix.Result) string {
	floor := matrix.DriverFloor(cell.Axes[matrix.AxisPlatform], Value(cell, matrix.AxisCUDA))
	if floor == "" {
		return ""
	}
	if cell.Verdict == matrix.Pass && DriverTooOld(cell) {
		return "This holds for driver " + floor + " and newer. It ran on an older one only through forward compatibility."
	}
	arch := cell.Axes[matrix.AxisArch]
	if first := cuda.FirstDriver(arch); version.Compare(first, floor) > 0 && cuda.DriverAtLeast(cell.Driver, first) {
		return "No driver older than " + first + " supports " + arch + "."
	}
	return "No driver older than " + floor + " starts this CUDA."
}
