package results

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/gpumatrix/gpumatrix/internal/subprocess"
	"github.com/gpumatrix/gpumatrix/test/testbed"
)

func storeForLogs(t *testing.T) *Store {
	store, err := Open(t.Context(), t.TempDir(), nil)
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, store.Close()) })
	return store
}

func mustAppend(t *testing.T, store *Store, name string, offset int64, data []byte) {
	t.Helper()
	if reply, err := store.AppendLiveLog(name, offset, data); err != nil || reply.Lost {
		t.Fatalf("a chunk at %d gave %+v, %v", offset, reply, err)
	}
}

func TestALiveLogKeepsWhatItsWorkerDoesHoweverItIsSent(t *testing.T) {
	store, source := storeForLogs(t), rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	for run := range uint64(4) {
		var output subprocess.Output
		name, stored := LiveLogName(run, "key"), int64(0)
		for range 8 {
			printed := make([]byte, random.IntN(1000<<(3*run+1)))
			_, _ = source.Read(printed)
			_, _ = output.Write(printed)
			for stored < output.Total() {
				offset, data := output.From(stored)
				mustAppend(t, store, name, offset, data)
				mustAppend(t, store, name, 0, []byte("l")) // An old chunk may come late.
				mustAppend(t, store, name, offset, data)
				stored = offset + int64(len(data))
			}
			if !bytes.Equal(store.ReadLogs([]string{name}, LogCursor{}), output.Bytes()) {
				t.Fatalf("after %d bytes, the stored log is not the worker's", stored)
			}
		}
		store.CloseLog(run)
		info, err := os.Stat(filepath.Join(store.dir, logsDir, name))
		if err != nil || info.Size() > liveLogHeaderBytes+subprocess.HeadBytes+subprocess.TailBytes {
			t.Errorf("the file is %v, %v", info, err)
		}
	}
}

func TestAReaderOfLogsGetsEachByteOnce(t *testing.T) {
	store, cursor := storeForLogs(t), LogCursor{}
	first, second := LiveLogName(1, "first"), LiveLogName(1, "second")
	testbed.Write(t, store.dir+"/logs/1/earlier-release.log", "plain\n")
	read := func(want string, names ...string) {
		t.Helper()
		if got := string(store.ReadLogs(append([]string{"1/earlier-release.log"}, names...), cursor)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	read("plain\n", first+string(AttemptRunning))
	mustAppend(t, store, first, 0, []byte("one "))
	read("one ", first+string(AttemptRunning))
	mustAppend(t, store, first, 4, []byte("two"))
	mustAppend(t, store, second, 0, []byte("three\n"))
	read("two\n"+AttemptLost.lastLine()+"three\n", first+string(AttemptLost), second+string(AttemptRunning))
	read("", first+string(AttemptLost), second)
	read(AttemptCancelled.lastLine(), LiveLogName(1, "silent")+string(AttemptCancelled))
	read("==> a part of the log is no longer kept\n", LiveLogName(1, "pruned"))
}

func TestALiveLogThatLostItsEndIsAskedForAgain(t *testing.T) {
	store, name := storeForLogs(t), LiveLogName(1, "key")
	mustAppend(t, store, name, 0, []byte("before a power cut"))
	store.CloseLog(1)
	testbed.Must(t, os.Truncate(filepath.Join(store.dir, logsDir, name), liveLogHeaderBytes+6))
	if reply, err := store.AppendLiveLog(name, 18, []byte(", after")); err != nil || !reply.Lost {
		t.Errorf("a chunk that leaves a gap gave %+v, %v", reply, err)
	}
	mustAppend(t, store, name, 0, []byte("before a power cut, after"))
	if got := string(store.ReadLogs([]string{name}, LogCursor{})); got != "before a power cut, after" {
		t.Errorf("got %q", got)
	}
}
