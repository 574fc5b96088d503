package results

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpumatrix/gpumatrix/test/testbed"
)

func assertLog(t *testing.T, store *Store, cursor LogCursor, name, want string) {
	t.Helper()
	if got := string(store.ReadLogs([]string{name}, cursor)); got != want {
		t.Errorf("%s has %q, want %q", name, got, want)
	}
}

// asIfKilled copies a folder that is open.
func asIfKilled(t *testing.T, store *Store) (dir string) {
	dir = t.TempDir()
	testbed.Must(t, os.CopyFS(dir, os.DirFS(store.dir)))
	return dir
}

func TestShortLiveLogsOutliveAKill(t *testing.T) {
	store, short, grown := storeForLogs(t), LiveLogName(1, "short"), LiveLogName(1, "grown")
	long := strings.Repeat("x", maxShortLog)
	mustAppend(t, store, short, 0, []byte("one "))
	mustAppend(t, store, grown, 0, []byte(long))
	mustAppend(t, store, short, 4, []byte("two"))
	mustAppend(t, store, grown, maxShortLog, []byte("!"))
	if files, _ := filepath.Glob(store.dir + "/logs/1/*"); len(files) != 1 {
		t.Errorf("got the files %q, want one for the log that has grown", files)
	}
	dir := asIfKilled(t, store)
	for _, open := range []func() (*Store, error){
		func() (*Store, error) { return OpenToRead(t.Context(), dir, nil) },
		func() (*Store, error) { return Open(t.Context(), dir, nil) },
		func() (*Store, error) { return OpenToRead(t.Context(), dir, nil) },
	} {
		next, err := open()
		testbed.Must(t, err)
		assertLog(t, next, LogCursor{}, short, "one two")
		assertLog(t, next, LogCursor{}, grown, long+"!")
		testbed.Must(t, next.Close())
	}
}

func TestAShortLogThatWasWrittenInPartIsDropped(t *testing.T) {
	store, torn, whole := storeForLogs(t), LiveLogName(1, "torn"), LiveLogName(1, "whole")
	mustAppend(t, store, torn, 0, []byte("its own"))
	mustAppend(t, store, whole, 0, []byte("whole"))
	dir := asIfKilled(t, store)
	path := filepath.Join(dir, logsDir, shortLogsFile)
	testbed.Write(t, path, strings.Replace(testbed.Read(t, path), "its own", "another", 1))
	next, err := OpenToRead(t.Context(), dir, nil)
	testbed.Must(t, err)
	assertLog(t, next, LogCursor{}, torn+string(AttemptRunning), "")
	assertLog(t, next, LogCursor{}, whole, "whole")
	testbed.Must(t, next.Close())
}

func TestAFollowerKeepsItsPlaceWhenAShortLogIsReplaced(t *testing.T) {
	store, live, cursor := storeForLogs(t), LiveLogName(1, "key"), LogCursor{}
	mustAppend(t, store, live, 0, []byte("one "))
	assertLog(t, store, cursor, live+string(AttemptRunning), "one ")
	name, err := store.WriteLog(1, []byte("one two"))
	testbed.Must(t, err)
	name = InPlaceOf(name, live)
	testbed.Must(t, store.Commit(&Batch{Logs: []string{name}}))
	assertLog(t, store, cursor, name, "two")
	assertLog(t, store, cursor, name, "")
	assertLog(t, store, LogCursor{}, name, "one two")

	next := LiveLogName(1, "next")
	mustAppend(t, store, next, 0, []byte("three"))
	if blocks := testbed.Read(t, store.shortLogsPath()); len(blocks) > shortBlockBytes {
		t.Error("the block was not used again")
	}
	assertLog(t, store, LogCursor{}, next, "three")
}
