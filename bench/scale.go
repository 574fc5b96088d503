package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"github.com/rs/zerolog"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/internal/wait"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/protocol"
	"github.com/gpumatrix/gpumatrix/results/table"
	"github.com/gpumatrix/gpumatrix/server/auth"
)

const lockedPackages = 100

var scaleArchs = []string{"sm_75", "sm_86", "sm_90", "sm_120"}

// load is runs of a project on a real server, whose workers pass each cell.
type load struct {
	*bench
	workers, cells int
	// interval is the time from one report to the next, over the whole fleet. With 0 they come at once.
	interval time.Duration
	// cancelled is whether the run is cancelled as soon as each slot has had a test.
	cancelled bool

	took, cpu timings
	// These are the server's peaks, in bytes. Its mapped files are the database and its own binary.
	resident, anonymous, mapped uint64

	mu sync.Mutex // guards the rest
	// tests counts those of the run under way, of which the first came at first and the newest at last.
	tests       int
	first, last time.Time
	lastCell    string
	dispatch    timings
}

func (b *bench) scale() error {
	const rate = 1000
	workers, cells := size(b, 200, 4), size(b, 10_000, 40)
	small, large := &load{bench: b, workers: workers, cells: cells}, &load{bench: b, workers: workers, cells: 10 * cells}
	paced := &load{bench: b, workers: workers, cells: cells, interval: time.Second / rate}
	cancelled := &load{bench: b, workers: workers, cells: large.cells, interval: size(b, paced.interval, 100*time.Millisecond), cancelled: true}
	// The small run is short, so it goes before, between and after.
	if err := b.inTurns(b.rounds, small.run, large.run, small.run, paced.run, small.run, cancelled.run); err != nil {
		return err
	}
	ratio, beside := float64(large.took.median())/float64(small.took.median()), number(small.cells)+" cells: "
	b.add(line{
		fmt.Sprintf("%s cells on %d simulated workers", number(large.cells), workers),
		large.took.String(), beside + small.took.String(), times(ratio), "≤ 12×", met(ratio <= 12),
	})
	b.add(line{"The server's CPU time", large.cpu.String(), beside + small.cpu.String(), "", "≤ 20 s", met(large.cpu.median() <= 20*time.Second)})
	b.add(line{"The server's peak RSS", large.memory(), beside + small.memory(), "", "≤ 200 MB", met(large.resident <= 200e6)})
	b.add(line{work: "The same, if the run is cancelled near its start", ours: cancelled.memory(), target: "≤ 200 MB", result: met(cancelled.resident <= 200e6)})
	// A server that falls behind slows the requests, and so would be timed at an easier pace.
	p99, reached := paced.dispatch.quantile(0.99), float64(paced.cells-1)/paced.last.Sub(paced.first).Seconds()
	b.add(line{
		work: "Dispatch p99 at " + number(rate) + " cells/s", ours: fmt.Sprintf("%s (median %s, at %.0f cells/s)", brief(p99), paced.dispatch, reached),
		target: "< 10 ms", result: met(p99 < 10*time.Millisecond && reached >= 0.98*rate),
	})
	// The run's start gives each slot a task and a lock at once, and the workers decode those on the server's cores.
	later := paced.dispatch[min(protocol.TasksPerGPU*workers, len(paced.dispatch)/2):]
	b.add(line{work: "The same without the first report of each slot", ours: brief(later.quantile(0.99))})
	b.note("scale: the time is that of `run --project`. Each worker has its own TLS connection, two slots on a GPU and two idle ones on the CPU, and beats once a second. "+
		"Each has installed the lock, of %d packages. Each cell sends its activity and a live log of %s: half while it runs, and the end with its report. "+
		"The workers share the cores with the server. Dispatch is from request sent to task received, over %s cells.",
		lockedPackages, inBytes(int64(len(taskLog))), number(paced.cells))
	return nil
}

func (l *load) memory() string {
	return fmt.Sprintf("%s (anonymous %s, mapped files %s)", inBytes(l.resident), inBytes(l.anonymous), inBytes(l.mapped))
}

