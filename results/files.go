package results

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/gpumatrix/gpumatrix/internal/blob"
	"github.com/gpumatrix/gpumatrix/internal/files"
	"github.com/gpumatrix/gpumatrix/matrix"
)

// Outputs and artifacts lie in files/RUN/SHA256. Each run has its own folder, so to know a hash
// gives no access to another run's file. A file gets that name only once its content has been checked.

const (
	filesDir = "files"
	// partSuffix ends the name of a file that is still being uploaded.
	partSuffix = ".part"
	// reusedMarker, in a run's folder, has the time at which a later run last took up its files.
	reusedMarker = "reused"
	// diskReserve is the space that uploads leave for the database, which cannot do without.
	diskReserve = 256 << 20
)

// ErrFileGone means that an output or an artifact has been pruned.
var ErrFileGone = errors.New("is no longer kept")

func (s *Store) runFilesDir(run uint64) string {
	return filepath.Join(s.dir, filesDir, strconv.FormatUint(run, 10))
}

// filePath takes a file that has passed its Check.
func (s *Store) filePath(file matrix.File) string {
	return filepath.Join(s.runFilesDir(file.Run), file.SHA256)
}

// HasFile reports whether the content of a file is stored for its run.
func (s *Store) HasFile(file matrix.File) bool {
	if file.Check() != nil {
		return false
	}
	info, err := os.Stat(s.filePath(file))
	return err == nil && info.Size() == file.Size
}

// The kinds of CellFile.
const (
	KindOutput   = "output"
	KindArtifact = "artifact"
)

// CellFile is an output of a cell's build, or an artifact of its test.
type CellFile struct {
	matrix.File
	Kind string `json:"kind"`
	// Gone is whether its content is no longer kept.
	Gone bool `json:"gone,omitempty"`
}

// FilesOf lists the outputs of a record's build, and then its artifacts. An artifact takes the place of an output with its path.
func (s *Store) FilesOf(record Record) (all []CellFile) {
	add := func(kind string, files []matrix.File) {
		for _, file := range files {
			all = slices.DeleteFunc(all, func(other CellFile) bool { return other.Path == file.Path })
			all = append(all, CellFile{File: file, Kind: kind, Gone: !s.HasFile(file)})
		}
	}
	if record.Build != nil {
		add(KindOutput, record.Build.Outputs)
	}
	add(KindArtifact, record.Artifacts)
	return all
}

// OpenFile opens the content of a file. It may return ErrFileGone.
func (s *Store) OpenFile(file matrix.File) (*os.File, error) {
	if err := file.Check(); err != nil {
		return nil, err
	}
	content, err := os.Open(s.filePath(file))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s %w", file.Path, ErrFileGone)
	}
	return content, err
}

// ReadFileChunk answers a request of a file's download.
func (s *Store) ReadFileChunk(file matrix.File, offset int64) (blob.Reply, error) {
	content, err := s.OpenFile(file)
	if err != nil {
		return blob.Reply{}, err
	}
	reply, err := blob.ReadChunk(content, offset)
	return reply, errors.Join(err, content.Close())
}

// WriteFileChunk answers a request of a file's upload. The chunk's key tells the upload from any other
// of the same content, and the calls for one key must not overlap. An error discards what has arrived.
func (s *Store) WriteFileChunk(file matrix.File, chunk blob.Request[string]) (blob.Reply, error) {
	if err := file.Check(); err != nil {
		return blob.Reply{}, err
	}
	if s.HasFile(file) {
		return blob.Reply{}, nil // The last chunk is repeated, or another cell has left the same content.
	}
	if err := os.MkdirAll(s.runFilesDir(file.Run), 0o700); err != nil {
		return blob.Reply{}, err
	}
	partPath := s.filePath(file) + "-" + chunk.Key + partSuffix
	reply, err := s.writePart(file, partPath, chunk)
	if err != nil {
		_ = os.Remove(partPath) // Pruning removes it otherwise.
	}
	return reply, err
}

func (s *Store) writePart(file matrix.File, partPath string, chunk blob.Request[string]) (reply blob.Reply, err error) {
	if err := s.makeRoom(file.Size - min(max(chunk.Offset, 0), file.Size)); err != nil {
		return reply, err
	}
	part, err := os.OpenFile(partPath, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return reply, err
	}
	defer func() { err = errors.Join(err, part.Close()) }()
	reply, err = blob.WriteChunk(part, chunk, file.Size)
	if err != nil || reply.Lost || chunk.Unconfirmed > 0 || chunk.Offset+int64(len(chunk.Data)) < file.Size {
		return reply, err
	}
	err = file.Verify(io.Discard, func(w io.Writer) error {
		_, err := io.Copy(w, part)
		return err
	})
	if err != nil {
		return reply, err
	}
	if err := part.Sync(); err != nil {
		return reply, err
	}
	return reply, os.Rename(partPath, s.filePath(file))
}

// makeRoom removes the files of old runs if the disk has too little space for so many more bytes.
func (s *Store) makeRoom(bytes int64) error {
	free, known := files.FreeSpace(s.dir)
	wanted := uint64(bytes) + diskReserve
	if !known || free >= wanted {
		return nil
	}
	freed, err := s.evictFiles(int64(wanted - free))
	if freed || err != nil {
		return err
	}
	const format = "no space left on device: the state folder's disk has %s free, and keeps %s for the database"
	return fmt.Errorf(format, humanize.IBytes(free), humanize.IBytes(diskReserve))
}

// holdFiles reports whether all the files are still stored, and keeps them from being pruned while any run that is open now lasts.
func (s *Store) holdFiles(held []matrix.File) bool {
	if len(held) == 0 {
		return true
	}
	s.pruningFiles.Lock()
	defer s.pruningFiles.Unlock()
	marked := map[uint64]bool{}
	for _, file := range held {
		if !s.HasFile(file) || !marked[file.Run] && s.markReused(file.Run) != nil {
			return false
		}
		marked[file.Run] = true
	}
	return true
}

func (s *Store) markReused(run uint64) error {
	marker, now := filepath.Join(s.runFilesDir(run), reusedMarker), time.Now()
	if err := os.WriteFile(marker, nil, 0o600); err != nil {
		return err
	}
	return os.Chtimes(marker, now, now) // The file system's own clock may lag ours.
}
