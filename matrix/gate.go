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

// Decide judges the results of one run, less those that are allowed to fail.
func (g Gate) Decide(results []Result) Decision {
	counts := map[Verdict]int{}
	hasPass := map[string]bool{}
	regressed := 0
	for _, result := range results {
		if result.AllowFailure {
			continue
		}
		counts[result.Verdict]++
		if result.Baseline == Pass && result.Verdict != Pass && !result.Verdict.SaysNothing() {
			regressed++
		}
		for _, axis := range []string{AxisFramework, AxisArch} {
			if value := result.Axes[axis]; value != "" {
				hasPass[value] = hasPass[value] || result.Verdict == Pass
			}
		}
	}

	decision := Decision{OurFault: counts[Error] > 0}
	object := func(count int, what string) {
		if count > 0 {
			decision.Reasons = append(decision.Reasons, Count(count, "cell")+" "+what)
		}
	}
	object(counts[Error], "ended in error")
	object(counts[Cancelled], "cancelled")
	object(regressed, "passed before and not now")
	if g == Regressions {
		return decision
	}
	object(counts[Fail], "failed")
	object(counts[Unverified], "unverified")
	for _, value := range slices.SortedFunc(maps.Keys(hasPass), CompareIDs) {
		if !hasPass[value] {
			decision.Reasons = append(decision.Reasons, "no pass for "+value)
		}
	}
	return decision
}

// DecideProposal is Decide for a pull request, which may not add a cell that fails either.
func (g Gate) DecideProposal(results []Result) Decision {
	decision, added := g.Decide(results), 0
	for _, result := range results {
		if result.Verdict == Fail && !result.AllowFailure && result.Baseline != Fail && result.Baseline != Pass {
			added++
		}
	}
	if added > 0 && g == Regressions { // The strict gate has counted them.
		decision.Reasons = append(decision.Reasons, Count(added, "cell")+" failed that did not before")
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
