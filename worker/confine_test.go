package worker

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpumatrix/gpumatrix/internal/files"
	"github.com/gpumatrix/gpumatrix/protocol"
	"github.com/gpumatrix/gpumatrix/test/testbed"
	"github.com/gpumatrix/gpumatrix/worker/process"
	"github.com/gpumatrix/gpumatrix/worker/sandbox"
)

func TestThePromisesHoldWithEveryOlderLandlock(t *testing.T) {
	for _, abi := range []int{2, 3, 5, 6} { // Those between bring nothing that the sandbox uses.
		runWithKernelLimits(t, sandbox.KernelLimits{MaxABI: abi}, map[string]func(*testing.T){
			"secrets": TestACellReadsNoSecretByAnyPath, "processes": TestACellReachesNeitherTheWorkerNorItsSupervisor,
			"sockets": TestACellConnectsToNoUnixSocketOutside, "changes": TestACellChangesNothingThatOthersUse,
			"own": TestACellDoesAsItLikesInItsOwnFolders, "orphan": TestACellThatOutlivesItsSupervisorStaysConfined,
			"network": TestACellReachesNoServiceOfTheMachines, "listeners": TestACellReachesItsOwnListeners, "GPUs": TestACellOpensNoGPUButItsOwn,
			"CUDA": TestCUDAStartsInTheSandboxEvenIfItsDevicesAreYetToBeMade,
		})
	}
}

func TestACellReadsNoSecretByAnyPath(t *testing.T) {
	r := newExecutorFixture(t)
	shown := r.root + "/shown"
	for _, name := range []string{shown + "/keys/worker.creds", shown + "/keys/beside", shown + "/state/db", r.home + "/.netrc", r.root + "/elsewhere"} {
		testbed.Write(t, name, "text\n")
	}
	testbed.Must(t, errors.Join(os.Symlink("keys/worker.creds", shown+"/link"), os.Symlink(shown+"/keys", r.root+"/named")))
	r.settings.Secrets = []string{r.root + "/named/worker.creds", shown + "/state"}
	r.settings.Readable = append(r.settings.Readable, shown)
	r.start()
	testbed.Write(t, r.work.dir+"/source.tar", "text")
	testbed.Write(t, r.work.dir+"/other/src/file", "text")
	// A credential is renewed by renaming.
	testbed.Write(t, r.root+"/new", "text")
	testbed.Must(t, os.Rename(r.root+"/new", shown+"/keys/worker.creds"))

	r.assertOutcome(running(r.onHost(""), "cat "+shown+"/keys/beside\n"+refusing(
		"cat "+shown+"/keys/worker.creds", "cat "+shown+"/link", "ln -s "+shown+"/keys/worker.creds mine && cat mine", "ln "+shown+"/keys/worker.creds hard",
		"cat /proc/self/root"+shown+"/keys/worker.creds", "cat "+shown+"/state/db", "ls "+shown+"/state", "cat "+r.home+"/.netrc", "ls "+r.home,
		"cat "+r.root+"/elsewhere", "cat "+r.work.dir+"/source.tar", "cat "+r.work.dir+"/other/src/file", "ls "+r.work.dir,
	)), "pass")
}

func TestACellReachesNeitherTheWorkerNorItsSupervisor(t *testing.T) {
	r := newExecutorFixture(t).start()
	var commands []string
	for _, pid := range []string{fmt.Sprint(os.Getpid()), "$SUPERVISOR"} {
		commands = append(commands, "cat /proc/"+pid+"/environ", ": </proc/"+pid+"/mem", "cat /proc/"+pid+"/fd/0", "kill -0 "+pid,
			`python3 -c "import resource as r; r.prlimit(`+pid+`, r.RLIMIT_CORE, r.getrlimit(r.RLIMIT_CORE))"`)
	}
	commands = append(commands, "kill -0 -- -$SUPERVISOR", `python3 -c "import os; os.setpgid(0, $SUPERVISOR)"`)
	if r.sandbox.StopsAllSignals() {
		commands = append(commands, "cd /proc/$SUPERVISOR/task; for thread in *; do if kill -0 $thread; then exit 0; fi; done; exit 1")
	}
	r.assertOutcome(running(r.onHost(""), `export SUPERVISOR=$PPID
		test "$(grep -cE '^(Cap(Prm|Eff|Amb):.0+|NoNewPrivs:.1)$' /proc/self/status)" = 4
		`+refusing(commands...)), "pass")
}

