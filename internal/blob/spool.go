package blob

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"time"
)

const (
	// spoolLifetime is how long a spooled blob outlasts its last use.
	spoolLifetime = 5 * time.Minute
	maxSpooled    = 256
)

// Spool holds temporary blobs on their way in or out, each under a random key. Their files
// have no name, so a crash leaves none behind. It is safe for concurrent use.
type Spool struct {
	dir       string
	maxUpload int64

	mu    sync.Mutex // guards blobs
	blobs map[string]spooled
}

type spooled struct {
	file   *os.File
	expiry *time.Timer
}

// NewSpool returns a spool that keeps its files on the file system of dir.
func NewSpool(dir string, maxUpload int64) *Spool {
	return &Spool{dir: dir, maxUpload: maxUpload, blobs: map[string]spooled{}}
}

// NewKey returns a key under which to upload to a Spool.
func NewKey() string { return rand.Text() }

// Add spools what fill writes, and returns the key by which it can be downloaded.
func (s *Spool) Add(fill func(io.Writer) error) (key string, err error) {
	file, err := s.newFile()
	if err != nil {
		return "", err
	}
	if err := fill(file); err != nil {
		return "", errors.Join(err, file.Close())
	}
	key = NewKey()
	return key, s.put(key, file)
}

// Open returns a reader of a blob, or nil if the blob is gone.
func (s *Spool) Open(key string) io.Reader {
	file := s.find(key)
	if file == nil {
		return nil
	}
	return io.NewSectionReader(file, 0, math.MaxInt64)
}

// Download answers a request of a download.
func (s *Spool) Download(request Request[string]) (Reply, error) {
	file := s.find(request.Key)
	if file == nil {
		return Reply{Lost: true}, nil
	}
	return ReadChunk(file, request.Offset)
}

// Upload answers a request of an upload. The first chunk creates the blob.
func (s *Spool) Upload(request Request[string]) (Reply, error) {
	if request.Offset == 0 {
		file, err := s.newFile()
		if err != nil {
			return Reply{}, err
		}
		if err := s.put(request.Key, file); err != nil {
			return Reply{}, err
		}
	}
	file := s.find(request.Key)
	if file == nil {
		return Reply{Lost: true}, nil
	}
	return WriteChunk(file, request, s.maxUpload)
}

// Remove frees a blob before it would expire.
func (s *Spool) Remove(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if blob, ok := s.blobs[key]; ok {
		blob.expiry.Stop()
		_ = blob.file.Close() // No one will read it.
		delete(s.blobs, key)
	}
}

func (s *Spool) newFile() (*os.File, error) {
	file, err := os.CreateTemp(s.dir, "spool-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// put takes over a file. If the key is in use, as when a first chunk is repeated, the earlier file stays.
func (s *Spool) put(key string, file *os.File) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.blobs[key]; ok {
		return file.Close()
	}
	if len(s.blobs) >= maxSpooled {
		return errors.Join(fmt.Errorf("%d transfers are under way; try again in a few minutes", maxSpooled), file.Close())
	}
	s.blobs[key] = spooled{file, time.AfterFunc(spoolLifetime, func() { s.Remove(key) })}
	return nil
}

// find returns nil for a blob that is gone, and puts off the expiry of any other.
func (s *Spool) find(key string) *os.File {
	s.mu.Lock()
	defer s.mu.Unlock()
	blob, ok := s.blobs[key]
	if ok {
		blob.expiry.Reset(spoolLifetime)
	}
	return blob.file
}
