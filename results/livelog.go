package results

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gpumatrix/gpumatrix/internal/blob"
	"github.com/gpumatrix/gpumatrix/internal/subprocess"
)

// A live log is stored as it comes, in a file of bounded size that keeps what a subprocess.Output does. The file has a line
// with the length of the whole log, then the log's head, and then its tail as a ring. Offsets are always those of the whole log.
const (
	liveLogSuffix      = ".live.log"
	liveLogHeader      = "%019d\n"
	liveLogHeaderBytes = 20
	maxLogOffset       = 1 << 60
)

// AttemptState ends the name of a live log whose worker has sent no report. Such a log may have no file.
type AttemptState string

// The states. All but the first are stored.
const (
	AttemptRunning   AttemptState = "@running"
	AttemptLost      AttemptState = "@lost"
	AttemptCancelled AttemptState = "@cancelled"
)

// lastLine is what a reader is told after the log.
func (a AttemptState) lastLine() string {
	switch a {
	case AttemptLost:
		return "==> this attempt ends here, because its worker was stopped or lost\n"
	case AttemptCancelled:
		return "==> this attempt ends here, because its run was cancelled\n"
	default:
		return ""
	}
}

// LiveLogName names a log that is stored as it comes. The key tells it from the run's other such logs.
func LiveLogName(run uint64, key string) string {
	return fmt.Sprintf("%d/%s%s", run, key, liveLogSuffix)
}

// InPlaceOf extends a name from WriteLog to FILE@OFFSET+SIZE@KEY, for the whole of a live log. A follower of that log then goes on where it was.
func InPlaceOf(name, liveLog string) string {
	return name + "@" + strings.TrimSuffix(path.Base(liveLog), liveLogSuffix)
}

// replacedLiveLog returns the live log that InPlaceOf was given, or "".
func replacedLiveLog(name string) string {
	_, place, _ := strings.Cut(name, "@")
	_, key, found := strings.Cut(place, "@")
	if !found {
		return ""
	}
	return LiveLogName(RunOfLog(name), key)
}

func isLiveLog(name string) bool { return strings.HasSuffix(fileOfLog(name), liveLogSuffix) }

// AppendLiveLog stores a chunk of a live log. A chunk may be repeated, and may leave a gap only by bringing a whole new tail.
func (s *Store) AppendLiveLog(name string, offset int64, data []byte) (blob.Reply, error) {
	if offset < 0 || offset > maxLogOffset {
		return blob.Reply{}, fmt.Errorf("a log has no offset %d", offset)
	}
	lock := s.logs.lockOf(name)
	lock.Lock()
	defer lock.Unlock()
	if s.staysShort(name, offset+int64(len(data))) {
		return s.appendToShortLog(name, int(offset), data)
	}
	if err := s.fileShortLog(name); err != nil {
		return blob.Reply{}, err
	}
	return s.appendToLogFile(name, offset, data)
}

func (s *Store) appendToShortLog(name string, offset int, data []byte) (blob.Reply, error) {
	text := s.ShortLiveLog(name)
	if offset > len(text) {
		return blob.Reply{Lost: true}, nil
	}
	if offset+len(data) <= len(text) {
		return blob.Reply{}, nil
	}
	return blob.Reply{}, s.putShortLog(name, slices.Concat(text, data[len(text)-offset:]))
}

