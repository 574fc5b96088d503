package web

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results/query"
	"github.com/gpumatrix/gpumatrix/results/report/wording"
)

// evidenceData is what only an open cell shows.
type evidenceData struct {
	Facts   [][2]string `json:"facts,omitempty"`
	Change  string      `json:"change,omitempty"`
	History []string    `json:"history,omitempty"`
}

// versionLines has a line for each axis: its title, and what was asked for, resolved, built with and loaded.
func versionLines(cell matrix.Result) [][5]string {
	axes := versionAxes(cell)
	lines := make([][5]string, 0, len(axes))
	for _, axis := range axes {
		title := matrix.AxisTitle(axis)
		if axis == matrix.AxisVersion {
			title = cmp.Or(cell.Axes[matrix.AxisFramework], title)
		}
		if line := [5]string{title, cell.Axes[axis], cell.Resolved[axis], cell.Built[axis], cell.Loaded[axis]}; line != [5]string{title} {
			lines = append(lines, line)
		}
	}
	return lines
}

// versionAxes are the stack's, and then those of the user's own axes whose version was found.
func versionAxes(cell matrix.Result) []string {
	axes := query.VersionAxes()
	ofStack := len(axes)
	for axis := range cell.Axes {
		if !slices.Contains(axes, axis) && cell.Installed(axis) != "" {
			axes = append(axes, axis)
		}
	}
	slices.SortFunc(axes[ofStack:], matrix.CompareAxes)
	return axes
}

var proofWords = map[string]string{
	matrix.ProofProbe:   "gpumatrix's test computation",
	matrix.ProofCommand: "the project's command; no framework was checked",
	matrix.ProofBoth:    "gpumatrix's test computation and the project's command",
}

func testCounts(tests *matrix.TestCounts) string {
	if tests == nil {
		return ""
	}
	return fmt.Sprintf("%d passed, %d failed, %d skipped", tests.Passed, tests.Failed, tests.Skipped)
}

func evidence(cell matrix.Result) (e evidenceData) {
	e.Facts = slices.DeleteFunc([][2]string{
		{"Shown by", proofWords[cell.Proof]}, {"Stage", string(cell.Stage)}, {"Cause", string(cell.Cause)},
		{"Tests", testCounts(cell.Tests)}, {"Evidence", cell.Evidence}, {"Commit", cell.Commit}, {"Lock", cell.Lock},
	}, func(fact [2]string) bool { return fact[1] == "" })
	heading := "Failed tests"
	for _, name := range wording.Failures(cell, matrix.MaxTestNames) {
		e.Facts, heading = append(e.Facts, [2]string{heading, name}), ""
	}
	e.Facts = append(e.Facts, buildFacts(cell)...)
	e.Change = wording.History(cell)
	for _, period := range slices.Backward(cell.History) {
		line := fmt.Sprintf("From %s: %s", wording.Day(period.Since), period.Verdict)
		if period.Cause != "" {
			line += fmt.Sprintf(" (%s)", period.Cause)
		}
		e.History = append(e.History, line)
	}
	return e
}
