package conda

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/test/testbed"
)

// countSolves puts a micromamba on PATH that notes its calls. The result says how many
// solves for a package have got past the pre-check since it was last asked.
func countSolves(t *testing.T, name string) func() int {
	dir := t.TempDir()
	beforeCalls(t, "*", `echo "$*" >> `+dir+"/calls")
	return func() (solves int) {
		for call := range strings.Lines(testbed.Read(t, dir+"/calls")) {
			if strings.HasPrefix(call, "create") && strings.Contains(call, " "+name+" ") && strings.Contains(call, "--offline") {
				solves++
			}
		}
		testbed.Write(t, dir+"/calls", "")
		return solves
	}
}

func (r *rig) replies() []string {
	paths, err := filepath.Glob(r.cache.Path(indexDir, "*", repliesDir, "*"))
	testbed.Must(r.t, err)
	return paths
}

func TestACachedSolveHidesNoChangeAndNoOutage(t *testing.T) {
	solves := countSolves(t, "a")
	r := newRig(t, testbed.Package{Name: "a", Version: "1", Depends: []string{"__glibc >=2.10"}})
	expect := func(after, want string, wantSolves int) {
		t.Helper()
		if got, count := r.another().outcome(with("a")), solves(); !strings.Contains(got, want) || count != wantSolves {
			t.Errorf("after %s: %q by %d solves, want %q by %d", after, got, count, want, wantSolves)
		}
	}
	expect("nothing", "a-1-0", 1)
	expect("no change", "a-1-0", 0)

	for _, list := range []string{"noarch", matrix.OwnPlatform()} {
		for _, status := range []int{http.StatusNotFound, http.StatusServiceUnavailable} {
			r.channel.Refuse(list, status)
			expect("an outage", "error: the package index", 0)
		}
	}
	r.channel.Intercept(nil)
	expect("its end", "a-1-0", 0)

	testbed.Must(t, os.Truncate(r.replies()[0], 40))
	expect("a write that was cut short", "a-1-0", 1)
	r.channel.Add(testbed.Package{Name: "a", Version: "2", Depends: []string{"__glibc >=2.10"}})
	expect("a new package", "a-2-0", 1)
	if kept := r.replies(); len(kept) != 1 {
		t.Errorf("replies from old lists were kept: %v", kept)
	}
	t.Setenv("MAMBA_ORDER_SOLVER_REQUEST", "false")
	expect("a new setting", "a-2-0", 1)
	t.Setenv("HOME", t.TempDir())
	testbed.Write(t, os.Getenv("HOME")+"/.condarc", "add_pip_as_python_dependency: false\n")
	expect("a new file of settings", "a-2-0", 1)
	t.Setenv("CONDA_OVERRIDE_GLIBC", "2.5")
	expect("an older C library", "error host-abi", 2)
}

func TestAChangeIsSeenThatTheServerGivesNoSignOf(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbed.Package{Name: "a", Version: "1"})
	list := "/" + matrix.OwnPlatform() + "/repodata.json"
	r.channel.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if strings.HasSuffix(request.URL.Path, list) {
			_, _ = w.Write([]byte(testbed.Read(t, r.channel.Dir+list)))
			return true
		}
		return false
	})
	for range 2 {
		testbed.Contains(t, r.another().outcome(with("b")), "unavailable no-build")
	}
	testbed.Write(t, r.channel.Dir+list, strings.NewReplacer(`"a"`, `"b"`, `"a-1`, `"b-1`).Replace(testbed.Read(t, r.channel.Dir+list)))
	testbed.Contains(t, r.another().outcome(with("b")), "b-1-0")

	testbed.Write(t, r.channel.Dir+list, `{"packages.conda": {"b-1-0.conda": {"na`)
	for range 2 {
		testbed.Contains(t, r.another().outcome(with("b")), "error: ")
	}
}

func TestOnlyAConflictInThePrecheckSparesTheRealSolve(t *testing.T) {
	solves := countSolves(t, "pytorch")
	r := newRig(t, []testbed.Package{
		{Name: "cudatoolkit", Version: "11.2.2"},
		{Name: "cudatoolkit", Version: "11.8.0"},
		{Name: "outside", Version: "1"},
		{Name: "pytorch", Version: "2.1.0", Build: "cuda118_0", Depends: []string{"__cuda", "cudatoolkit 11.8.*", "outside"}},
		{Name: "pytorch", Version: "2.3.0", Build: "cuda118_0", Depends: []string{"cudatoolkit 11.8.*", "outside 2.*"}},
	}...)
	for _, c := range []struct {
		version, cuda, want string
		solves              int
	}{
		{"2.1", "11.2", "unavailable no-build", 0},
		{"2.2", "11.8", "unavailable no-build", 0},
		{"2.1", "11.8", "pytorch-2.1.0-cuda118_0", 1},
		{"2.3", "11.8", "unavailable no-build", 1},
	} {
		if got, count := r.outcome(onGPU("pytorch", c.version, c.cuda, "")), solves(); !strings.Contains(got, c.want) || count != c.solves {
			t.Errorf("%+v gave %q by %d solves", c, got, count)
		}
	}
	r.channel.Add(testbed.Package{Name: "pytorch", Version: "2.1.0", Build: "cuda112_0", Depends: []string{"cudatoolkit 11.2.*"}})
	testbed.Contains(t, r.another().outcome(onGPU("pytorch", "2.1", "11.2", "")), "pytorch-2.1.0-cuda112_0")
}
