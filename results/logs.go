package results

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
)

// LogName is where the log of one attempt at a task is kept.
func LogName(run uint64, task string, attempt int) string {
	sum := sha256.Sum256([]byte(task))
	return fmt.Sprintf("%d/%x-%d.log", run, sum[:10], attempt)
}

// WriteLog stores a log under a LogName.
func (s *Store) WriteLog(name string, log []byte) error {
	path := filepath.Join(s.dir, logsDir, name)
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = os.WriteFile(path, log, 0o600)
	}
	if err != nil {
		return fmt.Errorf("store a log: %w", err)
	}
	return nil
}

// LastLogs returns the last log of each of a run's cells that is named.
func (s *Store) LastLogs(run uint64, cells map[string]bool) (logs map[string][]byte, err error) {
	names := map[string]string{}
	err = s.view(func(tx *bolt.Tx) error {
		bucket := tx.Bucket(resultsBucket).Bucket(number(run))
		if bucket == nil || len(cells) == 0 {
			return nil
		}
		return eachRecord(bucket, func(record Record) {
			if cells[record.ID] && len(record.Logs) > 0 {
				names[record.ID] = record.Logs[len(record.Logs)-1]
			}
		})
	})
	logs = map[string][]byte{}
	for cell, name := range names {
		logs[cell], _ = os.ReadFile(filepath.Join(s.dir, logsDir, name)) // One that is no longer kept is empty.
	}
	return logs, err
}

// CopyLogs writes the logs behind a cell's standing, and then those of a later result
// that the table did not take.
func (s *Store) CopyLogs(w io.Writer, entry Entry) error {
	for _, record := range entry.records() {
		heading := fmt.Sprintf("### %s, run %d, %s: %s: %s", record.ID, record.Run, record.CheckedAt.Format(time.RFC3339), record.Verdict, record.Detail)
		text := []byte(strings.TrimSuffix(heading, ": ") + "\n")
		for _, name := range record.Logs {
			log, err := os.ReadFile(filepath.Join(s.dir, logsDir, name))
			if errors.Is(err, fs.ErrNotExist) {
				log = []byte("==> a part of the log is no longer kept\n")
			} else if err != nil {
				log = fmt.Appendf(nil, "==> a part of the log is lost: %v\n", err)
			}
			text = append(text, log...)
		}
		if _, err := w.Write(text); err != nil {
			return err
		}
	}
	return nil
}
