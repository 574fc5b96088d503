package web

import (
	"maps"
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/internal/parallel"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results/report/wording"
	"github.com/gpumatrix/gpumatrix/results/table"
)

type columnData struct {
	Name     string `json:"name"`
	Arch     string `json:"arch"`
	Products string `json:"products"`
}

func columnsOf(cells []*matrix.Result) []columnData {
	byName := map[string]columnData{}
	for _, cell := range cells {
		name := wording.Hardware(*cell)
		// An older result may lack the name that the matrix file has now.
		if _, known := byName[name]; !known || cell.ArchName != "" {
			byName[name] = columnData{name, cell.Axes[matrix.AxisArch], wording.Cards(*cell)}
		}
	}
	columns := []columnData{}
	for _, name := range slices.SortedFunc(maps.Keys(byName), matrix.CompareIDs) {
		columns = append(columns, byName[name])
	}
	return columns
}

// rowData is the label of a row of the grid. No two rows have the same one.
type rowData struct {
	// Name is the first part of the title, and Rest the others.
	Name string `json:"name"`
	Rest string `json:"rest,omitempty"`
	// AskedAs is set if the matrix asks for "latest", or for the same versions in another way too.
	AskedAs string `json:"askedAs,omitempty"`
	// Locks is set if the row's cells had the versions of its title from several locks.
	Locks int `json:"locks,omitempty"`
}

// rowsOf returns the rows of the grid, with the newest versions first, and each cell's row by its ID.
func rowsOf(cells []matrix.Result, newest []*matrix.Result) (rows []rowData, numbers map[string]int) {
	type locked struct {
		title string
		axes  matrix.Axes
		cells []matrix.Result
	}
	lockedRows, numbers := table.Rows(cells), make(map[string]int, len(cells))
	for number, row := range lockedRows {
		for i := range row {
			numbers[row[i].ID] = number
		}
	}
	// A row takes its place and its title from the newest of its cells.
	placed := make([]bool, len(lockedRows))
	var firsts []*matrix.Result
	for _, cell := range newest {
		if number := numbers[cell.ID]; !placed[number] {
			placed[number], firsts = true, append(firsts, cell)
		}
	}
	all := parallel.Map(firsts, func(first *matrix.Result) locked {
		return locked{wording.Title(*first), table.SoftwareAxes(*first), lockedRows[numbers[first.ID]]}
	})
	asked := map[string][]matrix.Axes{} // By title.
	for _, l := range all {
		asked[l.title] = append(asked[l.title], l.axes)
	}
	keys, byRow := table.GroupBy(all, func(l locked) string { return l.axes.ID() + " " + l.title })
	for number, key := range keys {
		first, locks := byRow[key][0], map[string]bool{}
		for _, l := range byRow[key] {
			for _, cell := range l.cells {
				numbers[cell.ID], locks[cell.Lock] = number, true
			}
		}
		row := rowData{AskedAs: askedAs(first.axes, asked[first.title])}
		row.Name, row.Rest, _ = strings.Cut(first.title, ", ")
		if delete(locks, ""); len(locks) > 1 {
			row.Locks = len(locks)
		}
		rows = append(rows, row)
	}
	return rows, numbers
}

// askedAs tells a row apart from the others that came to the same versions.
func askedAs(own matrix.Axes, all []matrix.Axes) string {
	every := matrix.Axes{}
	for _, axes := range all {
		maps.Copy(every, axes)
	}
	var parts []string
	for _, axis := range every.Names() {
		differs := slices.ContainsFunc(all, func(other matrix.Axes) bool { return other[axis] != own[axis] })
		switch {
		case own[axis] == "" && differs:
			parts = append(parts, "any "+matrix.AxisTitle(axis))
		case own[axis] == matrix.Latest || differs:
			parts = append(parts, matrix.AxisTitle(axis)+" "+own[axis])
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return "asked for as " + strings.Join(parts, ", ")
}
