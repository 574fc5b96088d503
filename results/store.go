// Package results is the store: runs, verdicts, locks and tables in bbolt, with logs,
// source archives, outputs and artifacts in files beside it.
//
// A commit is whole and on disk when it returns, so the store opens after a crash at
// any moment. One process has a state folder at a time; within it a Store is safe for
// concurrent use. A damaged or newer database is refused and left as it is.
package results

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	bolt "go.etcd.io/bbolt"

	"github.com/gpumatrix/gpumatrix/internal/filelock"
	"github.com/gpumatrix/gpumatrix/internal/files"
)

const (
	databaseFile = "gpumatrix.db"
	lockFile     = "lock"
	logsDir      = "logs"
	sourcesDir   = "sources"
)

// ErrNoState means that nothing has been run with a state folder.
var ErrNoState = errors.New("no run has been recorded")

// ErrBusy means that another process has a state folder.
var ErrBusy = filelock.ErrBusy

// UnusableError means that a database is damaged, or of a newer format.
type UnusableError struct{ message string }

func (e *UnusableError) Error() string { return e.message }

// Store is an open state folder.
type Store struct {
	dir  string
	db   *bolt.DB
	lock *filelock.Lock
	logs logFiles
	// writable is set once Open has found the folder fit for writing.
	writable bool
	// writing is held by each write, and by the part of Check that must see none.
	writing sync.Mutex
	// summaries is used only within a write.
	summaries summaries
	// pruningFiles is held while a run's files are held for reuse, or taken away.
	pruningFiles sync.Mutex
	// damage is set once Check has found some. Nothing is written after that.
	damage atomic.Pointer[UnusableError]
}

// Open opens a state folder for writing, and makes it if need be. It first checks the whole database.
// While another process has it, Open calls waiting once, and waits. If waiting is nil, it returns ErrBusy.
func Open(ctx context.Context, dir string, waiting func()) (*Store, error) {
	if err := checkNoForeignLogs(dir); err != nil {
		return nil, err
	}
	if err := makeLayout(dir); err != nil {
		return nil, fmt.Errorf("make the state folder: %w", err)
	}
	s, found, err := open(ctx, dir, filelock.Exclusive, waiting)
	if err != nil {
		return nil, err
	}
	if err := s.prepareForWriting(found); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func makeLayout(dir string) error {
	if err := MakeFolder(dir); err != nil {
		return err
	}
	for _, name := range []string{logsDir, sourcesDir} {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			return err
		}
		if err := files.CheckWritable(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// prepareForWriting checks the database, migrates it from the format that was found, and removes what a crash left.
func (s *Store) prepareForWriting(found int) error {
	if err := s.Check(); err != nil {
		return err
	}
	if found < format {
		if err := s.update(func(tx *bolt.Tx) error { return migrate(tx, found) }); err != nil {
			return err
		}
	}
	s.emptyShortLogs()
	s.writable = true
	return s.sweepSources()
}

// OpenToRead is Open for a command that changes nothing but an older format. It may return ErrNoState.
func OpenToRead(ctx context.Context, dir string, waiting func()) (*Store, error) {
	if _, err := os.Stat(filepath.Join(dir, databaseFile)); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w in %s", ErrNoState, dir)
	}
	s, found, err := open(ctx, dir, filelock.Shared, waiting)
	if err != nil || found == format {
		return s, err
	}
	if err := s.Close(); err != nil {
		return nil, err
	}
	return Open(ctx, dir, waiting)
}

// MakeFolder makes a state folder that git ignores, unless there is one.
func MakeFolder(dir string) error {
	entries, _ := os.ReadDir(dir) // An error shows again below.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if len(entries) > 0 {
		return nil // The folder may hold the user's own files, which git should go on seeing.
	}
	return ignoreInGit(dir)
}

func ignoreInGit(dir string) error {
	return files.WriteAtomically(filepath.Join(dir, ".gitignore"), 0o644, func(w io.Writer) error {
		_, err := io.WriteString(w, "*\n")
		return err
	})
}

func open(ctx context.Context, dir string, mode filelock.Mode, waiting func()) (s *Store, found int, err error) {
	lock, err := filelock.Try(filepath.Join(dir, lockFile), mode)
	if errors.Is(err, ErrBusy) && waiting != nil {
		waiting()
		lock, err = filelock.Wait(ctx, filepath.Join(dir, lockFile), mode)
	}
	if err != nil {
		return nil, 0, err
	}
	s = &Store{dir: dir, lock: lock, summaries: summaries{}, logs: logFiles{open: map[uint64]*logFile{}}}
	if err := s.openDatabase(mode == filelock.Shared); err != nil {
		return nil, 0, errors.Join(err, s.Close())
	}
	found, err = s.storedFormat()
	if err != nil {
		return nil, 0, errors.Join(err, s.Close())
	}
	s.loadShortLogs()
	return s, found, nil
}

// Dir is the state folder.
func (s *Store) Dir() string { return s.dir }

// Revision changes with each write.
func (s *Store) Revision() (revision int, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		revision = tx.ID()
		return nil
	})
	return revision, err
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
	case info.Size() == 0: // bbolt would take the file for a new database.
		return s.damaged("it is empty")
	}
	err := catchPanic(func() (err error) {
		s.db, err = bolt.Open(s.path(), 0o600, &bolt.Options{ReadOnly: readOnly, FreelistType: bolt.FreelistMapType})
		return err
	})
	if errors.As(err, new(syscall.Errno)) { // The system refused, as for a lack of memory or permission.
		return fmt.Errorf("open %s: %w", s.path(), err)
	}
	if err != nil {
		return s.damaged(err)
	}
	return nil
}

// Close lets another process have the state folder.
func (s *Store) Close() error {
	defer s.lock.Release()
	s.logs.close(func(uint64) bool { return true })
	if s.writable {
		s.emptyShortLogs()
	}
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}

func (s *Store) view(read func(*bolt.Tx) error) error {
	return s.diagnose(catchPanic(func() error { return s.db.View(read) }))
}

func (s *Store) update(write func(*bolt.Tx) error) error {
	err := s.diagnose(catchPanic(func() error {
		s.writing.Lock()
		defer s.writing.Unlock()
		if damage := s.damage.Load(); damage != nil {
			return damage
		}
		return s.db.Update(write)
	}))
	if err != nil {
		return fmt.Errorf("write to %s: %w", s.path(), err)
	}
	return nil
}
