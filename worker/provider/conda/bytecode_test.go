package conda

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/gpumatrix/gpumatrix/test/testbed"
)

func TestAnEnvironmentHasTheBytecodeThatItsCommandsAreLikelyToUse(t *testing.T) {
	python := testbed.Package{Name: "python", Version: "3.12.1", Files: map[string]string{
		// The machine's Python stands for that of the package.
		"bin/python":              "#!/bin/sh\nshift\nscript=$1\nshift\nexec python3 -IBc \"import sys; sys.path.insert(0, '$CONDA_PREFIX/site')\n$script\" \"$@\"\n",
		"site/pytest/__init__.py": "",
		"site/pytest/unused.py":   "",
		"site/pip/__init__.py":    "",
	}}
	for forPip, want := range map[bool][]string{false: {"pytest"}, true: {"pip", "pytest"}} {
		r := newRig(t, python, testbed.Package{Name: "pip", Version: "1"})
		lock, err := r.resolve(with("python"))
		testbed.Must(t, err)
		job := r.job(with("python"))
		job.ForCommands, job.ForPip = true, forPip
		in, err := r.Open(t.Context(), job, lock, false)
		testbed.Must(t, err)
		in.Release()

		compiled, _ := filepath.Glob(in.Prefix + "/site/*/__pycache__/*")
		var got []string
		for _, path := range compiled {
			got = append(got, filepath.Base(filepath.Dir(filepath.Dir(path))))
		}
		if !slices.Equal(got, want) {
			t.Errorf("for pip %v, the bytecode is %q", forPip, compiled)
		}
	}
}
