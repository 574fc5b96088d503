// Package table holds the rules by which results become a compatibility table, and
// writes that table for terminals, as Markdown and as JSON. It is pure, and users'
// text stays text in every format.
package table

import (
	"time"

	"github.com/gpumatrix/gpumatrix/matrix"
)

// Keeps reports whether a cell's standing verdict stays when a later run's result comes.
func Keeps(standing, next matrix.Result) bool {
	switch {
	case standing.Verdict.SaysNothing():
		return standing.Verdict == matrix.Error && next.Verdict == matrix.Cancelled
	case next.Verdict.SaysNothing():
		return true
	case next.Verdict == matrix.Unavailable:
		return false
	}
	// A night without the GPU does not undo what the GPU showed.
	return standing.Ran && !next.Ran
}

// Outdates reports whether a result that was not taken shows that the standing one is of other packages.
func Outdates(standing, next matrix.Result) bool {
	if next.Lock == "" || standing.Lock == "" {
		return standing.Stale
	}
	return next.Lock != standing.Lock
}

// TooOld reports whether a standing verdict is stale by its age.
func TooOld(standing matrix.Result, now time.Time) bool {
	return standing.Ran && now.Sub(standing.CheckedAt) > matrix.FreshFor
}