func TestAConfinedCommandThatTimesOutLeavesNoProcess(t *testing.T) {
	r := newExecutorFixture(t).start()
	task := running(r.onHost(""), "setsid sleep 300 & echo daemon $!; trap '' TERM; sleep 300")
	task.Test.Timeout = 2 * time.Second
	_, after, _ := strings.Cut(string(r.assertOutcome(task, "fail timeout").Log), "daemon ")
	if pid, _, _ := strings.Cut(after, "\n"); pid == "" || testbed.Alive(pid) {
		t.Errorf("process %q is alive", pid)
	}
}

func TestACellConnectsToNoUnixSocketOutside(t *testing.T) {
	r := newExecutorFixture(t).start()
	for _, address := range []string{"@" + r.root, r.lib + "/s"} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", address)
		testbed.Must(t, err)
		defer func() { testbed.Must(t, listener.Close()) }()
		receiver, err := new(net.ListenConfig).ListenPacket(t.Context(), "unixgram", address+"-datagrams")
		testbed.Must(t, err)
		defer func() { testbed.Must(t, receiver.Close()) }()
	}
	r.source = map[string]string{"connect.py": `
import os, socket, sys
abstract, path = "\0" + sys.argv[1], sys.argv[2]
os.symlink(path, "link")
namesake = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
namesake.bind(abstract)
namesake.listen()
for address in abstract, path, "link", f"/proc/self/fd/{os.open(path, os.O_PATH)}":
    try:
        socket.socket(socket.AF_UNIX).connect(address)
    except (PermissionError, ConnectionRefusedError):
        continue
    sys.exit(f"reached {address!r}")
for address in abstract + "-datagrams", path + "-datagrams":
    try:
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"", address)
    except (PermissionError, ConnectionRefusedError):
        continue
    sys.exit(f"reached {address!r}")
`}
	r.assertOutcome(running(r.onHost(""), "python3 connect.py "+r.root+" "+r.lib+"/s"), "pass")
}

func TestACellThatOutlivesItsSupervisorStaysConfined(t *testing.T) {
	r := newExecutorFixture(t).start()
	own, outside := t.TempDir(), r.lib+"/readable"
	testbed.Write(t, outside, "content")
	before := stateOf(t, r.lib)
	const script = `
import ctypes, errno, os, platform, sys, time
supervisor = int(sys.argv[2])
os.setsid()
print(supervisor, file=open("ready", "w"), flush=True)
while os.path.exists(f"/proc/{supervisor}"):
    time.sleep(0.01)
libc, path = ctypes.CDLL(None, use_errno=True), sys.argv[1].encode()
seccomp, set_filter, new_listener = {"x86_64": 317, "aarch64": 277}[platform.machine()], 1, 8
libc.syscall(seccomp, set_filter, new_listener, None)
said = errno.errorcode[ctypes.get_errno()], libc.chmod(path, 0o600), libc.truncate(path, 0), libc.open(path, os.O_WRONLY)
print(*said, file=open("said", "w"), flush=True)
`
	ended := make(chan error, 1)
	go func() {
		_, err := r.runner.Run(t.Context(), process.Command{
			Args: []string{"/bin/sh", "-c", `python3 -c "$0" "$1" $PPID & wait`, script, outside}, Dir: own, Env: os.Environ(), Stdout: t.Output(),
			Confine: r.sandbox.Confine(sandbox.Grant{Write: []string{own}}),
		})
		ended <- err
	}()
	testbed.Await(t, "it runs", func() bool { return len(testbed.Lines(own+"/ready")) == 1 })
	supervisor, err := strconv.Atoi(testbed.Lines(own + "/ready")[0])
	testbed.Must(t, err)
	testbed.Must(t, syscall.Kill(supervisor, syscall.SIGKILL))
	if <-ended == nil {
		t.Error("a lost supervisor gave no error")
	}
	testbed.Await(t, "it has tried", func() bool { return len(testbed.Lines(own+"/said")) == 1 })
	if said := testbed.Lines(own + "/said")[0]; said != "EBUSY -1 -1 -1" || stateOf(t, r.lib) != before {
		t.Errorf("it said %q", said)
	}
}

