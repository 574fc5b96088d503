package table

import (
	"maps"

	"github.com/gpumatrix/gpumatrix/internal/parallel"
	"github.com/gpumatrix/gpumatrix/matrix"
)

// IsHardware reports whether an axis is one of the hardware's.
func IsHardware(axis string) bool { return axis == matrix.AxisArch || axis == matrix.AxisDriver }

// SoftwareAxes returns a cell's axes without those of the hardware.
func SoftwareAxes(cell matrix.Result) matrix.Axes {
	axes := maps.Clone(cell.Axes)
	delete(axes, matrix.AxisArch)
	delete(axes, matrix.AxisDriver)
	return axes
}

// Rows groups the cells that differ in hardware alone and have the same packages, in the order in which they first come.
// A row may share its memory with cells.
func Rows(cells []matrix.Result) (rows [][]matrix.Result) {
	// A row's cells are mostly neighbours, which need neither a key nor a copy of their own.
	keys := make([]string, len(cells))
	_ = parallel.Split(len(cells), func(start, end int) error { // It has no error to return.
		for i := start; i < end; i++ {
			if i == 0 || !sameRow(&cells[i-1], &cells[i]) {
				keys[i] = SoftwareAxes(cells[i]).ID() + " " + cells[i].Lock
			}
		}
		return nil
	})
	places := map[string]int{}
	for start, end := 0, 0; start < len(cells); start = end {
		for end++; end < len(cells) && keys[end] == ""; {
			end++
		}
		key := keys[start]
		if place, known := places[key]; known {
			rows[place] = append(rows[place], cells[start:end]...)
		} else {
			places[key], rows = len(rows), append(rows, cells[start:end:end])
		}
	}
	return rows
}

// sameRow may be false for two cells of one row, if only one of them names a driver.
func sameRow(a, b *matrix.Result) bool {
	if a.Lock != b.Lock || len(a.Axes) != len(b.Axes) {
		return false
	}
	for name, value := range a.Axes {
		if other, has := b.Axes[name]; !has || other != value && !IsHardware(name) {
			return false
		}
	}
	return true
}

// GroupBy groups items by a key, and returns the keys in the order in which they first come.
func GroupBy[T any](items []T, keyOf func(T) string) (keys []string, groups map[string][]T) {
	groups = map[string][]T{}
	for _, item := range items {
		key := keyOf(item)
		if groups[key] == nil {
			keys = append(keys, key)
		}
		groups[key] = append(groups[key], item)
	}
	return keys, groups
}
