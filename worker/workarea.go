package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/internal/filelock"
	"github.com/gpumatrix/gpumatrix/internal/folder"
	"github.com/gpumatrix/gpumatrix/internal/source"
	"github.com/gpumatrix/gpumatrix/worker/framework"
)

// workArea is one worker's folder of things that do not outlive it.
type workArea struct {
	dir  string
	lock *filelock.Lock
	// probe writes the probes on its first call, and returns their script.
	probe func() (string, error)

	sourceMu   sync.Mutex // guards sourceName and its file
	sourceName string
}

// newWorkArea also removes the areas of workers that were killed.
func newWorkArea(parent string) (*workArea, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(parent)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if dir := filepath.Join(parent, entry.Name()); entry.IsDir() {
			if lock, err := filelock.Try(dir+".lock", filelock.Exclusive); err == nil {
				_ = (&workArea{dir: dir, lock: lock}).close() // The next worker tries again.
			}
		}
	}

	// Short, since the path of a socket under a cell's TMPDIR may have 107 bytes.
	area := &workArea{dir: filepath.Join(parent, strings.ToLower(rand.Text()[:8]))}
	area.probe = sync.OnceValues(func() (string, error) { return framework.WriteProbes(filepath.Join(area.dir, "probes")) })
	if area.lock, err = filelock.Try(area.dir+".lock", filelock.Exclusive); err != nil {
		return nil, err
	}
	if err := os.Mkdir(area.dir, 0o700); err != nil {
		return nil, errors.Join(err, area.close())
	}
	return area, nil
}

func (a *workArea) close() error {
	defer a.lock.Release()
	return errors.Join(folder.Remove(a.dir), os.Remove(a.dir+".lock"))
}

// copySource fills a new folder with a run's source, which is fetched once for all its cells.
func (w *Worker) copySource(ctx context.Context, name, dir string) error {
	archive, err := w.openSource(ctx, name)
	if err != nil {
		return err
	}
	if err = os.Mkdir(dir, 0o700); err == nil {
		err = source.Unpack(archive, dir)
	}
	return errors.Join(err, archive.Close())
}

func (w *Worker) openSource(ctx context.Context, name string) (*os.File, error) {
	area := w.work
	area.sourceMu.Lock()
	defer area.sourceMu.Unlock()
	path := filepath.Join(area.dir, "source.tar")
	if area.sourceName != name {
		area.sourceName = ""
		_ = os.Remove(path) // Cells that are reading the old one keep it.
		file, err := os.Create(path)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(w.fetchSource(ctx, name, file), file.Close()); err != nil {
			return nil, err
		}
		area.sourceName = name
	}
	return os.Open(path)
}

func (w *Worker) fetchSource(ctx context.Context, name string, to io.Writer) error {
	for request := (bus.SourceRequest{Name: name}); ; {
		chunk, err := insist[bus.SourceChunk](ctx, w, bus.VerbSource, request)
		if err != nil || len(chunk.Data) == 0 {
			return err
		}
		if _, err := to.Write(chunk.Data); err != nil {
			return err
		}
		request.Offset += int64(len(chunk.Data))
	}
}