func (s *Store) appendToLogFile(name string, offset int64, data []byte) (_ blob.Reply, err error) {
	file, err := s.createLogFile(name, 0)
	if err != nil {
		return blob.Reply{}, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	size, end := liveLogSize(file), offset+int64(len(data))
	if offset > size && (size < subprocess.HeadBytes || len(data) < subprocess.TailBytes) {
		return blob.Reply{Lost: true}, nil
	}
	if end <= size {
		return blob.Reply{}, nil
	}
	header := fmt.Appendf(nil, liveLogHeader, end)
	if size == 0 && end <= subprocess.HeadBytes {
		_, err = file.WriteAt(append(header, data...), 0)
		return blob.Reply{}, err
	}
	stored := max(0, size-offset)
	if err := inLiveLog(file.WriteAt, data[stored:], offset+stored); err != nil {
		return blob.Reply{}, err
	}
	_, err = file.WriteAt(header, 0)
	return blob.Reply{}, err
}

// liveLogSize is 0 for a file that is new or has lost its header. It leaves out what a power cut took off the file's end.
func liveLogSize(file *os.File) (size int64) {
	length, err := file.Seek(0, io.SeekEnd)
	if err != nil || length < liveLogHeaderBytes {
		return 0
	}
	var digits [liveLogHeaderBytes - 1]byte
	_, _ = file.ReadAt(digits[:], 0) // What cannot be read is no number.
	size, _ = strconv.ParseInt(string(digits[:]), 10, 64)
	if held := length - liveLogHeaderBytes; held < subprocess.HeadBytes+subprocess.TailBytes {
		size = min(size, held)
	}
	return max(0, min(size, maxLogOffset))
}

// inLiveLog reads or writes a stretch of a live log, at the places that it has in the file.
func inLiveLog(at func([]byte, int64) (int, error), data []byte, offset int64) error {
	for len(data) > 0 {
		place := min(offset, subprocess.HeadBytes) + max(0, offset-subprocess.HeadBytes)%subprocess.TailBytes
		count := min(int64(len(data)), subprocess.HeadBytes+subprocess.TailBytes-place)
		if _, err := at(data[:count], liveLogHeaderBytes+place); err != nil {
			return err
		}
		data, offset = data[count:], offset+count
	}
	return nil
}

// readLiveLog returns what is kept of a live log from an offset on, and the offset of its end.
func (s *Store) readLiveLog(name string, from int64) (text []byte, end int64, err error) {
	lock := s.logs.lockOf(name)
	lock.RLock()
	defer lock.RUnlock()
	file, err := os.Open(filepath.Join(s.dir, logsDir, fileOfLog(name)))
	if err != nil {
		if short := s.ShortLiveLog(fileOfLog(name)); short != nil {
			return slices.Clone(after(short, from)), max(from, int64(len(short))), nil
		}
		return nil, from, err
	}
	defer func() { _ = file.Close() }() // It is only read.
	from, end = max(0, from), liveLogSize(file)
	if end <= from {
		return nil, from, nil
	}
	headEnd := max(from, min(end, subprocess.HeadBytes))
	tailStart := max(headEnd, end-subprocess.TailBytes)
	head, tail := make([]byte, headEnd-from), make([]byte, end-tailStart)
	if err := errors.Join(inLiveLog(file.ReadAt, head, from), inLiveLog(file.ReadAt, tail, tailStart)); err != nil {
		return nil, from, err
	}
	return subprocess.WithGap(head, tailStart-headEnd, tail), end, nil
}

func after(text []byte, offset int64) []byte { return text[max(0, min(offset, int64(len(text)))):] }

// LogCursor is how much of some logs a reader has had. For a live log's file it has an offset, and for a name that is finished with, 1.
type LogCursor map[string]int64

// ReadLogs returns what the named logs have beyond a cursor, and moves the cursor on. A log that cannot be read leaves a line that says so.
func (s *Store) ReadLogs(names []string, cursor LogCursor) (text []byte) {
	for _, name := range names {
		if isLiveLog(name) {
			text = append(text, s.readOnInLiveLog(name, cursor)...)
			continue
		}
		if cursor[name] != 0 {
			continue
		}
		cursor[name] = 1
		log, err := s.readLog(name)
		if err != nil {
			text = append(text, whyUnread(name, err)...)
			continue
		}
		text = append(text, after(log, cursor[replacedLiveLog(name)])...)
	}
	return text
}

func (s *Store) readOnInLiveLog(name string, cursor LogCursor) []byte {
	file := fileOfLog(name)
	state, finished := AttemptState(name[len(file):]), file+"@ended"
	text, end, err := s.readLiveLog(file, cursor[file])
	cursor[file] = end
	if state == AttemptRunning || cursor[finished] != 0 {
		return text
	}
	cursor[finished] = 1
	switch {
	case state == "" && err != nil:
		return whyUnread(name, err)
	case state != "" && end > 0:
		text = append(text, '\n') // The attempt may have stopped within a line.
	}
	return append(text, state.lastLine()...)
}