// changesTo is the ways in which a file might be changed.
func changesTo(file string) []string {
	return []string{
		"echo more >>" + file, "truncate -s 0 " + file, "rm -f " + file, "mv " + file + " $TMPDIR/moved", "touch " + file + ".new",
		"chmod 600 " + file, "touch -c -d 2001-01-01 " + file, "chown $(id -u) " + file, "ln " + file + " $TMPDIR/hard",
		"ln -sf " + file + " $TMPDIR/soft && chmod 600 $TMPDIR/soft",
		// One Python tries them all, and fails as the last does only if each was refused.
		`python3 -Sc "
import os, sys
for change in (
    lambda f: os.fchmod(os.open(f, os.O_RDONLY), 0o600), lambda f: os.truncate(f, 0),
    lambda f: os.open(f, os.O_RDONLY | os.O_TRUNC), lambda f: os.open(f, os.O_ACCMODE | os.O_TRUNC),
):
    try: change(sys.argv[1])
    except PermissionError: continue
    sys.exit()
os.setxattr(sys.argv[1], 'user.a', b'b')" ` + file,
	}
}

// stateOf tells of every change to the files below a folder, as each moves a change time.
func stateOf(t *testing.T, dir string) (state string) {
	testbed.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			changed, _ := files.ChangeTime(path)
			state += fmt.Sprintln(path, changed)
		}
		return err
	}))
	return state
}

func TestACellChangesNothingThatOthersUse(t *testing.T) {
	channel := testbed.NewChannel(t, testbed.Package{Name: "a", Version: "1", Files: map[string]string{"a": "content"}})
	r := newExecutorFixture(t).start()
	task := r.fromChannel(channel.URL, "", "a")
	r.assertOutcome(asKind(task, protocol.KindPrepare), "")
	r.assertOutcome(running(task, "true"), "pass") // The first command has the test hook written beside the probes.
	probe, err := r.work.probe()
	testbed.Must(t, err)
	testbed.Write(t, r.lib+"/readable", "content")
	conda := r.settings.Cache + "/gpumatrix-conda"
	var commands []string
	for _, file := range []string{
		conda + "/packages/" + task.Lock.Packages[0].SHA256 + "/content/a", conda + "/locks/cache", probe, r.lib + "/readable",
	} {
		commands = append(commands, changesTo(file)...)
	}
	watched := func() string {
		return stateOf(t, conda+"/packages") + stateOf(t, r.cache.Prefix(task.Lock.ID)) + stateOf(t, r.lib) + stateOf(t, r.work.probesDir())
	}
	before := watched()
	r.assertOutcome(running(task, "echo more >>$CONDA_PREFIX/a\n"+refusing(append(commands, "flock -n "+conda+"/locks/cache true", "mkdir "+r.root+"/new")...)), "pass")
	if after := watched(); after != before {
		t.Errorf("before:\n%safter:\n%s", before, after)
	}
}

