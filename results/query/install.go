package query

import (
	"slices"
	"strings"
	"unicode"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results/table"
)

// AxisValue is what a cell has on one axis.
type AxisValue struct{ Axis, Value string }

// Software is the Value of each of a cell's axes but the hardware's, and of each version that it leaves open, in the order of matrix.CompareAxes.
func Software(cell matrix.Result) []AxisValue {
	values, versions := make([]AxisValue, 0, len(cell.Axes)+2), VersionAxes()
	for _, axis := range versions {
		if value := Value(cell, axis); value != "" {
			values = append(values, AxisValue{axis, value})
		}
	}
	for axis, value := range cell.Axes {
		if value != "" && !table.IsHardware(axis) && !slices.Contains(versions, axis) {
			values = append(values, AxisValue{axis, value})
		}
	}
	slices.SortFunc(values, func(a, b AxisValue) int { return matrix.CompareAxes(a.Axis, b.Axis) })
	return values
}

// Command returns the command that installs a cell, or else why there is none to give.
func Command(cell matrix.Result) (command, whyNone string) {
	command = strings.TrimSpace(cell.Install.Command)
	switch {
	case command == "" && cell.Verdict != matrix.Pass && DriverTooOld(cell):
		return "", "There is no command, since driver " + Value(cell, matrix.AxisDriver) + " cannot start this CUDA."
	case command == "":
		return "", "This table has no command for it."
	case strings.ContainsFunc(command, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }):
		return "", "Its command is not shown, since it holds characters that cannot be seen."
	}
	return command, ""
}
