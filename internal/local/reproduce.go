package local

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/internal/source"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results"
	"github.com/gpumatrix/gpumatrix/worker"
)

// Recall returns a cell as its newest run with a lock had it. The user's folder is as it is now.
func Recall(ctx context.Context, store *results.Store, entry results.Entry, state, cache string) (r worker.Reproduction, err error) {
	record := entry.Standing
	if entry.Later != nil && entry.Later.Lock != "" {
		record = *entry.Later
	}
	if record.Lock == "" {
		return r, BadInput("%s has no environment to reproduce: it is %s (%s)", record.ID, record.Verdict, record.Detail)
	}
	run, err := store.Run(record.Run)
	if err != nil {
		return r, err
	}
	r.Task = bus.Task{Cell: record.Cell, Test: run.Test, Environment: run.Recipe.Environment(record.Axes, run.Platform)}
	if r.Task.Lock, err = store.Lock(record.Lock); err != nil {
		return r, err
	}
	if platform := r.Task.Lock.Platform; platform != matrix.OwnPlatform() {
		return r, BadInput("%s is for %s; reproduce it on such a machine", record.ID, platform)
	}

	file := run.Table
	if !filepath.IsAbs(file) {
		file = filepath.Join(filepath.Dir(realPath(state)), file)
	}
	r.Source = func(dir string) error {
		if err := os.Mkdir(dir, 0o700); err != nil || !run.Test.HasCommands() {
			return err
		}
		reader, writer := io.Pipe()
		go func() {
			_, err := source.Pack(ctx, filepath.Dir(file), []string{state, cache}, writer)
			_ = writer.CloseWithError(err)
		}()
		return errors.Join(source.Unpack(reader, dir), reader.Close())
	}
	return r, nil
}
