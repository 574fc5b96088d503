package wording

import (
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/matrix"
)

// Term is a word that a table uses, explained for a reader who does not know gpumatrix.
type Term struct {
	Word    string `json:"word"`
	Meaning string `json:"meaning"`
}

// The terms that are also explained where they are used.
var (
	Lock = Term{"lock", "The exact list of packages that was installed. Results with the same lock had the same packages."}
	Gate = Term{"gate", "The gate is the rule by which the project's CI passes or fails as a whole. The strict gate wants each available combination " +
		"to pass, or to have been built with code for its GPU. The regressions gate fails on what has got worse. " +
		"A passed gate does not mean that yours works."}
)

var markTerms = []Term{
	{"flaky", "It failed, and then passed when it was tried again."},
	{"allowed to fail", "The project does not let this result fail its CI. That makes it no more likely to work."},
	{"stale", "The result is over seven days old, or an install now gives other packages."},
	{"reused", "Nothing had changed since it passed, so it was not run again. The date is that of the real test."},
	{"not rerun", "The newest run lacked this GPU, so an earlier result is shown."},
	{"skipped", "Some of the project's tests did not run."},
	{"declared", "Its files were not read. The result rests on what its makers' build scripts say."},
	{"warning", "Something may not work, although nothing rules it out. Open the result to read it."},
}

// Terms explains the marks that follow a verdict, and the other words of a table.
func Terms() []Term {
	return append(slices.Clone(markTerms),
		Term{"a blank cell", "The table has no result for those versions on that GPU, or your choices hide it."},
		Term{"sm_86", "An architecture, which is a generation of GPUs. A result holds for every card of its architecture."},
		Term{"PTX", "Portable GPU code, which the driver has to compile for your card first. That is slow, and may fail."},
		Lock, Gate)
}

// TermsOf explains the marks that a cell has.
func TermsOf(cell matrix.Result) (terms []Term) {
	marks := marksOf(cell)
	for _, term := range markTerms {
		// A mark may start with a count, as "3 skipped" does.
		if slices.ContainsFunc(marks, func(mark string) bool { return strings.HasSuffix(mark, term.Word) }) {
			terms = append(terms, term)
		}
	}
	return terms
}
