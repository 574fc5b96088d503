package local

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/rs/zerolog"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/internal/source"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results"
	"github.com/gpumatrix/gpumatrix/results/table"
	"github.com/gpumatrix/gpumatrix/worker"
)

// Watcher follows a run. Its methods may be called from several goroutines.
type Watcher interface {
	Settled(matrix.Result)
	Activity(bus.Activity)
}

// Machine is this machine as a place to run.
type Machine struct {
	Worker  worker.Config
	Watcher Watcher
	Log     zerolog.Logger
}

// SayWaiting returns a function that tells why a command has not started.
func SayWaiting(log zerolog.Logger, state string) func() {
	return func() { log.Info().Msgf("waiting for the gpumatrix that is using %s", state) }
}

func (p *Project) header() (results.Run, error) {
	if !worker.Supports(p.Recipe.Provider) {
		return results.Run{}, BadInput("%s: this gpumatrix has no %s provider; use conda or host", p.File, p.Recipe.Provider)
	}
	return results.Run{Name: p.Name, Gate: p.Gate, Recipe: p.Recipe, Test: p.Test, Platform: matrix.OwnPlatform()}, nil
}

// Request is one run of a project.
type Request struct {
	Cells []matrix.Cell
	// Partial is whether cells of the matrix are left out.
	Partial bool
	NoReuse bool
	State   string
}

// Run tests the cells, and returns this run's own results. If ctx ends, the cells that
// have not settled are cancelled, and that is no error.
func (m Machine) Run(ctx context.Context, p *Project, request Request) (_ table.Table, err error) {
	run, err := p.header()
	if err != nil {
		return table.Table{}, err
	}
	state, plan := request.State, results.Plan{Cells: request.Cells, NoReuse: request.NoReuse}
	run.Table, run.Partial = TableName(p.File, state), request.Partial
	store, err := results.Open(ctx, state, SayWaiting(m.Log, state))
	if err != nil {
		return table.Table{}, err
	}
	defer func() { err = errors.Join(err, store.Close()) }()

	if p.Test.HasCommands() {
		plan.Source, err = store.AddSource(func(w io.Writer) (err error) {
			plan.SourceDigest, err = source.Pack(ctx, p.dir(), []string{state, m.Worker.Cache}, w)
			return err
		})
		if tooLarge := new(source.TooLargeError); errors.As(err, &tooLarge) {
			err = &InputError{tooLarge}
		}
		if err != nil {
			return table.Table{}, err
		}
	}
	settled, err := m.execute(ctx, store, run, plan)
	return table.New(p.Name, settled, p.Gate.Decide(settled)), err
}

// Resolve finds the cells' locks. It installs nothing, and records nothing.
func (m Machine) Resolve(ctx context.Context, p *Project, cells []matrix.Cell) (_ table.Plan, err error) {
	run, err := p.header()
	if err != nil {
		return table.Plan{}, err
	}
	state, err := os.MkdirTemp("", "gpumatrix-plan-")
	if err != nil {
		return table.Plan{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(state)) }()
	store, err := results.Open(ctx, state, func() {})
	if err != nil {
		return table.Plan{}, err
	}
	defer func() { err = errors.Join(err, store.Close()) }()

	settled, err := m.execute(ctx, store, run, results.Plan{Cells: cells, ResolveOnly: true})
	resolved := table.Plan{Cells: cells, Results: map[string]matrix.Result{}, Locks: map[string]matrix.Lock{}}
	for _, result := range settled {
		resolved.Results[result.ID] = result
		if _, known := resolved.Locks[result.Lock]; err == nil && result.Lock != "" && !known {
			resolved.Locks[result.Lock], err = store.Lock(result.Lock)
		}
	}
	return resolved, errors.Join(err, ctx.Err())
}
