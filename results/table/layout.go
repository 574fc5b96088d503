package table

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gpumatrix/gpumatrix/matrix"
)

// foldAbove is how many rows a table may have before those with no build are folded into a list.
const foldAbove = 16

// layout is a table as people read it: a row for each environment, and a column for each kind of hardware.
type layout struct {
	header []string
	rows   [][]box
	// notes are the reasons that boxes refer to, from [1] on.
	notes []string
	// folded lists, for each framework version, the combinations that have no build.
	folded []string
	// remarks are about the table as a whole.
	remarks []string
}

// box is one place in the grid.
type box struct {
	text    string
	verdict matrix.Verdict
}

type row struct {
	axes  matrix.Axes
	cells []matrix.Result
}

func hardware(axes matrix.Axes) string {
	if driver := axes[matrix.AxisDriver]; driver != "" {
		return axes[matrix.AxisArch] + " driver " + driver
	}
	return axes[matrix.AxisArch]
}

// groupRows puts cells that differ in hardware alone in one row, unless their packages differ.
func groupRows(cells []matrix.Result) (rows []*row) {
	byKey := map[string]*row{}
	for _, cell := range cells {
		axes := maps.Clone(cell.Axes)
		delete(axes, matrix.AxisArch)
		delete(axes, matrix.AxisDriver)
		key := axes.ID() + " " + cell.Lock
		if byKey[key] == nil {
			byKey[key] = &row{axes: axes}
			rows = append(rows, byKey[key])
		}
		byKey[key].cells = append(byKey[key].cells, cell)
	}
	return rows
}

func (r *row) hasNoBuild() bool {
	return !slices.ContainsFunc(r.cells, func(cell matrix.Result) bool {
		return cell.Verdict != matrix.Unavailable || cell.Cause != matrix.CauseNoBuild
	})
}

// exactly gives the versions that the row's labels leave open.
func (r *row) exactly() string {
	known := matrix.Axes{}
	for _, cell := range r.cells {
		if cell.Verdict != matrix.Unavailable {
			maps.Copy(known, cell.Loaded)
			maps.Copy(known, cell.Resolved)
		}
	}
	var parts []string
	for _, axis := range known.Names() {
		switch value := known[axis]; {
		case value == r.axes[axis]:
		case axis == matrix.AxisVersion:
			parts = append(parts, value)
		default:
			parts = append(parts, matrix.AxisTitle(axis)+" "+value)
		}
	}
	return strings.Join(parts, ", ")
}

func (t Table) layout() layout {
	var l layout
	rows := groupRows(t.Cells)
	if len(rows) > foldAbove {
		l.folded = fold(slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return !r.hasNoBuild() }))
		rows = slices.DeleteFunc(rows, (*row).hasNoBuild)
	}

	axes, hardwareSet := matrix.Axes{}, map[string]bool{}
	for _, r := range rows {
		maps.Copy(axes, r.axes)
		for _, cell := range r.cells {
			hardwareSet[hardware(cell.Axes)] = true
		}
	}
	names, columns := axes.Names(), slices.SortedFunc(maps.Keys(hardwareSet), matrix.CompareIDs)
	for _, name := range names {
		l.header = append(l.header, matrix.AxisTitle(name))
	}
	l.header = append(l.header, columns...)
	if slices.ContainsFunc(rows, func(r *row) bool { return r.exactly() != "" }) {
		l.header = append(l.header, "exactly")
	}

	noteNumbers := map[string]int{}
	for _, r := range rows {
		boxes := make([]box, len(l.header))
		for i, name := range names {
			boxes[i].text = r.axes[name]
		}
		for _, cell := range r.cells {
			text := label(cell)
			if note := reason(cell); note != "" {
				if noteNumbers[note] == 0 {
					l.notes = append(l.notes, note)
					noteNumbers[note] = len(l.notes)
				}
				text += fmt.Sprintf(" [%d]", noteNumbers[note])
			}
			column, _ := slices.BinarySearchFunc(columns, hardware(cell.Axes), matrix.CompareIDs)
			boxes[len(names)+column] = box{text, cell.Verdict}
		}
		if exactly := r.exactly(); exactly != "" {
			boxes[len(boxes)-1].text = exactly
		}
		l.rows = append(l.rows, boxes)
	}
	l.remarks = remarks(t.Cells)
	return l
}

func label(cell matrix.Result) string {
	word := string(cell.Verdict)
	var marks []string
	switch {
	case cell.Stage == matrix.StageSetup:
		word = "setup fails"
	case cell.Stage == matrix.StageTest:
		word = "tests fail"
	case cell.Verdict == matrix.Fail && !cell.Ran:
		marks = append(marks, "not run")
	}
	if cell.Flaky {
		marks = append(marks, "flaky")
	}
	if cell.Stale {
		marks = append(marks, "stale")
	}
	if cell.AllowFailure && cell.Verdict != matrix.Pass && cell.Verdict != matrix.Unavailable {
		marks = append(marks, "allowed")
	}
	if len(marks) > 0 {
		word += " (" + strings.Join(marks, ", ") + ")"
	}
	return word
}

func reason(cell matrix.Result) string {
	switch {
	case cell.Stage == matrix.StageTest && cell.Axes[matrix.AxisFramework] != "":
		return "the stack works; tests fail at this commit: " + cell.Detail
	case cell.Verdict == matrix.Fail && !cell.Ran:
		return fmt.Sprintf("shown at %s, without this hardware: %s", cell.Stage, cell.Detail)
	case cell.Stage == matrix.StageImport || cell.Stage == matrix.StageProbe:
		return fmt.Sprintf("at %s: %s", cell.Stage, cell.Detail)
	}
	return cell.Detail
}

func remarks(cells []matrix.Result) (remarks []string) {
	gpus := map[string]bool{}
	var oldest, newest time.Time
	commandAlone := false
	for _, cell := range cells {
		if cell.Ran && cell.GPU != "" {
			gpus[fmt.Sprintf("%s ran on %s, driver %s.", cell.Axes[matrix.AxisArch], cell.GPU, cell.Driver)] = true
		}
		commandAlone = commandAlone || cell.Proof == matrix.ProofCommand
		if oldest.IsZero() || cell.CheckedAt.Before(oldest) {
			oldest = cell.CheckedAt
		}
		if cell.CheckedAt.After(newest) {
			newest = cell.CheckedAt
		}
	}
	remarks = slices.SortedFunc(maps.Keys(gpus), matrix.CompareIDs)
	if commandAlone {
		remarks = append(remarks, "With no framework to probe, a pass rests on the command alone.")
	}
	days := slices.Compact([]string{oldest.Format(time.DateOnly), newest.Format(time.DateOnly)})
	return append(remarks, "Checked "+strings.Join(days, " to ")+".")
}
