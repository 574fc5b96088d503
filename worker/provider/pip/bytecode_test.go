package pip

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpumatrix/gpumatrix/test/testbed"
)

func TestNamedPackagesGetTheBytecodeOfWhatTheyImportAndAreNotRun(t *testing.T) {
	ran := t.TempDir() + "/ran"
	kit := newWheel("some-kit", "1")
	kit.Files = map[string]string{
		"kit/__init__.py": "open('" + ran + "', 'w')\nfrom . import near\ntry:\n  from kit.sub.deep import name\nexcept ImportError:\n  import absent\n" +
			"if TYPE_CHECKING:\n  from . import typed\ndef later():\n  from . import lazy\n",
		"kit/near.py": "import kit.broken", "kit/broken.py": "(", "kit/typed.py": "", "kit/lazy.py": "",
		"kit/sub/__init__.py": "", "kit/sub/deep.py": "from ..far import *", "kit/far.py": "",
		"some_kit-1.dist-info/RECORD": "kit/__init__.py,,\n",
	}
	r := newRig(t, kit, newWheel("pip", "1"))
	wanted := with("some-kit>=1")
	job := r.job(wanted)
	job.ForCommands = true
	in, err := r.Open(t.Context(), job, r.lock(wanted), false)
	testbed.Must(t, err)
	defer in.Release()

	got := testbed.Output(t, in.Sites[0], "sh", "-c", `find kit -name '*.pyc' | sed 's,__pycache__/,,; s,\..*,,' | LC_ALL=C sort | xargs`)
	if want := "kit/__init__ kit/far kit/near kit/sub/__init__ kit/sub/deep"; strings.TrimSpace(got) != want {
		t.Errorf("the bytecode is of %q, want %q", got, want)
	}
	if _, err := os.Stat(ran); err == nil {
		t.Error("the package was run")
	}
}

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
