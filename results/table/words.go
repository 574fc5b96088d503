package table

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
)

// Label is a cell's verdict with its marks.
func Label(cell matrix.Result) string {
	word := string(cell.Verdict)
	var marks []string
	switch {
	case cell.Stage == matrix.StageSetup:
		word = "setup fails"
	case cell.Stage == matrix.StageTest:
		word = "tests fail"
	case cell.Verdict == matrix.Fail && !cell.Ran:
		marks = append(marks, "not run")
	case cell.Verdict == matrix.Unverified && cell.Outlook != "" && cell.Outlook != cuda.FitUnknown.String():
		marks = append(marks, cell.Outlook)
	}
	if len(cell.Warnings) > 0 {
		marks = append(marks, "warning")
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
	text := cell.Detail
	if cell.Advice != "" {
		text = fmt.Sprintf("%s (%s). %s", strings.TrimSuffix(text, "."), cell.Cause, cell.Advice)
	}
	switch {
	case cell.Stage == matrix.StageTest && cell.Axes[matrix.AxisFramework] != "":
		return "the stack works; tests fail at this commit: " + text
	case cell.Verdict == matrix.Fail && !cell.Stage.OfProject():
		return fmt.Sprintf("%s: %s", cell.Stage, text)
	}
	return text
}

// Notes are a cell's reason and its warnings.
func Notes(cell matrix.Result) (notes []string) {
	if text := reason(cell); text != "" {
		notes = append(notes, text)
	}
	for _, warning := range cell.Warnings {
		notes = append(notes, "warning: "+warning)
	}
	return notes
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
	if len(cells) == 0 {
		return remarks
	}
	days := slices.Compact([]string{oldest.Format(time.DateOnly), newest.Format(time.DateOnly)})
	return append(remarks, "Checked "+strings.Join(days, " to ")+".")
}
