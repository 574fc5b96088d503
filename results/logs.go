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
