package results

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Most live logs stay short, and a file for each would take a fifth of a busy server's time. Until it outgrows maxShortLog, such a log
// is in memory, and in a block of shortLogsFile in case the process is killed. A block has a checksum, a length, a line with the log's name, and the text.
const (
	shortLogsFile    = "short-live-logs"
	maxShortLog      = 4 << 10
	shortBlockBytes  = 2 * maxShortLog
	shortHeaderBytes = 8
)

// shortLogs is those logs. Whoever writes one holds the lock of its name.
type shortLogs struct {
	mu sync.Mutex // guards the rest
	// file is nil until it is first written.
	file   *os.File
	byName map[string]shortLog
	// free has the offsets of blocks that can be used again.
	free []int64
}

type shortLog struct {
	text  []byte
	block int64
}

func (s *Store) shortLogsPath() string { return filepath.Join(s.dir, logsDir, shortLogsFile) }

// ShortLiveLog returns a live log that has no file of its own, or nil. It must not be changed.
func (s *Store) ShortLiveLog(name string) []byte {
	s.logs.short.mu.Lock()
	defer s.logs.short.mu.Unlock()
	return s.logs.short.byName[name].text
}

func (s *Store) putShortLog(name string, text []byte) (err error) {
	short := &s.logs.short
	short.mu.Lock()
	defer short.mu.Unlock()
	if short.file == nil {
		short.file, err = s.createLogFile(shortLogsFile, os.O_TRUNC)
		if err != nil {
			return err
		}
	}
	log, known := short.byName[name]
	if !known {
		log.block = short.takeBlock()
	}
	log.text = text
	short.byName[name] = log
	_, err = short.file.WriteAt(encodeShortLog(name, text), log.block)
	return err
}

func (l *shortLogs) takeBlock() int64 {
	last := len(l.free) - 1
	if last < 0 {
		return int64(len(l.byName)) * shortBlockBytes
	}
	block := l.free[last]
	l.free = l.free[:last]
	return block
}

// forget leaves the block as it is. After a kill, it then gives a file that nothing names, which is pruned with its run.
func (l *shortLogs) forget(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if log, ok := l.byName[name]; ok {
		l.free = append(l.free, log.block)
		delete(l.byName, name)
	}
}

func encodeShortLog(name string, text []byte) []byte {
	block := make([]byte, shortHeaderBytes, shortHeaderBytes+len(name)+1+len(text))
	block = append(append(append(block, name...), '\n'), text...)
	binary.BigEndian.PutUint32(block, crc32.ChecksumIEEE(block[shortHeaderBytes:]))
	binary.BigEndian.PutUint32(block[4:], uint32(len(block)-shortHeaderBytes))
	return block
}

// decodeShortLog refuses a block that was written in part, since the rest of it is another cell's.
func decodeShortLog(block []byte) (name string, text []byte, ok bool) {
	if len(block) < shortHeaderBytes {
		return "", nil, false
	}
	sum, length, content := binary.BigEndian.Uint32(block), binary.BigEndian.Uint32(block[4:]), block[shortHeaderBytes:]
	content = content[:min(length, uint32(len(content)))]
	name, rest, _ := strings.Cut(string(content), "\n")
	return name, []byte(rest), crc32.ChecksumIEEE(content) == sum && filepath.IsLocal(name) && strings.HasSuffix(name, liveLogSuffix)
}

// loadShortLogs reads those that a killed process left, or that were under way during a backup.
func (s *Store) loadShortLogs() {
	s.logs.short.byName = map[string]shortLog{}
	blocks, _ := os.ReadFile(s.shortLogsPath()) // A state folder opens without its logs.
	for block := range slices.Chunk(blocks, shortBlockBytes) {
		name, text, ok := decodeShortLog(block)
		if ok && len(text) > len(s.ShortLiveLog(name)) {
			s.logs.short.byName[name] = shortLog{text: text}
		}
	}
}

// fileShortLogs gives a file of its own to each short log whose name has a prefix.
func (s *Store) fileShortLogs(prefix string) {
	s.logs.short.mu.Lock()
	names := slices.Collect(maps.Keys(s.logs.short.byName))
	s.logs.short.mu.Unlock()
	for _, name := range names {
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		lock := s.logs.lockOf(name)
		lock.Lock()
		_ = s.fileShortLog(name) // Logs are not promised to survive a failing disk.
		lock.Unlock()
	}
}

// fileShortLog does nothing for a log that is not among the short ones.
func (s *Store) fileShortLog(name string) error {
	text := s.ShortLiveLog(name)
	if text == nil {
		return nil
	}
	if _, err := s.appendToLogFile(name, 0, text); err != nil {
		return err
	}
	s.logs.short.forget(name)
	return nil
}

// staysShort reports whether a live log can grow to a length without a file of its own.
func (s *Store) staysShort(name string, length int64) bool {
	if length > maxShortLog {
		return false
	}
	if s.ShortLiveLog(name) != nil {
		return true
	}
	_, err := os.Lstat(filepath.Join(s.dir, logsDir, name))
	return errors.Is(err, fs.ErrNotExist)
}

// emptyShortLogs gives each its own file, and removes the shared one.
func (s *Store) emptyShortLogs() {
	s.fileShortLogs("")
	short := &s.logs.short
	short.mu.Lock()
	defer short.mu.Unlock()
	if short.file != nil {
		_ = short.file.Close() // What it holds has been copied.
	}
	short.file, short.byName, short.free = nil, map[string]shortLog{}, nil
	_ = os.Remove(s.shortLogsPath()) // Most often there is none.
}