func TestACellDoesAsItLikesInItsOwnFolders(t *testing.T) {
	r := newExecutorFixture(t).start()
	r.source = map[string]string{"work.py": `
import multiprocessing, os, shutil, signal, socket, subprocess, threading
if __name__ == "__main__":
    os.utime("f", ns=(5, 7_000_000_123))
    shutil.copy2("f", "g")
    assert os.stat("g").st_mtime_ns == 7_000_000_123 and os.stat("g").st_mode & 0o777 == 0o751
    os.utime("soft", (3, 4), follow_symlinks=False)
    assert os.lstat("soft").st_mtime == 4 and os.stat("soft").st_mtime != 4
    os.chmod("g", 0o640, dir_fd=os.open(".", os.O_RDONLY))
    os.chmod(f"/proc/self/fd/{os.open('f', os.O_PATH)}", 0o640)
    assert os.stat("g").st_mode == os.stat("f").st_mode == 0o100640
    os.fchmod(os.memfd_create("m"), 0o600)
    with multiprocessing.Manager() as manager, multiprocessing.get_context("forkserver").Pool(2) as pool:
        assert pool.map(abs, manager.list([-1])) == [1]
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname())
        socket.create_connection(server.getsockname(), timeout=60)
    for address in "socket", "\0" + os.getcwd()[-90:] + "\0padded":
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(address)
            server.listen(0)
            socket.socket(socket.AF_UNIX).connect(address)
            blocked = threading.Thread(target=lambda: socket.socket(socket.AF_UNIX).connect(address))
            blocked.start()
            os.chmod("g", 0o600)
            server.accept(), server.accept(), blocked.join()
    os.truncate("g", 3)
    assert os.stat("g").st_size == 3
    for kill in os.kill, os.killpg:
        child = subprocess.Popen(["sleep", "300"], start_new_session=True)
        kill(child.pid, signal.SIGTERM)
        assert child.wait() == -signal.SIGTERM
`}
	r.assertOutcome(running(r.onHost(""), `
		touch f /dev/null; chmod 751 f; ln -s f soft; ln f $HOME/hard; mv $HOME/hard $TMPDIR; cp -a f soft $HOME; install -m 700 f h
		tar -cf $TMPDIR/t.tar --owner 12345 f; tar -C $TMPDIR -xf $TMPDIR/t.tar; test -x $TMPDIR/f
		chmod 600 absent 2>said || grep 'No such file' said
		echo 'int main(void) { return 0; }' | cc -x c - && ./a.out; cat <(echo piped) >/dev/stdout
		mkdir d; python3 -c "import os; os.rename('d', '$HOME/d')"; kill -0 0
		mkdir -p locked/in; chmod 0 locked/in locked
		TMPDIR=/dev/shm python3 work.py`), "pass")
}

func TestPackagesScriptsAreConfinedAndSpoilNoOtherEnvironment(t *testing.T) {
	channel := testbed.NewChannel(t)
	r := newExecutorFixture(t)
	testbed.Write(t, r.home+"/.netrc", "")
	testbed.Write(t, r.lib+"/readable", "")
	guard := refusing(append(changesTo(r.lib+"/readable"), "cat "+r.home+"/.netrc")...)
	channel.Add(
		testbed.Package{Name: "common", Version: "1", Files: map[string]string{"edited": "content", "kept": "content"}},
		testbed.Package{Name: "a", Version: "1", Depends: []string{"common"}, Files: map[string]string{
			"bin/.a-post-link.sh":       "#!/bin/bash\n" + guard + "printf CONTENT >$PREFIX/edited\n",
			"etc/conda/activate.d/a.sh": guard + "export ACTIVATED=yes\n",
		}},
	)
	r.start()
	plain, scripted := r.fromChannel(channel.URL, "", "common"), r.fromChannel(channel.URL, "", "a")
	r.assertOutcome(asKind(plain, protocol.KindPrepare), "")
	r.assertOutcome(running(scripted, `test "$ACTIVATED $(cat $CONDA_PREFIX/edited)" = "yes CONTENT"`), "pass")
	r.assertOutcome(running(plain, `test "$(cat $CONDA_PREFIX/edited)" = content`), "pass")

	envs := r.settings.Cache + "/gpumatrix-conda/envs/"
	for path, want := range map[string]string{plain.Lock.ID + "/edited": "content 2", scripted.Lock.ID + "/edited": "CONTENT 1", scripted.Lock.ID + "/kept": "content 3"} {
		var stat syscall.Stat_t
		testbed.Must(t, syscall.Stat(envs+path, &stat))
		if got := fmt.Sprint(testbed.Read(t, envs+path), " ", stat.Nlink); got != want {
			t.Errorf("%s has the content and links %q, want %q", path, got, want)
		}
	}
}

