package query

import (
	"strings"
	"testing"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results/table"
	"github.com/gpumatrix/gpumatrix/test/testbed"
)

func onDriver(text, driver string) matrix.Result {
	c := cell(text, passed, nil)
	c.Driver, c.Install.Command = driver, "install "+text
	return c
}

func askCells(t *testing.T, question string, cells ...matrix.Result) Answer {
	answer, err := Ask(table.New("t", cells, matrix.Decision{}), checkedAt, strings.Fields(question))
	testbed.Must(t, err)
	return answer
}

func TestNothingIsRecommendedForADriverThatCannotStartItsCUDA(t *testing.T) {
	forward, older := onDriver("pytorch 2.10 13.0 sm_89", "535.261.03"), onDriver("pytorch 2.5 12.1 sm_89", "580.65.06")
	for question, want := range map[string]string{
		"arch=RTX4090":                   forward.ID,
		"arch=RTX4090 driver=535.261.03": older.ID,
		"cuda=13 driver=550":             older.ID,
		"cuda=13 driver=<580":            older.ID,
		"cuda=13 driver=525":             older.ID,
		"cuda=13 driver=590":             forward.ID,
		"cuda=13 driver=>600":            forward.ID,
		"driver=470":                     "",
		"driver=525.10":                  "",
	} {
		got := ""
		if best := askCells(t, question, forward, older).Best(); best != nil {
			got = best.Cell.ID
		}
		if got != want {
			t.Errorf("%s recommends %q, not %q", question, got, want)
		}
	}

	pinned := onDriver("pytorch 2.10 13.0 sm_89", "535.261.03")
	pinned.Axes[matrix.AxisDriver] = "535"
	for _, answer := range []Answer{askCells(t, "driver=535", forward), askCells(t, "arch=sm_89", pinned)} {
		command, whyNone := Command(answer.Cells[0])
		if answer.Best() != nil || GroupOf(answer.Cells[0]) != Unverified || command != "" {
			t.Errorf("the answer is %+v", answer)
		}
		testbed.Contains(t, whyNone, "driver 535.261.03 cannot start")
	}
}

func TestAFailureThatNeededNoDriverHoldsForAny(t *testing.T) {
	if cells := ask(t, "arch=sm_120 driver=580").Cells; len(cells) != 1 || GroupOf(cells[0]) != RuledOut {
		t.Errorf("the answer is %+v", cells)
	}
}

func TestAQuestionOnTheDriverCountsTheCellsThatRanWithNone(t *testing.T) {
	notRun := matrix.Outcome{Verdict: matrix.Unverified}
	cells := []matrix.Result{
		cell("pytorch 2.10 13.0 sm_120", notRun, nil), cell("pytorch 2.10 13.0 sm_89", notRun, nil),
		cell("pytorch 2.1 11.8 sm_120", matrix.Outcome{Verdict: matrix.Unavailable}, nil), onDriver("pytorch 2.9 12.8 sm_120", "580.65.06"),
	}
	for question, want := range map[string]int{"arch=sm_120 driver=535": 1, "driver=580": 2, "arch=sm_120": 0} {
		if got := askCells(t, question, cells...).WithoutDriver; got != want {
			t.Errorf("%s leaves out %d, want %d", question, got, want)
		}
	}
}

func TestTheOldestDriverIsThatOfTheCUDAOrOfTheGPU(t *testing.T) {
	for text, want := range map[string]string{
		"pytorch 2.9 12.8 sm_120":  "No driver older than 570 supports sm_120.",
		"pytorch 2.9 12.8 sm_80":   "No driver older than 525.60.13 starts this CUDA.",
		"pytorch 2.10 13.0 sm_120": "No driver older than 580 starts this CUDA.",
	} {
		if got := DriverFloor(onDriver(text, "580.65.06")); got != want {
			t.Errorf("%s: %s", text, got)
		}
	}
}
