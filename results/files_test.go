package results

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpumatrix/gpumatrix/internal/blob"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/test/testbed"
)

// storeWithFiles has a run for each age, which ended that long ago and left one file of 100 bytes. A run of age 0 is open, and began a day ago.
func storeWithFiles(t *testing.T, ages ...time.Duration) (*Store, []matrix.File) {
	store, err := Open(t.Context(), t.TempDir(), nil)
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, store.Close()) })
	var files []matrix.File
	for i, age := range ages {
		open := OpenRun{Run: Run{ID: uint64(i + 1), CreatedAt: time.Now().Add(-age - 24*time.Hour)}}
		testbed.Must(t, store.Commit(&Batch{Started: []OpenRun{open}}))
		content := strings.Repeat("x", 100)
		file := matrix.File{Path: "a.whl", Mode: 0o644, Run: open.Run.ID}
		file.SHA256, file.Size, _ = matrix.HashContent(strings.NewReader(content))
		_, err := store.WriteFileChunk(file, blob.Request[string]{Key: "key", Data: []byte(content)})
		testbed.Must(t, err)
		files = append(files, file)
		if age > 0 {
			open.Run.EndedAt = time.Now().Add(-age)
			testbed.Must(t, store.Commit(&Batch{Ended: []OpenRun{open}}))
		}
	}
	return store, files
}

func assertRunsWithFiles(t *testing.T, store *Store, files []matrix.File, want ...uint64) {
	t.Helper()
	var got []uint64
	for _, file := range files {
		if store.HasFile(file) {
			got = append(got, file.Run)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the runs %v have their files, want %v", got, want)
	}
}

func pruneFiles(t *testing.T, store *Store, age time.Duration, bytes int64) {
	t.Helper()
	_, err := store.PruneFiles(FileRetention{Age: age, Bytes: bytes}, time.Now())
	testbed.Must(t, err)
}

func TestFilesArePrunedByAgeAndThenBySize(t *testing.T) {
	store, files := storeWithFiles(t, 9*time.Hour, 2*time.Hour, 3*time.Hour, time.Minute, 0)
	pruneFiles(t, store, 5*time.Hour, 1000)
	assertRunsWithFiles(t, store, files, 2, 3, 4, 5)
	pruneFiles(t, store, 5*time.Hour, 300)
	assertRunsWithFiles(t, store, files, 2, 4, 5)
	pruneFiles(t, store, 0, 0) // One run has only just ended, and one is open.
	assertRunsWithFiles(t, store, files, 4, 5)
	if _, err := store.OpenFile(files[0]); !errors.Is(err, ErrFileGone) {
		t.Errorf("a pruned file gave %v", err)
	}
}

func TestReuseKeepsFilesAndEndsWithThem(t *testing.T) {
	store, files := storeWithFiles(t, 9*time.Hour, 8*time.Hour, 0)
	changes := []ReuseChange{{"first", &ReuseEntry{Files: files[:1]}}, {"second", &ReuseEntry{Files: files[1:2]}}}
	testbed.Must(t, store.Commit(&Batch{ReuseChanges: changes}))
	if store.ReuseEntry("first") == nil {
		t.Fatal("an entry whose files are stored is not reused")
	}
	_, err := store.PruneFiles(FileRetention{}, time.Now().Add(time.Hour))
	testbed.Must(t, err)
	assertRunsWithFiles(t, store, files, 1, 3)
	if store.ReuseEntry("second") != nil {
		t.Error("an entry is reused without its files")
	}
}

func TestPruningRemovesAbandonedUploadsAndNothingOfTheUsers(t *testing.T) {
	store, files := storeWithFiles(t, 9*time.Hour, time.Hour, 0)
	for _, file := range files[1:] {
		file.SHA256 = strings.Repeat("0", 64)
		_, err := store.WriteFileChunk(file, blob.Request[string]{Key: "key", Data: []byte("the start")})
		testbed.Must(t, err)
	}
	own := filepath.Join(store.Dir(), "files/1/notes.txt")
	testbed.Write(t, own, "mine")
	pruneFiles(t, store, 5*time.Hour, 1000)
	assertRunsWithFiles(t, store, files, 2, 3)
	parts, _ := filepath.Glob(store.Dir() + "/files/*/*.part")
	if _, err := os.Stat(own); err != nil || len(parts) != 1 || !strings.Contains(parts[0], "files/3/") {
		t.Errorf("left the uploads %q, and the user's file gives %v", parts, err)
	}
}

func TestAFullDiskCostsOldFilesOnlyIfThatMakesRoom(t *testing.T) {
	store, files := storeWithFiles(t, 9*time.Hour, 8*time.Hour, 7*time.Hour, 0)
	huge := matrix.File{Path: "huge", SHA256: strings.Repeat("0", 64), Size: 1 << 60, Run: 4}
	if _, err := store.WriteFileChunk(huge, blob.Request[string]{Key: "key", Data: []byte("x")}); err == nil || !strings.Contains(err.Error(), "no space left") {
		t.Errorf("a file that cannot fit gave %v", err)
	}
	assertRunsWithFiles(t, store, files, 1, 2, 3, 4)
	if freed, err := store.evictFiles(150); !freed || err != nil {
		t.Errorf("got %v, %v", freed, err)
	}
	assertRunsWithFiles(t, store, files, 3, 4)
}
