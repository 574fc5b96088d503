package partial

import "io"

// ends keeps a file's first and last bytes. A zip archive's reader goes back and forth between
// its directory at the end and its first headers, and a conda package has its list of files there too.
type ends struct {
	file       io.ReaderAt
	head, tail []byte
	// tailAt is where tail starts. It is fetched once it is needed.
	tailAt, size int64
}

// keepEnds is for a file of more than minRange bytes.
func keepEnds(file io.ReaderAt, size int64) (*io.SectionReader, error) {
	e := &ends{file: file, head: make([]byte, minRange), tailAt: max(minRange, size-minRange), size: size}
	if _, err := file.ReadAt(e.head, 0); err != nil {
		return nil, err
	}
	return io.NewSectionReader(e, 0, size), nil
}

// ReadAt expects to stay within the file, as a SectionReader sees to.
func (e *ends) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) && err == nil {
		switch at := offset + int64(n); {
		case at < minRange:
			n += copy(p[n:], e.head[at:])
		case at < e.tailAt:
			var more int
			more, err = e.file.ReadAt(p[n:min(int64(len(p)), e.tailAt-offset)], at)
			n += more
		case e.tail == nil:
			err = e.fetchTail()
		default:
			n += copy(p[n:], e.tail[at-e.tailAt:])
		}
	}
	return n, err
}

func (e *ends) fetchTail() error {
	tail := make([]byte, e.size-e.tailAt)
	if _, err := e.file.ReadAt(tail, e.tailAt); err != nil {
		return err
	}
	e.tail = tail
	return nil
}
