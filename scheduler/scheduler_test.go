package scheduler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/internal/testbed"
	"github.com/gpumatrix/gpumatrix/matrix"
)

type service struct {
	*Scheduler
	t testing.TB
}

func startService(t testing.TB, config Config) service {
	server, err := bus.StartServer(zerolog.Nop())
	testbed.Must(t, err)
	t.Cleanup(server.Close)
	conn, err := server.Connect()
	testbed.Must(t, err)
	t.Cleanup(conn.Close)
	s, err := New(config, openStore(t), conn, zerolog.Nop())
	testbed.Must(t, err)
	stopped := make(chan error)
	go func() { stopped <- s.Run(t.Context()) }()
	t.Cleanup(func() { testbed.Must(t, <-stopped) })
	return service{s, t}
}

func request[T any](s service, worker string, verb bus.Verb, message any) T {
	answer, err := bus.Request[T](s.t.Context(), s.conn, bus.WorkerSubject(worker, verb), message)
	testbed.Must(s.t, err)
	return answer
}

func TestWhatIsAnsweredOrAnnouncedIsAlreadyInTheStore(t *testing.T) {
	s := startService(t, Config{})
	request[bus.HeartbeatReply](s, "w", bus.VerbHeartbeat, bus.Heartbeat{Machine: machineWith()})
	id, err := s.Submit(planOf(t, "arch: cpu\ntest: {run: x}"))
	testbed.Must(t, err)
	events, err := s.conn.SubscribeSync(bus.RunSubject(id))
	testbed.Must(t, err)

	resolve := request[*bus.Task](s, "w", bus.VerbAsk, bus.Ask{Slot: "cpu", Nonce: "1"})
	test := request[*bus.Task](s, "w", bus.VerbAsk, bus.Ask{Slot: "cpu", Nonce: "2", Done: &bus.Report{Lease: resolve.Lease, Finding: wellDone(resolve)}})
	open, err := s.store.OpenRuns()
	testbed.Must(t, err)
	testbed.Contains(t, string(open[0].Tasks[resolve.Lease.Task]), `"done"`)
	testbed.Contains(t, string(open[0].Tasks[test.Lease.Task]), `"worker":"w"`)

	report := func(worker string, verdict matrix.Verdict) {
		done := &bus.Report{Lease: test.Lease, Finding: bus.Finding{Outcome: matrix.Outcome{Verdict: verdict}}}
		testbed.Must(t, bus.Publish(s.conn, bus.WorkerSubject(worker, bus.VerbAsk), bus.Ask{Slot: "cpu", Nonce: "3", Done: done}))
	}
	report("impostor", matrix.Fail)
	report("w", matrix.Pass)
	_, err = events.NextMsg(time.Minute)
	testbed.Must(t, err)
	if settled, err := s.store.Results(id, 0); err != nil || len(settled) != 1 || settled[0].Verdict != matrix.Pass {
		t.Errorf("the store has %v, %v", settled, err)
	}
}

func TestASilentWorkersCellEndsAsAnError(t *testing.T) {
	s := startService(t, Config{Lease: 20 * time.Millisecond, Tick: time.Millisecond})
	request[bus.HeartbeatReply](s, "w", bus.VerbHeartbeat, bus.Heartbeat{Machine: machineWith()})
	id, err := s.Submit(planOf(t, "arch: cpu\ntest: {run: x}"))
	testbed.Must(t, err)
	testbed.Await(t, "the cell is an error", func() bool {
		settled, _ := s.store.Results(id, 0)
		return len(settled) == 1 && settled[0].Verdict == "error"
	})
}

func TestBadRequestsAreRefused(t *testing.T) {
	s := startService(t, Config{})
	name, err := s.store.AddSource(func(w io.Writer) error { _, err := io.WriteString(w, "archive"); return err })
	testbed.Must(t, err)
	if chunk := request[bus.SourceChunk](s, "w", bus.VerbSource, bus.SourceRequest{Name: name, Offset: 2}); string(chunk.Data) != "chive" {
		t.Errorf("got %q", chunk.Data)
	}
	for verb, message := range map[bus.Verb]any{bus.VerbSource: bus.SourceRequest{Name: "../gpumatrix.db"}, bus.VerbAsk: "nonsense"} {
		if _, err := bus.Request[any](t.Context(), s.conn, bus.WorkerSubject("w", verb), message); !errors.As(err, new(*bus.RefusedError)) {
			t.Errorf("%s gave %v", verb, err)
		}
	}
}

// BenchmarkEmptyCells has 200 workers that do nothing but answer.
func BenchmarkEmptyCells(b *testing.B) {
	const ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"
	run, plan := planOf(b, fmt.Sprintf("arch: cpu\ntest: {run: x}\naxes: {a: %s, b: %[1]s, c: %[1]s, d: %[1]s}", ten))
	run.Table = "t"
	s := startService(b, Config{Lease: time.Hour})
	ctx, stop := context.WithCancel(b.Context())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	for i := range 200 {
		name := fmt.Sprint(i)
		request[bus.HeartbeatReply](s, name, bus.VerbHeartbeat, bus.Heartbeat{Machine: machineWith()})
		workers.Go(func() { answerTasks(ctx, s.conn, name) })
	}
	for b.Loop() {
		id, err := s.Submit(run, plan)
		testbed.Must(b, err)
		testbed.Await(b, "the run ends", func() bool {
			run, _ := s.store.Run(id)
			return !run.EndedAt.IsZero()
		})
	}
	b.ReportMetric(float64(b.N*len(plan.Cells))/b.Elapsed().Seconds(), "cells/s")
}

func answerTasks(ctx context.Context, conn *nats.Conn, worker string) {
	var done *bus.Report
	for i := 0; ctx.Err() == nil; i++ {
		task, _ := bus.Request[*bus.Task](ctx, conn, bus.WorkerSubject(worker, bus.VerbAsk), bus.Ask{Slot: "cpu", Nonce: fmt.Sprint(i), Done: done})
		if done = nil; task != nil {
			done = &bus.Report{Lease: task.Lease, Finding: wellDone(task)}
		}
	}
}
