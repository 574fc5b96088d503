// Package local runs a matrix on this machine. It wires a scheduler, a worker and a
// store into one process over an in-process NATS server, just as a fleet has them apart.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/yamlfile"
	"github.com/gpumatrix/gpumatrix/results"
)

// InputError is a fault in what the user gave, which only the user can mend.
type InputError struct{ Err error }

func (e *InputError) Error() string { return e.Err.Error() }
func (e *InputError) Unwrap() error { return e.Err }

// BadInput makes an *InputError.
func BadInput(format string, args ...any) error { return &InputError{fmt.Errorf(format, args...)} }

// Project is a matrix file and the folder that it lies in.
type Project struct {
	*matrix.Matrix
	// File is an absolute path.
	File string
}

// Load reads a matrix file.
func Load(file string) (*Project, error) {
	data, err := readUpTo(file, yamlfile.MaxBytes+1)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, BadInput("there is no %s; name a matrix file, or write one with `gpumatrix init`", file)
	}
	if err != nil {
		return nil, BadInput("%w; name a matrix file that can be read", err)
	}
	m, err := matrix.Parse(file, data)
	if err != nil {
		return nil, &InputError{err}
	}
	p := &Project{Matrix: m}
	if p.File, err = filepath.Abs(file); err != nil {
		return nil, err
	}
	m.Name = cmp.Or(m.Name, filepath.Base(p.dir()))
	for i, channel := range m.Recipe.Channels {
		if strings.HasPrefix(channel, ".") {
			m.Recipe.Channels[i] = filepath.Join(p.dir(), channel)
		}
	}
	return p, nil
}

func (p *Project) dir() string { return filepath.Dir(p.File) }

func readUpTo(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return data, errors.Join(err, file.Close())
}

// Expand returns the cells that meet the conditions of --only, and whether that left any out.
// Arch auto is the machine's architectures, and those that are remembered.
func (p *Project) Expand(machine bus.Machine, remembered, only []string) (cells []matrix.Cell, partial bool, err error) {
	for _, gpu := range machine.GPUs {
		remembered = append(remembered, gpu.Arch)
	}
	all, err := p.Cells(remembered)
	if err != nil {
		return nil, false, &InputError{err}
	}
	if len(only) == 0 {
		return all, false, nil
	}
	if cells, err = matrix.Only(all, only); err != nil {
		return nil, false, BadInput("--only: %w", err)
	}
	return cells, len(cells) < len(all), nil
}

// Remembered lists the architectures that have run with a state folder.
func Remembered(ctx context.Context, state string, waiting func()) ([]string, error) {
	store, err := results.OpenToRead(ctx, state, waiting)
	if errors.Is(err, results.ErrNoState) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	archs, err := store.Archs()
	return archs, errors.Join(err, store.Close())
}

// TableName names a matrix file's table. A file beside or below the state folder goes by
// its relative path, so that the two can be moved together.
func TableName(file, state string) string {
	file, state = realPath(file), realPath(state)
	if relative, err := filepath.Rel(filepath.Dir(state), file); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return file
}

// realPath follows the links in a path's folders, but not a link that it ends in.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(dir, filepath.Base(path))
	}
	return path
}
