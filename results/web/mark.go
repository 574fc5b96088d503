package web

import (
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
	"github.com/gpumatrix/gpumatrix/results/query"
)

// mark is a verdict as every page shows it: {{template "mark" mark CELL}}.
type mark struct {
	// Group is the Key of the cell's group.
	Group string `json:"group"`
	Label string `json:"label"`
	// Faint is an unverified cell that is not known to have native code.
	Faint bool `json:"faint,omitempty"`
}

func markOf(cell matrix.Result) mark {
	label, _ := query.Words(cell)
	return mark{query.GroupOf(cell).Meaning().Key, label, cell.Verdict == matrix.Unverified && cell.Outlook != cuda.FitNative.String()}
}

type legendEntry struct {
	Mark    mark
	Promise string
}

// legend has the mark of a typical cell of each group.
func legend() (entries []legendEntry) {
	for _, cell := range []matrix.Result{
		{Outcome: matrix.Outcome{Verdict: matrix.Pass}},
		{Outcome: matrix.Outcome{Verdict: matrix.Pass}, Stale: true},
		{Outcome: matrix.Outcome{Verdict: matrix.Pass, Proof: matrix.ProofCommand}},
		{Outcome: matrix.Outcome{Verdict: matrix.Fail, Ran: true}},
		{Outcome: matrix.Outcome{Verdict: matrix.Fail}},
		{Outcome: matrix.Outcome{Verdict: matrix.Fail, Stage: matrix.StageTest}},
		{Outcome: matrix.Outcome{Verdict: matrix.Unverified, Outlook: cuda.FitNative.String()}},
		{Outcome: matrix.Outcome{Verdict: matrix.Unavailable}},
		{Outcome: matrix.Outcome{Verdict: matrix.Error}},
	} {
		entries = append(entries, legendEntry{markOf(cell), query.GroupOf(cell).Meaning().Promise})
	}
	return entries
}
