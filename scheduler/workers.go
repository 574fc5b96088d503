package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
	"github.com/gpumatrix/gpumatrix/matrix/version"
)

// worker is one that has been heard from lately.
type worker struct {
	bus.Machine
	name     string
	until    time.Duration
	prepared []*environment
}

func (b *board) heartbeat(name string, beat bus.Heartbeat) (reply bus.HeartbeatReply) {
	w := b.workers[name]
	if w == nil {
		w = &worker{name: name}
		b.workers[name] = w
	}
	for _, gpu := range beat.Machine.GPUs {
		if !slices.Contains(w.GPUs, gpu) {
			b.batch.Archs = append(b.batch.Archs, gpu.Arch)
		}
	}
	w.Machine, w.until = beat.Machine, b.uptime+b.config.Lease
	for _, lease := range beat.Leases {
		if !b.renew(name, lease) {
			reply.Drop = append(reply.Drop, lease)
		}
	}
	return reply
}

// backlog counts the environments that the worker is preparing, or has prepared for tests that wait.
func (w *worker) backlog() int {
	w.prepared = slices.DeleteFunc(w.prepared, func(e *environment) bool {
		for n, waiting := range e.waiting {
			if waiting > 0 && w.meets(n) {
				return false
			}
		}
		return !e.preparing
	})
	return len(w.prepared)
}

// need is what a task asks of a slot. An empty field asks nothing.
type need struct {
	kind     bus.Kind
	platform string
	// arch is empty for a CPU slot.
	arch string
	// driver is a branch that the cell names. Without one, the driver must start toolkit.
	driver, toolkit string
}

func needOf(kind bus.Kind, e *environment, c *cell) need {
	n := need{kind: kind, platform: e.Platform}
	if (kind == bus.KindLatest || kind == bus.KindResolve) && e.Provider != matrix.ProviderHost {
		n.platform = "" // A solver can work for another platform.
	}
	if kind == bus.KindTest && c.Axes.OnGPU() {
		n.arch, n.driver = c.Axes[matrix.AxisArch], c.Axes[matrix.AxisDriver]
		if n.driver == "" {
			n.toolkit = cmp.Or(e.lock.Resolved[matrix.AxisCUDA], e.CUDA)
		}
	}
	return n
}

func (n need) metByGPU(gpu bus.GPU) bool {
	return gpu.Arch == n.arch && (n.driver == "" || version.Matches(n.driver, gpu.Driver)) && cuda.DriverStarts(gpu.Driver, n.toolkit)
}

func (w *worker) meets(n need) bool {
	return (n.platform == "" || n.platform == w.Platform) && (n.arch == "" || slices.ContainsFunc(w.GPUs, n.metByGPU))
}

func (w *worker) slotMeets(n need, gpuUUID string) bool {
	if gpuUUID == "" {
		return n.arch == "" && w.meets(n)
	}
	return w.meets(n) && slices.ContainsFunc(w.GPUs, func(gpu bus.GPU) bool { return gpu.UUID == gpuUUID && n.metByGPU(gpu) })
}

// served reports whether a worker, other than those named, meets a need.
func (b *board) served(n need, except []string) bool {
	for _, w := range b.workers {
		if w.meets(n) && !slices.Contains(except, w.name) {
			return true
		}
	}
	return false
}

// newestCUDA keeps a CUDA that is not pinned within what the cells' own GPUs can start.
func (b *board) newestCUDA(e *environment) string {
	if !e.GPU || e.CUDA != "" {
		return ""
	}
	archs := map[string]bool{}
	for _, c := range e.cells {
		archs[c.Axes[matrix.AxisArch]] = true
	}
	oldestDriver := ""
	for _, w := range b.workers {
		for _, gpu := range w.GPUs {
			if archs[gpu.Arch] && (oldestDriver == "" || version.Compare(gpu.Driver, oldestDriver) < 0) {
				oldestDriver = gpu.Driver
			}
		}
	}
	if oldestDriver == "" {
		return ""
	}
	return cuda.NewestToolkit(oldestDriver)
}

// strandedOutcome is what becomes of a task that no worker can do.
func (b *board) strandedOutcome(t *task) matrix.Outcome {
	n := t.need
	if len(b.workers) == 0 || len(t.ErredOn) > 0 || t.Failures > 0 {
		return matrix.Error.Because(matrix.CauseWorkerLost, "no worker is left that can do it")
	}
	if foreseen := t.environment().findings.Foresee(n.arch); foreseen.Verdict == matrix.Fail {
		return foreseen
	}
	if !b.served(need{platform: n.platform}, nil) {
		return matrix.Unverified.Because(matrix.CauseNoHardware, "no worker runs %s", n.platform)
	}
	if n.toolkit != "" && b.served(need{platform: n.platform, arch: n.arch}, nil) {
		return matrix.Unverified.Because(matrix.CauseDriverTooOld,
			"CUDA %s needs driver %s, and no worker with this GPU has one so new", n.toolkit, cuda.DriverFloor(n.toolkit))
	}
	for _, w := range b.workers {
		if w.GPUFault != "" {
			return matrix.Error.Because(matrix.CauseDriverBroken, "%s", w.GPUFault)
		}
	}
	lacking := "this GPU"
	if n.driver != "" {
		lacking += fmt.Sprintf(" with driver %s", n.driver)
	}
	return matrix.Unverified.Because(matrix.CauseNoHardware, "no worker has %s", lacking)
}
