package scheduler

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/test/testbed"
)

// largeCells is more than two batches hold.
const largeCells = 50 * (maxCompleted/25 + 1)

func largeMatrix(arch string) string {
	upTo := func(count int) string {
		var values []string
		for i := range count {
			values = append(values, fmt.Sprint(i))
		}
		return strings.Join(values, ", ")
	}
	return fmt.Sprintf("arch: %s\ntest: {run: x}\naxes: {a: [%s], b: [%s]}", arch, upTo(50), upTo(largeCells/50))
}

func assertEachCellOnce(t *testing.T, completed []matrix.Result, verdict matrix.Verdict, detail string) {
	t.Helper()
	ids := map[string]bool{}
	for _, result := range completed {
		ids[result.ID] = true
		if result.Verdict != verdict || !strings.Contains(result.Detail, detail) {
			t.Fatalf("%s is %s: %s", result.ID, result.Verdict, result.Detail)
		}
	}
	if len(ids) != largeCells || len(completed) != largeCells {
		t.Errorf("got %d results for %d cells, want %d", len(completed), len(ids), largeCells)
	}
}

func TestCancellingALargeRunGoesOnAfterARestart(t *testing.T) {
	r := newRig(t, Config{})
	r.join("w")
	r.submitMatrix(largeMatrix("cpu"))
	resolve := r.acceptLease("w", "cpu")
	r.sendReport("w", resolve, successOf(resolve))
	r.acceptLease("w", "cpu")
	r.cancel(1, "as asked")
	r.cancel(1, "once more")
	if first := r.results(); len(first) != maxCompleted {
		t.Fatalf("the first commit has %d results", len(first))
	}
	if task := r.acceptLease("w", "other"); task != nil {
		t.Errorf("a cancelled run gave the task %v", task.Lease)
	}
	r.restart()
	r.commit()
	assertEachCellOnce(t, r.results(), matrix.Cancelled, "as asked")
	if run, err := r.store.Run(1); !run.Ended() || !run.Cancelled {
		t.Errorf("got %+v, %v", run, err)
	}
}

func TestCancelReturnsOnceALargeRunHasEnded(t *testing.T) {
	s := startService(t, Config{WorkerWait: leaseTime})
	id, err := s.Submit(planOf(t, largeMatrix("cpu")))
	testbed.Must(t, err)
	testbed.Must(t, s.Cancel(id, "as asked"))
	completed, err := s.store.Results(id, 0, math.MaxInt)
	testbed.Must(t, err)
	assertEachCellOnce(t, completed, matrix.Cancelled, "as asked")
}

func TestManyCellsWithoutAWorkerEndOverSeveralCommits(t *testing.T) {
	r := newRig(t, Config{})
	r.join("w")
	r.submitMatrix(largeMatrix("sm_90"))
	r.drainSlot("cpu")
	if got := []int{len(r.results()), len(r.results())}; !slices.Equal(got, []int{maxCompleted, 2 * maxCompleted}) {
		t.Errorf("the commits brought the results to %v", got)
	}
	assertEachCellOnce(t, r.results(), matrix.Unverified, "no worker has")
}