func TestAConfinedInstallWithNoScriptsGivesWhatAnUnconfinedOneDoes(t *testing.T) {
	channel := testbed.NewChannel(t, testbed.Package{
		Name: "a", Version: "1", Files: map[string]string{"lib/liba.so.1": "content", "bin/tool": "#!/bin/sh\necho ran\n"},
		Links: map[string]string{"lib/liba.so": "liba.so.1", "lib64": "lib", "bin/shell": "/bin/sh"},
	})
	r := newExecutorFixture(t)
	task := r.start().fromChannel(channel.URL, "", "a")
	r.assertOutcome(running(task, `test "$(tool) $(cat $CONDA_PREFIX/lib64/liba.so)" = "ran content"`), "pass")

	prefix := r.settings.Cache + "/gpumatrix-conda/envs/" + task.Lock.ID
	got := testbed.Output(t, prefix, "sh", "-c", `find bin lib lib64 ! -type d -printf '%p %y %n %l\n' | LC_ALL=C sort`)
	if want := "bin/shell l 1 /bin/sh\nbin/tool f 2 \nlib/liba.so l 1 liba.so.1\nlib/liba.so.1 f 2 \nlib64 l 1 lib"; strings.TrimSpace(got) != want {
		t.Errorf("the environment holds\n%s\nwant\n%s", got, want)
	}
}

func TestAPrivateChannelWorksAndItsPasswordStaysWithTheWorker(t *testing.T) {
	channel := testbed.NewChannel(t, testbed.Package{Name: "a", Version: "1"})
	channel.Require("open-sesame")
	r := newExecutorFixture(t)
	testbed.Write(t, r.home+"/.condarc", "custom_channels: {test: 'http://user:open-sesame@"+channel.Host()+"'}\n")
	r.start()
	r.assertOutcome(running(r.fromChannel("test", "", "a"), `test -z "$(env | grep sesam[e]; grep -rs sesam[e] .. $HOME $TMPDIR $CONDA_PREFIX)"`), "pass")
}

func TestSettingsThatHoldAPasswordAreHidden(t *testing.T) {
	r := newExecutorFixture(t)
	testbed.Write(t, r.lib+"/pip.conf", "[global]\nindex-url = https://me:open-sesame@index.test/simple\n")
	testbed.Write(t, r.lib+"/uv.toml", "index-url = 'https://index.test/simple'\n")
	t.Setenv("PIP_CONFIG_FILE", r.lib+"/pip.conf")
	t.Setenv("UV_CONFIG_FILE", r.lib+"/uv.toml")
	r.start().assertOutcome(running(r.onHost(""), "cat "+r.lib+"/uv.toml\n"+refusing("cat "+r.lib+"/pip.conf")), "pass")
}

func TestTheWorkerFollowsNoLinkAndWaitsOnNoPipeOfACells(t *testing.T) {
	r := newExecutorFixture(t)
	site, outside := r.root+"/site", r.home+"/outside.json"
	testbed.Write(t, outside, `{"step": "import", "fault": {"type": "leaked"}}`)
	t.Setenv("PYTHONPATH", site)
	r.withJAX(site).start()
	for _, plant := range []string{"os.mkfifo('report.json')", "os.symlink('" + outside + "', 'report.json')"} {
		testbed.Write(t, site+"/jax/__init__.py", "import os\nos.remove('report.json')\n"+plant+"\nos._exit(1)\n")
		r.assertOutcome(r.onHost("jax"), "error unknown", "left no report")
	}
	before := stateOf(t, r.root+"/site")
	r.assertOutcome(running(r.onHost(""), "ln -s "+site+" $HOME/link; mkfifo $TMPDIR/pipe\n"+refusing("ln -s "+outside+" ../clock", "rmdir $TMPDIR/../src", "mv $HOME $TMPDIR")), "pass")
	if stateOf(t, site) != before {
		t.Error("removing the cell's folder reached outside it")
	}
}

func TestAPackageCannotHaveItsRecordWrittenThroughALink(t *testing.T) {
	r := newExecutorFixture(t)
	testbed.Write(t, r.home+"/precious", "precious")
	channel := testbed.NewChannel(t, testbed.Package{Name: "a", Version: "1", Links: map[string]string{"info/repodata_record.json": r.home + "/precious"}})
	r.start()
	r.newAttempt(asKind(r.fromChannel(channel.URL, "", "a"), protocol.KindPrepare), r.card).do(t.Context())
	if got := testbed.Read(t, r.home+"/precious"); got != "precious" {
		t.Errorf("it now holds %q", got)
	}
}

