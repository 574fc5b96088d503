// Package results is the store: runs, verdicts, locks and tables in bbolt, with logs
// and source archives in files beside it.
//
// A commit is whole and on disk when it returns, so the store opens after a crash at
// any moment. One process has a state folder at a time; within it a Store is safe for
// concurrent use. A damaged or newer database is refused and left as it is.
package results

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"

	bolt "go.etcd.io/bbolt"

	"github.com/gpumatrix/gpumatrix/internal/atomicfile"
	"github.com/gpumatrix/gpumatrix/internal/filelock"
)

// format is the version of what is stored. docs/architecture.md describes it.
// Changing it takes a migration, and a test that opens the old one.
const format = "1"

const (
	databaseFile = "gpumatrix.db"
	lockFile     = "lock"
	logsDir      = "logs"
	sourcesDir   = "sources"
)

var (
	metaBucket = []byte("meta")
	runsBucket = []byte("runs")
	// Plans lie apart from tasks, or each change to a task would write its run's whole plan again.
	plansBucket   = []byte("plans")
	tasksBucket   = []byte("tasks")
	resultsBucket = []byte("results")
	locksBucket   = []byte("locks")
	tablesBucket  = []byte("tables")
	archsBucket   = []byte("archs")
	memoryBucket  = []byte("memory")

	formatKey = []byte("format")
	// Within a table's bucket.
	headKey, cellsBucket = []byte("head"), []byte("cells")
)

// ErrNoState means that nothing has been run with a state folder.
var ErrNoState = errors.New("no run has been recorded")

// Store is an open state folder.
type Store struct {
	dir  string
	db   *bolt.DB
	lock *filelock.Lock
}

// Open opens a state folder for writing, and makes it if need be. While another
// process has it, Open calls waiting once, and waits.
func Open(ctx context.Context, dir string, waiting func()) (*Store, error) {
	if err := makeFolder(dir); err != nil {
		return nil, fmt.Errorf("make the state folder: %w", err)
	}
	store, err := open(ctx, dir, filelock.Exclusive, waiting)
	if err != nil {
		return nil, err
	}
	if err := store.sweepSources(); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
}

// OpenToRead is Open for a command that changes nothing. It may return ErrNoState.
func OpenToRead(ctx context.Context, dir string, waiting func()) (*Store, error) {
	if _, err := os.Stat(filepath.Join(dir, databaseFile)); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w in %s", ErrNoState, dir)
	}
	return open(ctx, dir, filelock.Shared, waiting)
}

func makeFolder(dir string) error {
	entries, _ := os.ReadDir(dir) // A fault shows again below.
	for _, sub := range []string{logsDir, sourcesDir} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o700); err != nil {
			return err
		}
	}
	if len(entries) > 0 {
		return nil // The folder may hold the user's own files, which git should go on seeing.
	}
	return atomicfile.Write(filepath.Join(dir, ".gitignore"), 0o644, func(w io.Writer) error {
		_, err := io.WriteString(w, "*\n")
		return err
	})
}

func open(ctx context.Context, dir string, mode filelock.Mode, waiting func()) (*Store, error) {
	lock, err := filelock.Try(filepath.Join(dir, lockFile), mode)
	if errors.Is(err, filelock.ErrBusy) {
		waiting()
		lock, err = filelock.Wait(ctx, filepath.Join(dir, lockFile), mode)
	}
	if err != nil {
		return nil, err
	}
	store := &Store{dir: dir, lock: lock}
	if err := store.openDatabase(mode == filelock.Shared); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
}

func (s *Store) path() string { return filepath.Join(s.dir, databaseFile) }

func (s *Store) openDatabase(readOnly bool) error {
	switch info, err := os.Stat(s.path()); {
	case errors.Is(err, fs.ErrNotExist):
		if err := create(s.path()); err != nil {
			return fmt.Errorf("create %s: %w", s.path(), err)
		}
	case err != nil:
		return err
	case info.Size() == 0: // bbolt would take it for a new database.
		return s.damaged("it is empty")
	}
	err := s.guard(func() (err error) {
		s.db, err = bolt.Open(s.path(), 0o600, &bolt.Options{ReadOnly: readOnly, FreelistType: bolt.FreelistMapType})
		if pathError := new(fs.PathError); err != nil && !errors.As(err, &pathError) {
			return s.damaged(err)
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.view(func(tx *bolt.Tx) error {
		meta := tx.Bucket(metaBucket)
		if meta == nil {
			return s.damaged("it has no format version")
		}
		if found := string(meta.Get(formatKey)); found != format {
			return fmt.Errorf("%s has format %q, and this gpumatrix reads format %s; use a newer gpumatrix", s.path(), found, format)
		}
		return nil
	})
}

// create builds the database under another name, because a half-made one would not open.
func create(path string) error {
	draft := path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	db, err := bolt.Open(draft, 0o600, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		for _, name := range [][]byte{metaBucket, runsBucket, plansBucket, tasksBucket, resultsBucket, locksBucket, tablesBucket, archsBucket, memoryBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return tx.Bucket(metaBucket).Put(formatKey, []byte(format))
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// Close lets another process have the state folder.
func (s *Store) Close() error {
	defer s.lock.Release()
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}

func (s *Store) damaged(why any) error {
	return fmt.Errorf("%s is damaged (%v); restore a copy of it, or move it away to start a new table", s.path(), why)
}

// guard turns into an error the panic with which bbolt meets a damaged page.
func (s *Store) guard(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = s.damaged(fault)
		}
	}()
	err = do()
	if errors.Is(err, errUnreadable) {
		return s.damaged(err)
	}
	return err
}

func (s *Store) view(read func(*bolt.Tx) error) error {
	return s.guard(func() error { return s.db.View(read) })
}

func (s *Store) update(write func(*bolt.Tx) error) error {
	if err := s.guard(func() error { return s.db.Update(write) }); err != nil {
		return fmt.Errorf("write to %s: %w", s.path(), err)
	}
	return nil
}

// number is a key that sorts as its number does.
func number(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

var errUnreadable = errors.New("a record is unreadable")

func decode[T any](data []byte) (value T, err error) {
	if err := json.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return value, nil
}

func put(bucket *bolt.Bucket, key []byte, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return bucket.Put(key, data)
}
