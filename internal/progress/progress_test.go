package progress

import (
	"strings"
	"testing"

	"github.com/vbauerster/mpb/v8/decor"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/internal/testbed"
	"github.com/gpumatrix/gpumatrix/matrix"
)

func TestPlainLinesAndTheLivePartTellOfTheSameRun(t *testing.T) {
	var plain, live strings.Builder
	d := New(&plain, false, 3, false)
	d.Activity(bus.Activity{Task: "a", Doing: "solving jax"})
	d.Activity(bus.Activity{Task: "a"})
	d.Activity(bus.Activity{Task: "b", Doing: "downloading cupy 14.0, CUDA 13.2", Total: 2e9})
	d.Activity(bus.Activity{Task: "b", Doing: "downloading cupy 14.0, CUDA 13.2", Bytes: 5e8, Total: 2e9})
	d.Settled(matrix.Result{Cell: matrix.Cell{ID: "cpu"}, Outcome: matrix.StageTest.Failed(matrix.CauseUnknown, "\x1b[31mred")})

	if want := "downloading cupy 14.0, CUDA 13.2 (2.0 GB)\n[1/3] fail cpu: red\n"; plain.String() != want {
		t.Errorf("plain lines: %q", &plain)
	}
	testbed.Must(t, d.drawActivities(&live, decor.Statistics{AvailableWidth: 44}))
	if got := d.tally(decor.Statistics{}) + "\n" + live.String(); got != "1/3 cells: 1 fail\n  downloading cupy 14.0,…: 500 MB of 2.0 GB\n" {
		t.Errorf("live part: %q", got)
	}
}
