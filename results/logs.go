package results

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
)

// logFiles is the file to which each open run's small logs are added. One file for each log would
// take longer to make than a short test does to run.
type logFiles struct {
	mu   sync.Mutex // guards open
	open map[uint64]*logFile
	// live keeps a reader of a live log from seeing half of a write.
	// Each log has one of these by its name, so that a slow write holds up few others.
	live  [64]sync.RWMutex
	short shortLogs
}

func (l *logFiles) lockOf(name string) *sync.RWMutex {
	return &l.live[crc32.ChecksumIEEE([]byte(fileOfLog(name)))%uint32(len(l.live))]
}

// logFile is written by one process alone, so that what a power cut takes off its end is never written over.
type logFile struct {
	*os.File
	name string
	size int64
}

// LostLog is the name of a log that could not be stored.
const LostLog = "lost"

// WriteLog stores a small log of an open run, and returns its name: FILE@OFFSET+SIZE.
func (s *Store) WriteLog(run uint64, log []byte) (name string, err error) {
	s.logs.mu.Lock()
	defer s.logs.mu.Unlock()
	file := s.logs.open[run]
	if file == nil {
		file = &logFile{name: fmt.Sprintf("%d/%s.log", run, strings.ToLower(rand.Text()[:8]))}
		file.File, err = s.createLogFile(file.name, os.O_EXCL)
		if err != nil {
			return "", fmt.Errorf("store a log: %w", err)
		}
		s.logs.open[run] = file
	}
	if _, err := file.WriteAt(log, file.size); err != nil {
		return "", fmt.Errorf("store a log: %w", err)
	}
	name = fmt.Sprintf("%s@%d+%d", file.name, file.size, len(log))
	file.size += int64(len(log))
	return name, nil
}

func (s *Store) createLogFile(name string, flag int) (*os.File, error) {
	path := filepath.Join(s.dir, logsDir, name)
	flag |= os.O_RDWR | os.O_CREATE | syscall.O_NONBLOCK // Go would otherwise set and clear the last, with four more calls.
	file, err := os.OpenFile(path, flag, 0o600)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, flag, 0o600)
}

// CloseLog closes the file to which a run's small logs are added, and gives its short live logs files of their own. A later WriteLog opens another.
func (s *Store) CloseLog(run uint64) {
	s.fileShortLogs(fmt.Sprintf("%d/", run))
	s.logs.close(func(open uint64) bool { return open == run })
}

func (l *logFiles) close(unwanted func(run uint64) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for run, file := range l.open {
		if unwanted(run) {
			_ = file.Close() // Logs are not promised to survive a failing disk.
			delete(l.open, run)
		}
	}
}

func fileOfLog(name string) string {
	file, _, _ := strings.Cut(name, "@")
	return file
}

func (s *Store) readLog(name string) ([]byte, error) {
	if isLiveLog(name) {
		log, _, err := s.readLiveLog(name, 0)
		return log, err
	}
	path := filepath.Join(s.dir, logsDir, fileOfLog(name))
	var offset, size int64
	if _, err := fmt.Sscanf(name[len(fileOfLog(name)):], "@%d+%d", &offset, &size); err != nil {
		return os.ReadFile(path) // Earlier releases gave a large log, or every log, a plain file of its own.
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	log := make([]byte, size)
	_, err = file.ReadAt(log, offset)
	return log, errors.Join(err, file.Close())
}

// LastLogs returns the last log of each of a run's cells that is named. It leaves out those that cannot be read.
func (s *Store) LastLogs(run uint64, cells map[string]bool) (logs map[string][]byte, err error) {
	var names map[string]string
	err = s.view(func(tx *bolt.Tx) (err error) {
		names, err = lastLogNames(tx, run, cells)
		return err
	})
	logs = map[string][]byte{}
	for cell, name := range names {
		log, readErr := s.readLog(name)
		if readErr == nil {
			logs[cell] = log
		}
	}
	return logs, err
}

func lastLogNames(tx *bolt.Tx, run uint64, cells map[string]bool) (map[string]string, error) {
	if len(cells) == 0 || tx.Bucket(resultsBucket).Bucket(number(run)) == nil {
		return nil, nil
	}
	ids, err := cellIDs(tx, run)
	if err != nil {
		return nil, err
	}
	names := map[string]string{}
	for position, id := range ids {
		if !cells[id] {
			continue
		}
		record, err := recordAt(tx, run, position)
		if err != nil {
			return nil, err
		}
		if len(record.Logs) > 0 {
			names[id] = record.Logs[len(record.Logs)-1]
		}
	}
	return names, nil
}

// CopyLogs writes the logs of a cell's current result, and then those of a later result
// that the table did not take.
func (s *Store) CopyLogs(w io.Writer, entry Entry) error {
	for _, record := range entry.Records() {
		if err := s.copyLogs(w, record.Heading(), record.Logs); err != nil {
			return err
		}
	}
	return nil
}

// CopyBuildLogs writes the logs of a record's build.
func (s *Store) CopyBuildLogs(w io.Writer, record Record) error {
	return s.copyLogs(w, record.BuildHeading(), record.BuildLogs)
}

func (s *Store) copyLogs(w io.Writer, heading string, names []string) error {
	_, err := w.Write(append([]byte(heading), s.ReadLogs(names, LogCursor{})...))
	return err
}

// Heading is the line that says whose log follows, and how the cell ended.
func (r Record) Heading() string {
	heading := fmt.Sprintf("### %s, run %d, %s: %s: %s", r.ID, r.Run, r.CheckedAt.Format(time.RFC3339), r.Verdict, r.Detail)
	return strings.TrimSuffix(heading, ": ") + "\n"
}

// BuildHeading is Heading for the cell's build. The record has no Build if that never ended.
func (r Record) BuildHeading() string {
	if r.Build == nil {
		return fmt.Sprintf("### the build of %s, run %d: %s: %s\n", r.ID, r.Run, r.Verdict, r.Detail)
	}
	state := "succeeded"
	if !r.Build.Succeeded {
		state = string(r.Verdict) + ": " + r.Detail
	}
	return fmt.Sprintf("### build %s, run %d: %s\n", r.Build.ID, r.Run, state)
}

// whyUnread is the line that takes the place of a log.
func whyUnread(name string, err error) []byte {
	switch {
	case name == LostLog:
		return []byte("==> a part of the log could not be stored\n")
	case errors.Is(err, fs.ErrNotExist):
		return []byte("==> a part of the log is no longer kept\n")
	}
	return fmt.Appendf(nil, "==> a part of the log is lost: %v\n", err)
}

// checkNoForeignLogs refuses to start a state folder where pruning would take the user's own logs for a run's.
func checkNoForeignLogs(dir string) error {
	for _, ours := range []string{lockFile, databaseFile} {
		if _, err := os.Stat(filepath.Join(dir, ours)); err == nil {
			return nil
		}
	}
	logs, _ := fs.Glob(os.DirFS(dir), logsDir+"/[1-9]*/*.log") // The pattern is valid.
	if len(logs) == 0 {
		return nil
	}
	const message = "%s holds %s, where gpumatrix would keep and prune its own logs; give --state another folder"
	return &UnusableError{fmt.Sprintf(message, dir, logs[0])}
}

// RunOfLog returns the run that wrote a log. For a result that was reused, that is an earlier one.
func RunOfLog(name string) uint64 {
	dir, _, _ := strings.Cut(name, "/")
	run, _ := strconv.ParseUint(dir, 10, 64) // No run is 0.
	return run
}
