// Package partial reads parts of packages where they lie, by HTTP range requests.
//
// A package that arrives whole, because it is small or local or its server has no ranges, is checked against its digest. A part
// cannot be, so it has only its size and the archive's own checksums. No error holds an address.
// Packages may be opened concurrently, but each must be read by one goroutine at a time.
package partial

import (
	"bufio"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/worker/provider"
)

const (
	// A request asks for minRange bytes, and for all the rest once the reader goes straight on.
	// Each request costs a round trip, while a response that is given up early costs little.
	minRange = 256 << 10
	// maxWhole bounds a download whose size the lock does not give.
	maxWhole = 16 << 30
	// stallTimeout is how long a server may send nothing.
	stallTimeout = 3 * time.Minute
)

var errStalled = errors.New("the server stopped sending")

// Files opens packages, and closes them all together.
type Files struct {
	// dir takes those that arrive whole.
	dir string

	mu   sync.Mutex // guards open
	open []io.Closer
}

// NewFiles touches nothing until it is used.
func NewFiles(dir string) *Files { return &Files{dir: dir} }

func (f *Files) add(file io.Closer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.open = append(f.open, file)
}

// Close ends every download.
func (f *Files) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range f.open {
		_ = file.Close() // Nothing that was written is needed any more.
	}
}

// Open gives a package's bytes, which are fetched as they are read.
func (f *Files) Open(ctx context.Context, archive provider.Archive) (*io.SectionReader, error) {
	address, err := url.Parse(archive.URL)
	if err != nil {
		return nil, errors.New("its address is not a URL")
	}
	if address.Scheme == "file" {
		file, err := os.Open(address.Path)
		if err != nil {
			return nil, errors.Unwrap(err)
		}
		f.add(file)
		return checked(file, file, archive.Package)
	}
	r := &ranges{ctx: ctx, url: archive.URL}
	f.add(r)
	if err := r.request(0, minRange); err != nil {
		return nil, err
	}
	if r.partial && r.size > minRange {
		if archive.Size > 0 && r.size != archive.Size {
			return nil, fmt.Errorf("it has %d bytes, and the index gives %d", r.size, archive.Size)
		}
		return keepEnds(r, r.size)
	}
	file, err := os.CreateTemp(f.dir, "package-")
	if err != nil {
		return nil, err
	}
	f.add(file)
	return checked(io.TeeReader(r, file), file, archive.Package)
}

// checked reads content to its end, and returns the file that holds the same if it has the package's digest.
func checked(content io.Reader, file *os.File, pkg matrix.Package) (*io.SectionReader, error) {
	digest, want := sha256.New(), pkg.SHA256
	if want == "" {
		digest, want = md5.New(), pkg.MD5
	}
	size, err := io.Copy(digest, io.LimitReader(content, cmp.Or(pkg.Size, maxWhole)+1))
	if err != nil {
		return nil, err
	}
	if hex.EncodeToString(digest.Sum(nil)) != want {
		return nil, errors.New("it does not have the checksum that the index gives")
	}
	return io.NewSectionReader(file, 0, size), nil
}

// ranges is a file on a server. It keeps one response open, since most reads follow on from the last.
type ranges struct {
	ctx context.Context
	url string
	// size is the whole file's. It is known only if partial is set, which says that the server has ranges.
	size    int64
	partial bool

	// body has the bytes from at to end.
	body    io.ReadCloser
	at, end int64
	// buffered reads body. HTTP/2 acknowledges every read, and an inflater's are small.
	buffered *bufio.Reader
	cancel   context.CancelCauseFunc
	stall    *time.Timer
}

func (r *ranges) request(offset, length int64) error {
	_ = r.Close() // What is left of the last response is not wanted.
	ctx, cancel := context.WithCancelCause(r.ctx)
	r.cancel, r.stall = cancel, time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	defer r.stall.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return errors.New("its address is not a URL")
	}
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // Close does that.
	if err != nil {
		return errors.Unwrap(err) // The wrapper repeats the address.
	}
	r.body, r.buffered = response.Body, bufio.NewReaderSize(response.Body, minRange)
	if response.StatusCode == http.StatusOK && !r.partial {
		return nil
	}
	if response.StatusCode != http.StatusPartialContent {
		return fmt.Errorf("the server answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	var first, last, size int64
	_, err = fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &size)
	if err != nil || first != offset || last < first || r.partial && size != r.size {
		return errors.New("the server sent other bytes than were asked for")
	}
	r.at, r.end, r.size, r.partial = first, last+1, size, true
	return nil
}

// Read reads on in the open response.
func (r *ranges) Read(p []byte) (int, error) {
	r.stall.Reset(stallTimeout)
	defer r.stall.Stop()
	n, err := r.buffered.Read(p)
	r.at += int64(n)
	return n, err
}

// ReadAt expects to stay within the file, as a SectionReader sees to.
func (r *ranges) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) && err == nil {
		switch at := offset + int64(n); {
		case r.at < at && at < min(r.end, r.at+minRange):
			_, err = io.CopyN(io.Discard, r, at-r.at) // A short way on is cheaper than a new request.
		case at != r.at:
			err = r.request(at, minRange)
		case at == r.end:
			err = r.request(at, r.size-at)
		default:
			var more int
			more, err = io.ReadFull(r, p[n:min(int64(len(p)), r.end-offset)])
			n += more
		}
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF // It is the response that has ended, and not the file.
	}
	return n, err
}

// Close ends the open response.
func (r *ranges) Close() (err error) {
	if r.body != nil {
		err = r.body.Close()
	}
	if r.cancel != nil {
		r.cancel(nil)
	}
	r.body, r.buffered, r.at, r.end = nil, nil, -1, -1
	return err
}
