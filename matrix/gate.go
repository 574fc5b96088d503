package matrix

import (
	"fmt"
	"maps"
	"slices"
)

// Gate is the rule by which a run as a whole passes.
type Gate string

// The gates.
const (
	Strict      Gate = "strict"
	Regressions Gate = "regressions"
)

// Decision is what a gate made of a run.
type Decision struct {
	// Reasons is empty if the gate passed.
	Reasons []string `json:"reasons,omitempty"`
	// OurFault is whether a cell that the gate minds is an error.
	OurFault bool `json:"our_fault,omitempty"`
}

// Passed reports whether the gate found nothing to fail on.
func (d Decision) Passed() bool { return len(d.Reasons) == 0 }

// Score is all that a gate needs of a run's results. Its zero value is that of none.
type Score struct {
	// Counts has every cell, and minded those that are not allowed to fail.
	Counts, minded map[Verdict]int
	// hasPass is by framework and by architecture.
	hasPass             map[string]bool
	regressed, newFails int
}

// ScoreOf adds up results.
func ScoreOf(results []Result) (score Score) {
	for _, result := range results {
		score.Add(result)
	}
	return score
}

// Add counts one result.
func (s *Score) Add(result Result) {
	if s.Counts == nil {
		s.Counts, s.minded, s.hasPass = map[Verdict]int{}, map[Verdict]int{}, map[string]bool{}
	}
	if s.Counts[result.Verdict]++; result.AllowFailure {
		return
	}
	s.minded[result.Verdict]++
	switch {
	case result.Regressed():
		s.regressed++
	case result.Baseline != Fail && result.Verdict == Fail:
		s.newFails++
	}
	for _, axis := range []string{AxisFramework, AxisArch} {
		if value := result.Axes[axis]; value != "" {
			s.hasPass[value] = s.hasPass[value] || result.Verdict == Pass
		}
	}
}

// Decide judges one run. One of a change that is only proposed may not add a cell that fails, under either gate.
func (g Gate) Decide(score Score, proposed bool) Decision {
	decision := Decision{OurFault: score.minded[Error] > 0}
	object := func(count int, what string) {
		if count > 0 {
			decision.Reasons = append(decision.Reasons, Count(count, "cell")+" "+what)
		}
	}
	object(score.minded[Error], "ended in error")
	object(score.minded[Cancelled], "cancelled")
	object(score.regressed, "passed before and not now")
	if g == Regressions {
		if proposed {
			object(score.newFails, "failed that did not before")
		}
		return decision
	}
	object(score.minded[Fail], "failed")
	object(score.minded[Unverified], "unverified")
	for _, value := range slices.SortedFunc(maps.Keys(score.hasPass), CompareIDs) {
		if !score.hasPass[value] {
			decision.Reasons = append(decision.Reasons, "no pass for "+value)
		}
	}
	return decision
}

// Count writes "1 cell" or "2 cells".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
