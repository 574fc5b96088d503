package report

import (
	"flag"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results/table"
	"github.com/gpumatrix/gpumatrix/test/testbed"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// survey is 513 cells with made-up verdicts, most of them unavailable.
func survey(t *testing.T) table.Table {
	m, err := matrix.Parse("survey.yaml", []byte(testbed.Read(t, "../../examples/survey.yaml")))
	testbed.Must(t, err)
	cells, err := m.Cells(nil)
	testbed.Must(t, err)
	passed := matrix.Outcome{Verdict: matrix.Pass, Ran: true, GPU: "Stand-in GPU", Driver: "580.1"}
	flaky, testsFail, probeFails := passed, matrix.StageTest.Failed(matrix.CauseUnknown, "test.run exited 1"), matrix.StageProbe.Failed(matrix.CauseWrongResult, "wrong")
	flaky.Flaky, testsFail.Ran, probeFails.Ran = true, true, true
	testsFail.Loaded = matrix.Versions{"version": "2.10.0"}
	noGPU := matrix.Unverified.Because(matrix.CauseNoHardware, "no worker has this GPU")
	other := matrix.Unavailable.Because(matrix.CauseCuDNNMismatch, "it would load cuDNN 9.10, not 8")
	built := map[string]map[string]matrix.Outcome{
		"cupy-14.0/cuda-13.2":            {"sm_70": matrix.StageImport.Failed(matrix.CauseUnknown, "ImportError"), "sm_86": probeFails, "sm_120": noGPU},
		"pytorch-1.6/cuda-10.2/cudnn-7":  {"sm_70": passed, "sm_86": matrix.Error.Because(matrix.CauseDiskFull, "the disk is full"), "sm_120": noGPU},
		"pytorch-2.10/cuda-12.9/cudnn-8": {"sm_70": other, "sm_86": other, "sm_120": other},
		"pytorch-2.10/cuda-12.9/cudnn-9": {"sm_70": flaky, "sm_86": testsFail, "sm_120": noGPU},
	}
	var results []matrix.Result
	for _, cell := range cells {
		arch := cell.Axes[matrix.AxisArch]
		result := matrix.Result{Cell: cell, Outcome: matrix.Unavailable.Because(matrix.CauseNoBuild, "none"), CheckedAt: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
		if outcome, ok := built[strings.TrimSuffix(cell.ID, "/"+arch)][arch]; ok {
			result.Outcome, result.Stale = outcome, outcome.Verdict == matrix.Pass && !outcome.Flaky
			result.Resolved = matrix.Versions{"version": cell.Axes["version"] + ".0", "cuda": cell.Axes["cuda"], "python": "3.11.9"}
		}
		results = append(results, result)
	}
	return table.New("survey", results, matrix.Regressions.Decide(matrix.ScoreOf(results), false))
}

func render(t *testing.T, write func(io.Writer) error) string {
	var out strings.Builder
	testbed.Must(t, write(&out))
	return out.String()
}

func TestAWideTableFitsAPage(t *testing.T) {
	shown := survey(t)
	for golden, got := range map[string]string{
		"testdata/survey.txt": render(t, func(w io.Writer) error { return WriteText(w, shown, false) }),
		"testdata/survey.md":  string(markdownOf(shown)),
	} {
		if *update {
			testbed.Write(t, golden, got)
		}
		if got != testbed.Read(t, golden) {
			t.Errorf("%s is now:\n%s", golden, got)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const hostile = "a|b <script> @name [x](https://example.org) `c` __d__ $e$ \x1b[2J\n# f"
	cell := matrix.Cell{Axes: matrix.Axes{"own": hostile, "arch": "sm_86"}}
	shown := table.New(hostile, []matrix.Result{{Cell: cell, Outcome: matrix.StageTest.Failed(matrix.CauseUnknown, hostile)}}, matrix.Decision{})

	const escaped = "a\\|b \\<script\\> @&#8203;name \\[x\\](https:&#8203;//example.org) \\`c\\` \\_\\_d\\_\\_ \\$e\\$  \\# f"
	if markdown := string(markdownOf(shown)); strings.Count(markdown, escaped) != 3 || !strings.Contains(markdown, "| sm_86 (e.g. RTX 3090) |") {
		t.Errorf("Markdown:\n%s", markdown)
	}
	if text := render(t, func(w io.Writer) error { return WriteText(w, shown, false) }); strings.Contains(text, "\x1b") || strings.Contains(text, "\n# f") {
		t.Errorf("text:\n%q", text)
	}
}

func TestManyKindsOfHardwareGoDownThePage(t *testing.T) {
	var cells []matrix.Result
	for _, arch := range []string{"sm_61", "sm_70", "sm_75", "sm_80", "sm_90", "sm_120"} {
		axes := matrix.Axes{"framework": "jax", "version": "1", "arch": arch}
		cells = append(cells, matrix.Result{Cell: matrix.Cell{ID: axes.ID(), Axes: axes}, Outcome: matrix.Outcome{Verdict: matrix.Unverified, Prediction: "native"}})
	}
	cells[0].Outcome = matrix.StageInspect.Failed(matrix.CauseArchUnsupported, "no code")
	cells[0].Advice, cells[5].Warnings = "Use another.", []string{"a gap"}
	testbed.Contains(t, render(t, func(w io.Writer) error { return WriteText(w, table.New("t", cells, matrix.Decision{}), false) }), `
framework  version  arch                        verdict
jax        1        sm_61                       fail: no code for this GPU [1]
jax        1        sm_70, sm_75, sm_80, sm_90  not run here; has code for this GPU
jax        1        sm_120                      not run here; has code for this GPU (warning) [2]

[1] inspect: no code (arch-unsupported). Use another.
[2] warning: a gap

GPUs: sm_61 (e.g. GTX 1080), sm_70 (e.g. V100), sm_75 (e.g. T4), sm_80 (e.g. A100), sm_90 (e.g. H100), sm_120 (e.g. RTX 5090).
`)
}

func markdownOf(t table.Table) []byte { return Render(Writers(t, nil)[MarkdownFile]) }