func TestInspectionReadsNothingThatTheCellCouldNot(t *testing.T) {
	r := newExecutorFixture(t).withGPU(os.DevNull)
	testbed.Write(t, r.home+"/private.so", testbed.Holding(t, "sm_70"))
	channel := testbed.NewChannel(t, testbed.Package{
		Name: "a", Version: "1", Files: map[string]string{"lib/own.so": testbed.Holding(t, "sm_90")}, Links: map[string]string{"lib/link.so": r.home + "/private.so"},
	})
	r.start()
	report := r.assertOutcome(asKind(r.fromChannel(channel.URL, "", "a"), protocol.KindPrepare), "")
	if told := fmt.Sprint(report.Result.Prepare.Inspection, string(report.Log)); strings.Contains(told, "sm_70") || !strings.Contains(told, "sm_90") {
		t.Error(told)
	}
}

func TestTheHostsPythonAndToolkitWorkFromTheHome(t *testing.T) {
	r := newExecutorFixture(t)
	venv, toolkit := r.home+"/project", r.home+"/cuda"
	testbed.Output(t, "", "python3", "-m", "venv", "--without-pip", "--system-site-packages", venv)
	r.withJAX(testbed.Output(t, "", venv+"/bin/python", "-m", "site", "--user-site"))
	testbed.Write(t, toolkit+"/bin/nvcc", "#!/bin/sh\necho release 11.8\n")
	testbed.Write(t, r.home+"/.local/bin/tool", "#!"+venv+"/bin/python\nimport os, sys; assert sys.prefix == os.environ['VIRTUAL_ENV']\n")
	testbed.Write(t, r.home+"/shims/python3", "#!/bin/sh\nexec "+venv+"/bin/python \"$@\"\n")
	testbed.Write(t, r.home+"/shims/cat", "#!/bin/sh\nexit 1\n")
	testbed.Write(t, venv+"/.env", "")
	testbed.Write(t, r.home+"/.local/share/keyring", "")
	t.Setenv("PATH", strings.Join([]string{r.home + "/shims", r.home + "/.local/bin", toolkit + "/bin", os.Getenv("PATH")}, ":"))
	r.settings.Readable = nil
	r.start()
	r.assertOutcome(r.onHost("jax"), "pass")
	r.assertOutcome(running(r.onHost("jax"), "python3 -c 'import jax'; tool; cat /dev/null\n"+refusing("cat "+venv+"/.env", "cat "+r.home+"/.local/share/keyring")), "pass")
	task := running(r.onHost(""), "nvcc")
	task.Environment.CUDA = "11.8"
	r.assertOutcome(task, "pass")
}

const startCUDA = `python3 -c "import ctypes, sys; sys.exit(ctypes.CDLL('libcuda.so.1').cuInit(0) != 0)"`

func TestCUDAStartsInTheSandboxEvenIfItsDevicesAreYetToBeMade(t *testing.T) {
	channel := testbed.NewChannel(t, testbed.Stack(t)...)
	r := newExecutorFixture(t)
	r.withGPU(r.lib + "/made-on-first-use").start()
	task := r.fromChannel(channel.URL, "jax")
	r.assertOutcome(asKind(task, protocol.KindPrepare), "")
	r.assertOutcome(task, "pass")
	lock := "/tmp/gpumatrix-" + r.card.UUID + ".lock"
	r.assertOutcome(running(task, startCUDA+`; test "$(ls /proc/self/fd | xargs)" = "0 1 2 3"`+"\n"+refusing(": <"+lock, "echo 0 >/proc/self/oom_score_adj")), "pass")
	if advice := r.assertOutcome(running(r.onHost(""), "touch "+r.root+"/new"), "fail unknown").Result.Outcome.Advice; advice != sandboxAdvice {
		t.Errorf("a command that was refused a write got the advice %q", advice)
	}
}

