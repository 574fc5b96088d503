package worker

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/internal/source"
)

// unpackSource fills a new folder with a run's source, which is fetched once for all its cells.
func (w *Worker) unpackSource(ctx context.Context, task bus.Task, dir string) error {
	archive, err := w.openSource(ctx, task.Source)
	if err != nil {
		return err
	}
	if err = os.Mkdir(dir, 0o700); err == nil {
		err = source.Unpack(archive, dir)
	}
	return errors.Join(err, archive.Close())
}

func (w *Worker) openSource(ctx context.Context, name string) (*os.File, error) {
	w.sourceMu.Lock()
	defer w.sourceMu.Unlock()
	path := filepath.Join(w.work.dir, "source.tar")
	if w.sourceName != name {
		w.sourceName = ""
		_ = os.Remove(path) // Cells that are reading the old one keep it.
		file, err := os.Create(path)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(w.fetchSource(ctx, name, file), file.Close()); err != nil {
			return nil, err
		}
		w.sourceName = name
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
