package worker

import (
	"sync"

	"github.com/gpumatrix/gpumatrix/internal/subprocess"
	"github.com/gpumatrix/gpumatrix/worker/secrets"
)

// taskLog is an attempt's log. It masks what it is given before it keeps it, so any part may leave the worker at any time.
// It is safe for concurrent use.
type taskLog struct {
	mu      sync.Mutex // guards masking and inLine, and the order of what is kept
	masking secrets.Stream
	// inLine is set if the last write did not end its line.
	inLine bool
	kept   subprocess.Output
}

func (l *taskLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(data) > 0 {
		l.inLine = data[len(data)-1] != '\n'
	}
	_, err := l.kept.Write(l.masking.Add(data))
	return len(data), err
}

// endLine ends a line that a command has left open.
func (l *taskLog) endLine() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.inLine {
		_, _ = l.kept.Write(l.masking.Add([]byte{'\n'})) // It cannot fail.
		l.inLine = false
	}
}

// end returns all that is kept, once no more will be written.
func (l *taskLog) end() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = l.kept.Write(l.masking.End()) // It cannot fail.
	return l.kept.Bytes()
}
