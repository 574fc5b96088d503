package report

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
	"github.com/gpumatrix/gpumatrix/results/table"
	"github.com/gpumatrix/gpumatrix/test/testbed"
)

const compileError = "axpy.cu(3): error: expected a <b>declaration</b>"

// builtCell is a cell that no GPU ran, whose build made a wheel with some code. With no code, the build failed.
func builtCell(toolkit, arch string, code cuda.Code) matrix.Result {
	axes := matrix.Axes{"cuda": toolkit, "arch": arch}
	c := matrix.Result{Cell: matrix.Cell{ID: axes.ID(), Axes: axes}, CheckedAt: checkedAt, Run: 1}
	c.Build = &matrix.CellBuild{ID: "cuda-" + toolkit, Toolkit: toolkit, Archs: []string{arch}, StackPrediction: "native"}
	if code.Empty() {
		c.Outcome = matrix.StageBuild.Failed(matrix.CauseUnknown, compileError)
		return c
	}
	outputs := matrix.Inspection{Parts: []matrix.Part{{Role: matrix.RoleRequired, Name: "dist/axpy.whl", Code: code}}}
	c.Outcome = outputs.Predict(arch)
	c.Build.Succeeded, c.Build.Outputs = true, []matrix.File{{Path: "dist/axpy.whl", Size: 1_200_000}}
	c.Build.Prediction, c.Build.Gaps = code.Fit(arch).String(), outputs.Gaps(arch)
	if !cuda.Compiles(toolkit, arch) {
		c.Outcome = matrix.Unavailable.Because(matrix.CauseArchUnsupported, "CUDA %s no longer compiles for %s", toolkit, arch)
	}
	return c
}

func builtTable(codeByToolkit map[string]cuda.Code, archs ...string) table.Table {
	var cells []matrix.Result
	for toolkit, code := range codeByToolkit {
		for _, arch := range archs {
			cells = append(cells, builtCell(toolkit, arch, code))
		}
	}
	return tableOf(cells...)
}

func textOf(t table.Table) string {
	return string(Render(func(w io.Writer) error { return WriteText(w, t, false) }))
}

func TestEachBuildIsDescribedOnce(t *testing.T) {
	shown := builtTable(map[string]cuda.Code{
		"12.6": {SASS: []string{"sm_70", "sm_80"}, PTX: []string{"compute_80"}}, "12.9": {}, "13.0": {SASS: []string{"sm_80"}},
	}, "sm_70", "sm_80", "sm_86", "sm_90", "sm_120")
	testbed.Contains(t, textOf(shown), `
Builds
  The build for cuda-12.9 failed, so 5 cells could not be tested
    `+compileError+`
    `+"`gpumatrix logs --build cuda-12.9/sm_70`"+` prints its log.
  The build for cuda-13.0 made dist/axpy.whl (1.2 MB) with CUDA 13.0
    will not run on sm_90 (e.g. H100), sm_120 (e.g. RTX 5090)
      dist/axpy.whl holds SASS sm_80, and no PTX. Have build.run compile for`,
		"not built for sm_70 (e.g. V100)\n      CUDA 13.0 no longer compiles", "has code for sm_80, sm_86\n", "has only PTX for sm_90 (e.g. H100), sm_120",
		"Gate failed: 1 build failed; what was built has no code for sm_90, sm_120 (and 1 more).")
	for name, content := range map[string]string{"text": textOf(shown), "Markdown": string(markdownOf(shown))} {
		if strings.Count(content, "axpy.cu(3)") != 1 || strings.Count(content, "holds SASS sm_80") != 1 {
			t.Errorf("the %s repeats a build's reason:\n%s", name, content)
		}
	}
	for _, content := range [][]byte{markdownOf(shown), Files(shown, nil)[PageFile]} {
		testbed.Contains(t, string(content), "will not run on sm_90")
		if strings.Contains(string(content), "<b>") {
			t.Errorf("a compiler's text became markup:\n%s", content)
		}
	}
}

