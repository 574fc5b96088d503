package local

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results"
	"github.com/gpumatrix/gpumatrix/scheduler"
	"github.com/gpumatrix/gpumatrix/worker"
)

// execute sees one run through, and returns its results once the worker has stopped.
func (m Machine) execute(ctx context.Context, store *results.Store, run results.Run, plan results.Plan) (settled []matrix.Result, err error) {
	server, err := bus.StartServer(m.Log)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	conn, err := server.Connect()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	// No one is left to read the results of a local run that was killed.
	sched, err := scheduler.New(scheduler.Config{Abandon: true}, store, conn, m.Log)
	if err != nil {
		return nil, err
	}

	// The scheduler outlives an interrupt, to record which cells were cancelled.
	alive, stop := context.WithCancel(context.WithoutCancel(ctx))
	services, alive := errgroup.WithContext(alive)
	services.Go(func() error { return sched.Run(alive) })
	w, err := worker.Join(alive, m.Worker, conn, m.Log)
	if err == nil {
		services.Go(func() error { w.Run(alive); return nil })
		settled, err = m.follow(ctx, alive, conn, sched, store, run, plan)
	}
	stop()
	if fault := services.Wait(); fault != nil {
		return nil, fault // Whatever else went wrong followed from it.
	}
	if err == nil && ctx.Err() == nil && !plan.ResolveOnly {
		if err := w.Trim(ctx); err != nil {
			m.Log.Warn().Err(err).Msg("the cache may be over its limit")
		}
	}
	return settled, err
}

// follow submits the run, and reads the store each time that the scheduler announces a commit.
func (m Machine) follow(
	ctx, alive context.Context, conn *nats.Conn, sched *scheduler.Scheduler, store *results.Store, run results.Run, plan results.Plan,
) (settled []matrix.Result, err error) {
	_, err = conn.Subscribe(bus.WorkerSubject(bus.Anyone, bus.VerbActivity), func(message *nats.Msg) {
		var activity bus.Activity
		if json.Unmarshal(message.Data, &activity) == nil {
			m.Watcher.Activity(activity)
		}
	})
	if err != nil {
		return nil, err
	}
	id, err := sched.Submit(run, plan)
	if err != nil {
		return nil, err
	}
	changed := make(chan struct{}, 1)
	_, err = conn.Subscribe(bus.RunSubject(id), func(*nats.Msg) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	if err := errors.Join(err, conn.Flush()); err != nil {
		return nil, err
	}

	for {
		fresh, err := store.Results(id, len(settled))
		if err != nil {
			return nil, err
		}
		for _, result := range fresh {
			m.Watcher.Settled(result)
		}
		if settled = append(settled, fresh...); len(settled) == len(plan.Cells) {
			return settled, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			if err := sched.CancelAll("the run was interrupted"); err != nil {
				return nil, err
			}
		case <-alive.Done():
			return nil, scheduler.ErrStopped
		}
	}
}
