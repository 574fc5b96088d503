package report

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results/table"
	"github.com/gpumatrix/gpumatrix/test/testbed"
)

func TestEachFormatSaysWhatAPassRestsOn(t *testing.T) {
	day := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	cells := make([]matrix.Result, 5)
	for i := range cells {
		axes := matrix.Axes{"n": string(rune('a' + i)), "arch": "sm_86"}
		cells[i] = matrix.Result{Cell: matrix.Cell{ID: axes.ID(), Axes: axes}, Outcome: matrix.Outcome{Verdict: matrix.Pass, Ran: true}}
	}
	cells[0].NewerError = &matrix.NewerError{Cause: matrix.CauseDiskFull, Detail: "the disk is full", CheckedAt: day}
	cells[1].NewerVerdict = &matrix.NewerVerdict{Verdict: matrix.Unverified, CheckedAt: day}
	cells[2].Reused, cells[2].Tests = true, &matrix.TestCounts{Passed: 5, Skipped: 3}
	cells[3].Verdict, cells[3].Cause, cells[3].Prediction = matrix.Unverified, matrix.CauseTestsSkipped, "native"
	cells[4].Verdict, cells[4].Cause, cells[4].Prediction = matrix.Unverified, matrix.CauseCPUFallback, "native"
	shown := table.New("t", cells, matrix.Decision{})

	markdown := string(markdownOf(shown))
	junit := render(t, func(w io.Writer) error { return WriteJUnit(w, shown, nil) })
	for _, text := range []string{markdown, junit, render(t, func(w io.Writer) error { return WriteText(w, shown, false) })} {
		testbed.Contains(t, text, "pass (newer error)", "the newest attempt, on 2027-01-02, ended in error: the disk is full",
			"pass (not rerun)", "pass (3 skipped, reused)", "unverified (tests skipped)", "unverified (used the CPU)")
	}
	if strings.Count(markdown, "✅") != 1 {
		t.Errorf("more than the plain pass is green:\n%s", markdown)
	}
	testbed.Contains(t, junit, `failures="1" errors="1" skipped="2"`)
}

func TestAWithdrawnBuildIsNotFoldedAway(t *testing.T) {
	shown := survey(t)
	shown.Cells[0].Outcome, shown.Cells[0].Baseline = matrix.Unavailable.Because(matrix.CauseNoBuild, "none"), matrix.Pass
	testbed.Contains(t, string(markdownOf(shown)), "it had a build before, and passed")
}

func TestAPreReleaseIsShownAsOne(t *testing.T) {
	cell := matrix.Result{Cell: matrix.Cell{Axes: matrix.Axes{"version": "2.9", "arch": "cpu"}}, Resolved: matrix.Versions{"version": "2.9.0"}}
	cell.Verdict, cell.Loaded = matrix.Pass, matrix.Versions{"version": "2.9.0a0+git1234567"}
	testbed.Contains(t, string(markdownOf(table.New("t", []matrix.Result{cell}, matrix.Decision{}))), "2.9.0a0")
}
