package scheduler

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gpumatrix/gpumatrix/internal/blob"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/protocol"
)

// uploads is the files that one lease has begun to upload.
type uploads struct {
	limits matrix.FileLimits

	mu    sync.Mutex // guards begun, and is held while a chunk is written
	begun []matrix.File
}

// admit counts a file against the limits, unless it has been counted.
func (u *uploads) admit(file matrix.File) error {
	if slices.Contains(u.begun, file) {
		return nil
	}
	begun := slices.Concat(u.begun, []matrix.File{file})
	if err := u.limits.Check(begun); err != nil {
		return err
	}
	u.begun = begun
	return nil
}

// inputs returns the files that the task is given, which are all that its assignee may download.
func (t *task) inputs() []matrix.File {
	if t.cell == nil {
		return nil
	}
	return t.cell.inputs
}

func (s *Scheduler) readFile(g *grant, chunk protocol.FileChunk) (blob.Reply, error) {
	if !slices.Contains(g.inputs, chunk.Key.File) {
		return blob.Reply{}, errors.New("that task has no such file")
	}
	return s.store.ReadFileChunk(chunk.Key.File, chunk.Offset)
}

func (s *Scheduler) writeFile(g *grant, chunk protocol.FileChunk) (blob.Reply, error) {
	file := chunk.Key.File
	file.Run = g.run
	g.uploads.mu.Lock()
	defer g.uploads.mu.Unlock()
	if err := g.uploads.admit(file); err != nil {
		return blob.Reply{}, err
	}
	return s.store.WriteFileChunk(file, blob.Request[string]{Key: g.uploadKey(), Offset: chunk.Offset, Unconfirmed: chunk.Unconfirmed, Data: chunk.Data})
}

// checkFiles gives the files of a report their run. It turns the report into an error unless
// all of them were uploaded for that run, so no committed result names a file that is not its own.
func (s *Scheduler) checkFiles(worker protocol.WorkerID, report *protocol.Report) {
	if len(report.Result.Files) == 0 {
		return
	}
	if err := s.claimFiles(s.state.grants.find(worker, report.Lease), report.Result.Files); err != nil {
		report.Result = errorResult(matrix.CauseUnknown, "the worker's report names files that cannot be kept: "+err.Error())
	}
}

func (s *Scheduler) claimFiles(g *grant, files []matrix.File) error {
	if g == nil {
		return errNotAssignee
	}
	if err := g.uploads.limits.Check(files); err != nil {
		return err
	}
	for i := range files {
		files[i].Run = g.run
		if !s.store.HasFile(files[i]) {
			return fmt.Errorf("%s was not uploaded", files[i].Path)
		}
	}
	return nil
}