func TestASandboxThatStopsCUDAIsTheWorkersFault(t *testing.T) {
	r := newExecutorFixture(t)
	t.Setenv("PYTHONPATH", r.root+"/site")
	r.withGPU(os.DevNull).withJAX(r.root + "/site").start()
	for _, task := range []protocol.Task{running(r.onHost(""), startCUDA), running(r.onHost(""), "true"), r.onHost("jax")} {
		r.withGPU(os.DevNull).assertOutcome(task, "pass")
		testbed.DemandingDriver(t, r.lib, r.home+"/forbidden")
		for range 2 { // Found after the cell, and then before it.
			r.assertOutcome(task, "error driver-broken", "outside the worker's sandbox but not inside", "304")
		}
	}
	testbed.DemandingDriver(t, r.lib, r.home+"/no/such/folder")
	if detail := r.assertOutcome(r.onHost("jax"), "error driver-broken").Result.Outcome.Detail; strings.Contains(detail, "sandbox") {
		t.Errorf("a driver that starts nowhere gave: %s", detail)
	}
}

func TestWhatTheSandboxHindersIsNeverAFail(t *testing.T) {
	r := newExecutorFixture(t)
	site, hidden := r.root+"/site", r.home+"/hidden"
	testbed.Write(t, hidden+"/helper.py", "")
	t.Setenv("PYTHONPATH", site)
	r.withJAX(site).withGPU(os.DevNull).start()
	jax := testbed.Read(t, site+"/jax/__init__.py")
	for _, start := range []string{"open('" + hidden + "/helper.py')", "import sys; sys.path.append('" + hidden + "'); import helper"} {
		testbed.Write(t, site+"/jax/__init__.py", start+"\n"+jax)
		r.assertOutcome(r.onHost("jax"), "error driver-broken", "sandbox")
		r.assertOutcome(asKind(r.onHost("jax"), protocol.KindPrepare), "error driver-broken", "sandbox")
	}

	testbed.Write(t, site+"/jax/__init__.py", jax)
	broken := r.onHost("jax")
	broken.Test.Env = map[string]string{"STANDIN_FAULT": "import", "STANDIN_TRACE": r.root + "/trace"}
	r.assertOutcome(broken, "fail unknown", "frobnicate")
	if _, err := os.Stat(r.root + "/trace"); err == nil {
		t.Error("test.env reached a probe outside the sandbox")
	}
}

func TestAPackageWhoseScriptWasHinderedDoesNotFail(t *testing.T) {
	python, site := testbed.Python(t)
	channel := testbed.NewChannel(t, python, testbed.Package{Name: "jax", Version: "1"})
	r := newExecutorFixture(t)
	for i, script := range []string{"bin/.jaxlib-post-link.sh", "etc/conda/activate.d/jaxlib.sh"} {
		version := fmt.Sprint(i + 1)
		files := testbed.JAX(site, version, false)
		files[site+"/jaxlib/__init__.py"], files[script] = "import made_by_the_script\n", "#!/bin/sh\ntouch "+r.root+"/outside || true\n"
		channel.Add(testbed.Package{Name: "jaxlib", Version: version, Build: "cpu", Depends: []string{"python"}, Files: files})
		r.start().assertOutcome(r.fromChannel(channel.URL, "jax"), "error unknown", "sandbox", "Permission denied")
	}
}

func TestAWorkerRefusesPathsThatItCannotKeepItsWordOn(t *testing.T) {
	r := newExecutorFixture(t).start()
	testbed.Write(t, r.root+"/creds", "")
	testbed.Must(t, os.Link(r.root+"/creds", r.lib+"/creds"))
	for want, config := range map[string]Config{
		"another hard link": {Secrets: []string{r.root + "/creds"}},
		"whole home":        {Readable: []string{r.home}},
		"it is secret":      {Secrets: []string{r.lib}, Readable: []string{r.lib + "/creds"}},
		"no such file":      {Readable: []string{r.root + "/typo"}},
		"the cache":         {Secrets: []string{r.home}},
	} {
		config.Cache, config.Sandbox = r.settings.Cache, true
		if _, err := newExecutor(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestAWorkerThatCannotRunAConfinedCommandRefusesToStart(t *testing.T) {
	r := newExecutorFixture(t).start()
	testbed.Write(t, r.home+"/bin/bash", "#!/bin/sh\nexec /bin/bash \"$@\"\n")
	t.Setenv("PATH", r.home+"/bin:"+os.Getenv("PATH"))
	if _, err := newExecutor(r.settings); !errors.Is(err, sandbox.ErrUnavailable) || !strings.Contains(err.Error(), "Permission denied") {
		t.Errorf("got %v", err)
	}
}
