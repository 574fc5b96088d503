package bytecode

import (
	"os"
	"strings"
	"testing"

	"github.com/gpumatrix/gpumatrix/internal/source"
	"github.com/gpumatrix/gpumatrix/test/testbed"
)

func TestOnlyBytecodeIsMovedAndOnlyIntoTheEnvironment(t *testing.T) {
	saved, top := source.RealPath(t.TempDir()), source.RealPath(t.TempDir())
	root, outside := top+"/root", top+"/outside"
	for _, name := range []string{root + "/plain/a.py", root + "/cacheLinked/a.py", outside + "/a.py"} {
		testbed.Write(t, name, "")
	}
	testbed.Must(t, os.Symlink(outside, root+"/linked"))
	testbed.Must(t, os.Symlink(outside, root+"/cacheLinked/__pycache__"))
	for _, dir := range []string{"plain", "linked", "cacheLinked", "absent"} {
		for _, name := range []string{"__pycache__/a.pyc", "__pycache__/b.py", "c.pyc"} {
			testbed.Write(t, saved+"/"+dir+"/"+name, "saved")
		}
	}
	testbed.Must(t, move(saved, root))

	if got := strings.TrimSpace(testbed.Output(t, top, "grep", "-rl", "saved", ".")); got != "./root/plain/__pycache__/a.pyc" {
		t.Errorf("these were moved:\n%s", got)
	}
}