func TestAPublicTableSaysWhichGPUsLackCodeAndNamesNoFile(t *testing.T) {
	shown := builtTable(map[string]cuda.Code{"12.6": {SASS: []string{"sm_80"}}, "12.9": {}}, "sm_80", "sm_90")
	shown.Cells[0].Artifacts = []matrix.File{{Path: "axpy.log"}}
	public := Public(shown)
	testbed.Contains(t, textOf(public), "will not run on sm_90 (e.g. H100)\n      an output of the build holds SASS sm_80", "build.run failed")
	for name, content := range Files(public, nil) {
		if strings.Contains(string(content), "axpy") {
			t.Errorf("%s names a file:\n%s", name, content)
		}
	}
}

func TestNoOutputClaimsThatACellWhichCountsUnrunHasPassed(t *testing.T) {
	shown := builtTable(map[string]cuda.Code{"12.9": {SASS: []string{"sm_80"}}}, "sm_80", "sm_86")
	testbed.Contains(t, textOf(shown), "2 cells: 2 unverified", "Gate passed, with 2 cells built for the GPU but not run.")
	testbed.Contains(t, string(badge("x", shown)), `"blue"`, `"2 built but not run"`)
	testbed.Contains(t, string(Render(func(w io.Writer) error { return WriteJUnit(w, shown, nil) })), `tests="3" failures="0" errors="0" skipped="2"`)

	shown.Cells[0].Outcome = passed
	testbed.Contains(t, string(badge("x", shown)), `"blue"`, `"1 pass, 1 built but not run"`)
	shown.Cells[1].Baseline = matrix.Pass
	testbed.Contains(t, string(badge("x", shown)), `"yellow"`, `"1 pass, 1 unverified"`)
	testbed.Contains(t, textOf(tableOf(shown.Cells...)), "it has run on its GPU before", "Gate failed")
}

func TestBuildsThatWentWrongAreNeverAmongThoseLeftOut(t *testing.T) {
	codes := map[string]cuda.Code{"12.99": {}}
	for minor := range 30 {
		codes[fmt.Sprint("12.", minor)] = cuda.Code{SASS: []string{"sm_80"}}
	}
	testbed.Contains(t, textOf(builtTable(codes, "sm_80")), "Builds\n  The build for cuda-12.99 failed", "And 7 more, of which 0 failed")
}

func TestTheBuildsOfTwoRunsAreNotMerged(t *testing.T) {
	older, newer := builtCell("13.0", "sm_80", cuda.Code{SASS: []string{"sm_80"}}), builtCell("13.0", "sm_90", cuda.Code{SASS: []string{"sm_90"}})
	newer.Run = 2
	testbed.Contains(t, textOf(tableOf(older, newer)), "has code for sm_80, sm_90\n")
	newer.Build.Outputs[0].SHA256 = "another"
	for _, shown := range []table.Table{tableOf(older, newer), Public(tableOf(older, newer))} {
		testbed.Contains(t, textOf(shown), "has code for sm_80\n  The build for cuda-13.0 in run 2", "has code for sm_90\n")
	}
}

func TestADroppedCellSaysWhyAndItsNotesAreInOrder(t *testing.T) {
	shown := builtTable(map[string]cuda.Code{"12.9": {SASS: []string{"sm_70"}}, "13.0": {SASS: []string{"sm_80"}}}, "sm_70")
	for i := range shown.Cells {
		shown.Cells[i].Warnings = []string{"mind"}
	}
	testbed.Contains(t, textOf(shown), "unavailable (warning) [1] [2]", "[2] CUDA 13.0 no longer compiles for sm_70")
}

func TestAReadmeGetsNoHeadingAndNoAdviceForTheMaintainer(t *testing.T) {
	shown := builtTable(map[string]cuda.Code{"12.9": {SASS: []string{"sm_80"}, PTX: []string{"compute_80"}}}, "sm_75", "sm_120")
	testbed.Contains(t, textOf(shown), "compile for it, or put its cells under allow_failure", "1 cell unverified (only PTX for sm_120)")
	filled, err := FillReadme([]byte(StartMarker+EndMarker), Public(shown), "")
	testbed.Must(t, err)
	testbed.Contains(t, string(filled), "**Builds**", "will not run on", "has only PTX for")
	for _, unwanted := range []string{"## ", "CUDAARCHS", "its cells under"} {
		if strings.Contains(string(filled), unwanted) {
			t.Errorf("the README has %q:\n%s", unwanted, filled)
		}
	}
}
