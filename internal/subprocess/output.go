package subprocess

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"
)

// An Output keeps this much of the start and of the end.
const (
	HeadBytes = 128 << 10
	TailBytes = 384 << 10
)

// Output is a writer that keeps the head and the tail of what it is given, in
// bounded memory. Its zero value is ready, and it is safe for concurrent use.
type Output struct {
	mu         sync.Mutex // guards the rest
	head, tail []byte
	total      int64
}

func (o *Output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.total += int64(len(data))
	forHead := min(len(data), HeadBytes-len(o.head))
	o.head = append(o.head, data[:forHead]...)
	o.tail = append(o.tail, data[forHead:]...)
	if len(o.tail) > 2*TailBytes {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-TailBytes:]...)
	}
	return len(data), nil
}

// Bytes is what was kept, with a line in the place of what was not.
func (o *Output) Bytes() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	tail := o.tail[max(0, len(o.tail)-TailBytes):]
	return WithGap(o.head, o.total-int64(len(o.head)+len(tail)), tail)
}

// WithGap joins a head and a tail. A line takes the place of any bytes that were lost between them, and of a character that this has cut.
func WithGap(head []byte, lost int64, tail []byte) []byte {
	if lost == 0 {
		return slices.Concat(head, tail)
	}
	kept := len(head) + len(tail)
	for cut := 1; cut < utf8.UTFMax; cut++ {
		if r, size := utf8.DecodeLastRune(head); r == utf8.RuneError && size == 1 {
			head = head[:len(head)-1]
		}
		if len(tail) > 0 && !utf8.RuneStart(tail[0]) {
			tail = tail[1:]
		}
	}
	lost += int64(kept - len(head) - len(tail))
	return slices.Concat(head, fmt.Appendf(nil, "\n[gpumatrix left out %d bytes here]\n", lost), tail)
}

// Total counts all that was written.
func (o *Output) Total() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.total
}

// From returns the rest of the head or of the tail, from an offset in all that was written. If what was at that offset
// is no longer kept, start is later and data is the whole tail.
func (o *Output) From(offset int64) (start int64, data []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if offset < int64(len(o.head)) {
		return offset, bytes.Clone(o.head[offset:])
	}
	size := int(min(o.total-offset, TailBytes))
	return o.total - int64(size), bytes.Clone(o.tail[len(o.tail)-size:])
}

// LastLine is the last line that is not blank.
func (o *Output) LastLine() string {
	text := bytes.TrimSpace(o.Bytes())
	return string(text[bytes.LastIndexAny(text, "\r\n")+1:])
}
