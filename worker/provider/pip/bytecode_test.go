package pip

import (
	"path/filepath"
	"testing"

	"github.com/gpumatrix/gpumatrix/test/testbed"
)

func TestAnEnvironmentForCommandsHasTheBytecodeOfCommonImports(t *testing.T) {
	pytest, broken := newWheel("pytest", "1"), newWheel("setuptools", "1")
	pytest.Files = map[string]string{"pytest/__init__.py": "import pytest.used", "pytest/used.py": "", "pytest/unused.py": ""}
	broken.Files["setuptools.py"] = "raise ImportError"
	r := newRig(t, pytest, broken, newWheel("pip", "1"))
	wanted := with("pytest", "setuptools", "pip")
	job := r.job(wanted)
	job.ForCommands, job.ForPip = true, true
	in, err := r.Open(t.Context(), job, r.lock(wanted), true)
	testbed.Must(t, err)
	defer in.Release()

	if compiled, _ := filepath.Glob(in.Sites[0] + "/pytest/__pycache__/*"); len(compiled) != 2 {
		t.Errorf("the bytecode is %q", compiled)
	}
	// Python says so only of bytecode that is up to date.
	testbed.Contains(t, testbed.Output(t, "", "sh", "-c", `"$0" -Bvc "import pytest" 2>&1`, in.Python), "matches "+in.Sites[0]+"/pytest/used.py")
}