func (l *load) run(dir string) error {
	text := "arch: [" + strings.Join(scaleArchs, ", ") + "]\ntest: {run: 'true'}\n" + grid(l.cells/len(scaleArchs))
	if err := errors.Join(write(dir+"/"+matrixFile, text), write(dir+"/server.yaml", "projects: {load: {matrix: "+matrixFile+"}}")); err != nil {
		return err
	}
	l.tests = 0
	return l.withServer(dir, new(timings), nil, func(s *server) error {
		if _, err := l.gpumatrix(dir, new(timings), "credentials", "add", "fleet", "--role", "worker", "--out", "fleet.creds"); err != nil {
			return err
		}
		login, err := auth.Options{File: dir + "/fleet.creds"}.Login(bus.RoleWorker)
		if err != nil {
			return err
		}
		var workers []*simulated
		lock := largeLock(matrix.OwnPlatform())
		for i := range l.workers {
			conn, err := login.Dial(zerolog.Nop())
			if err != nil {
				return err
			}
			defer conn.Close()
			workers = append(workers, &simulated{
				conn: conn, host: "w" + strconv.Itoa(i), arch: scaleArchs[i%len(scaleArchs)], heartbeat: time.Second, do: l.do, answered: l.answered,
				cachedLocks: []string{lock.ID},
			})
		}
		want := counts{matrix.Pass: l.cells}
		if err := withWorkers(l.ctx, workers, func(ctx context.Context) error {
			client := *l.bench
			client.ctx, client.profile = ctx, ""
			if l.cancelled {
				return l.watching(s, func() error { return l.runAndCancel(&client, dir) })
			}
			return l.watching(s, func() error { return client.expect(want, dir, &l.took, "run", "--project", "load") })
		}); err != nil || l.cancelled {
			return err
		}
		if l.tests != l.cells {
			return fmt.Errorf("the workers got %d tests for %d cells", l.tests, l.cells)
		}
		if log, err := l.gpumatrix(dir, new(timings), "logs", l.lastCell); err != nil || !bytes.Contains(log, taskLog) {
			return errors.Join(err, fmt.Errorf("the log of %s is not whole:\n%s", l.lastCell, log))
		}
		return l.expect(want, dir, new(timings), "table", "load")
	})
}

func (l *load) runAndCancel(client *bench, dir string) error {
	ctx, stop := context.WithCancel(client.ctx)
	defer stop()
	cancelErr := make(chan error)
	go func() {
		for l.testsSoFar() <= protocol.TasksPerGPU*l.workers && ctx.Err() == nil {
			wait.Sleep(ctx, 10*time.Millisecond)
		}
		_, err := client.gpumatrix(dir, new(timings), "cancel", "1")
		cancelErr <- err
	}()
	ended, err := client.runJSON(dir, &l.took, "run", "--project", "load")
	stop()
	if err := errors.Join(err, <-cancelErr); err != nil {
		return err
	}
	if got := table.Count(ended.Cells); got[matrix.Cancelled] < l.cells/2 || got[matrix.Cancelled]+got[matrix.Pass] != l.cells {
		return fmt.Errorf("cancelling %d cells gave %v", l.cells, got)
	}
	return nil
}

func (l *load) testsSoFar() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tests
}

func (l *load) do(ctx context.Context, task *protocol.Task) protocol.TaskResult {
	if task.Kind != protocol.KindTest {
		return protocol.TaskResult{Resolve: protocol.ResolveResult{Lock: largeLock(task.Environment.Platform)}}
	}
	if len(task.Lock.Packages) != lockedPackages {
		return protocol.TaskResult{Outcome: matrix.Error.Because(matrix.CauseUnknown, "the lock has %d packages", len(task.Lock.Packages))}
	}
	l.mu.Lock()
	if l.tests == 0 {
		l.first = time.Now()
	}
	due := l.first.Add(time.Duration(l.tests) * l.interval)
	l.tests++
	l.mu.Unlock()
	if l.interval > 0 {
		wait.Sleep(ctx, time.Until(due))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last, l.lastCell = time.Now(), task.Test.Cell.ID
	return passOn(task.GPU)
}

// largeLock is about as large as that of PyTorch from conda-forge.
func largeLock(platform string) matrix.Lock {
	var packages []matrix.Package
	for _, number := range upTo(lockedPackages) {
		name := "package-" + number
		packages = append(packages, matrix.Package{
			Channel: "conda-forge", Name: name, Version: "1.2.3", Build: "h1234567_0", File: platform + "/" + name + "-1.2.3-h1234567_0.conda",
			SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(name))), Size: 20e6,
		})
	}
	return matrix.NewLock(platform, nil, packages)
}

func (l *load) answered(after time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dispatch = append(l.dispatch, after)
}

// watching notes the server's memory while do runs and until it is quiet again, and then the CPU time that it has had since its start.
func (l *load) watching(s *server, do func() error) error {
	process, err := procfs.NewProc(s.command.Process.Pid)
	if err != nil {
		return err
	}
	done := make(chan error)
	go func() {
		err := do()
		awaitQuiet(l.ctx, process)
		done <- err
	}()
	for running := true; running; {
		select {
		case err = <-done:
			running = false
		case <-time.After(20 * time.Millisecond):
		}
		status, _ := process.NewStatus() // A server that has died shows below.
		l.resident, l.anonymous, l.mapped = max(l.resident, status.VmHWM), max(l.anonymous, status.RssAnon), max(l.mapped, status.RssFile)
	}
	stat, statErr := process.Stat()
	l.cpu = append(l.cpu, time.Duration(stat.CPUTime()*float64(time.Second)))
	return errors.Join(err, statErr)
}

// awaitQuiet waits out what a server does once a run has ended. Heartbeats alone take less than a tenth of a core.
func awaitQuiet(ctx context.Context, process procfs.Proc) {
	const interval = 500 * time.Millisecond
	for before := 0.0; ; {
		stat, err := process.Stat()
		if err != nil || stat.CPUTime()-before < interval.Seconds()/10 || !wait.Sleep(ctx, interval) {
			return
		}
		before = stat.CPUTime()
	}
}
