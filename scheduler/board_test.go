package scheduler

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/internal/testbed"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results"
)

const leaseTime = time.Minute

// rig drives a board by hand, over a real store.
type rig struct {
	*board
	t     testing.TB
	store *results.Store
}

func openStore(t testing.TB) *results.Store {
	store, err := results.Open(t.Context(), t.TempDir(), func() {})
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, store.Close()) })
	return store
}

func newRig(t testing.TB, config Config) *rig {
	config.Lease = leaseTime
	store := openStore(t)
	return &rig{newBoard(config, time.Now, store.Recall), t, store}
}

func planOf(t testing.TB, text string) (results.Run, results.Plan) {
	m, err := matrix.Parse("m.yaml", []byte(text))
	testbed.Must(t, err)
	cells, err := m.Cells(nil)
	testbed.Must(t, err)
	return results.Run{Recipe: m.Recipe, Test: m.Test, Platform: matrix.LinuxAMD64}, results.Plan{Cells: cells}
}

func (r *rig) submits(text string) { r.submit(planOf(r.t, text)) }

func machineWith(archs ...string) bus.Machine {
	machine := bus.Machine{Platform: matrix.LinuxAMD64}
	for _, arch := range archs {
		machine.GPUs = append(machine.GPUs, bus.GPU{UUID: arch, Arch: arch, Driver: "580.1"})
	}
	return machine
}

func (r *rig) joins(worker string, archs ...string) {
	r.heartbeat(worker, bus.Heartbeat{Machine: machineWith(archs...)})
}

func (r *rig) commit() { testbed.Must(r.t, r.store.Commit(r.takeBatch())) }

// takes leases and accepts a task. A slot named for an architecture has that GPU.
func (r *rig) takes(worker, slot string) *bus.Task {
	ask := bus.Ask{Slot: slot, Nonce: rand.Text()}
	if strings.HasPrefix(slot, "sm_") {
		ask.GPU = slot
	}
	task := r.lease(slotID{worker, slot}, ask)
	if task != nil {
		r.renew(worker, task.Lease)
	}
	return task
}

// wellDone is what a worker finds when nothing goes wrong.
func wellDone(task *bus.Task) bus.Finding {
	switch task.Kind {
	case bus.KindLatest:
		return bus.Finding{Latest: "9"}
	case bus.KindResolve:
		return bus.Finding{Lock: matrix.Lock{ID: task.Environment.Key(), Resolved: task.Environment.Pins()}}
	case bus.KindTest:
		return bus.Finding{Outcome: matrix.Outcome{Verdict: matrix.Pass}}
	}
	return bus.Finding{}
}

func (r *rig) reports(worker string, task *bus.Task, finding bus.Finding) bool {
	_, counted := r.report(worker, bus.Report{Lease: task.Lease, Finding: finding})
	return counted
}

// works has worker w do a slot's tasks well until there are none, and lists their kinds.
func (r *rig) works(slot string) (kinds []bus.Kind) {
	const worker = "w"
	for task := r.takes(worker, slot); task != nil; task = r.takes(worker, slot) {
		kinds = append(kinds, task.Kind)
		r.reports(worker, task, wellDone(task))
	}
	return kinds
}

// firstTest brings a run of one cell to the point where a worker holds its test.
func (r *rig) firstTest(worker string) *bus.Task {
	r.joins(worker)
	r.submits("arch: cpu\ntest: {run: x}")
	task := r.takes(worker, "cpu")
	r.reports(worker, task, wellDone(task))
	return r.takes(worker, "cpu")
}

func (r *rig) settled() []matrix.Result {
	r.commit()
	settled, err := r.store.Results(1, 0)
	testbed.Must(r.t, err)
	slices.SortFunc(settled, func(a, b matrix.Result) int { return matrix.CompareIDs(a.ID, b.ID) })
	return settled
}

func (r *rig) hasSettled(want ...string) {
	r.t.Helper()
	var got []string
	for _, result := range r.settled() {
		got = append(got, strings.TrimSpace(fmt.Sprint(result.ID, " ", result.Verdict, " ", result.Cause)))
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("settled %q, want %q", got, want)
	}
}

// restart loses all that has not been committed.
func (r *rig) restart() {
	s := &Scheduler{store: r.store, log: zerolog.Nop(), board: newBoard(r.config, r.clock, r.recall)}
	testbed.Must(r.t, s.resume())
	r.board = s.board
}

func TestEachStepIsDoneOnceAndTestsGoToTheirOwnGPU(t *testing.T) {
	r := newRig(t, Config{})
	r.joins("w", "sm_86", "sm_90")
	r.submits("frameworks: {jax: latest}\ncuda: [11, 12]\narch: [sm_70, sm_86]\naxes: {n: [1, 2]}")
	if got := fmt.Sprint(r.works("cpu")); got != "[latest resolve resolve prepare prepare]" {
		t.Errorf("the CPU slot did %s", got)
	}
	if other, own := r.works("sm_90"), r.works("sm_86"); len(other) != 0 || len(own) != 4 {
		t.Errorf("sm_90 did %v, and sm_86 %v", other, own)
	}
	for _, result := range r.settled() {
		if want := map[string]matrix.Verdict{"sm_70": matrix.Unverified, "sm_86": matrix.Pass}[result.Axes["arch"]]; result.Verdict != want || result.Resolved["version"] != "9" {
			t.Errorf("%+v", result)
		}
	}
}

func TestTheGPUHasTheLastWordOverAFailedImport(t *testing.T) {
	r := newRig(t, Config{})
	r.joins("w", "sm_86")
	r.submits("frameworks: {jax: 1}\narch: [sm_70, sm_86]")
	task := r.takes("w", "cpu")
	r.reports("w", task, wellDone(task))
	r.reports("w", r.takes("w", "cpu"), bus.Finding{Findings: matrix.Findings{Fault: matrix.StageImport.Failed(matrix.CauseUnknown, "no")}})
	r.works("sm_86")
	r.hasSettled("jax-1/sm_70 fail unknown", "jax-1/sm_86 pass")
}

func TestAnotherPlatformIsResolvedAndUnverified(t *testing.T) {
	r := newRig(t, Config{})
	r.joins("w")
	r.submits("frameworks: {jax: 1}\narch: cpu\nplatform: linux-aarch64")
	if got := fmt.Sprint(r.works("cpu")); got != "[resolve]" {
		t.Errorf("did %s", got)
	}
	r.hasSettled("jax-1/linux-aarch64/cpu unverified no-hardware")
}

func TestInstallsDoNotRunFarAheadOfTests(t *testing.T) {
	r := newRig(t, Config{})
	r.joins("w", "sm_86")
	r.submits("frameworks: {jax: [1, 2, 3, 4, 5, 6, 7, 8]}\narch: sm_86")
	if prepared := len(r.works("cpu")) - 8; prepared != lookAhead+1 {
		t.Errorf("%d environments were prepared before any test", prepared)
	}
	r.takes("w", "sm_86")
	if got := fmt.Sprint(r.works("cpu")); got != "[prepare]" {
		t.Errorf("once a test had started, the CPU slot did %s", got)
	}
}

func TestARepeatedAskGetsTheSameLease(t *testing.T) {
	r := newRig(t, Config{})
	r.joins("w")
	r.submits("frameworks: {jax: [1, 2]}\narch: cpu")
	slot, ask := slotID{"w", "cpu"}, bus.Ask{Slot: "cpu", Nonce: "n"}
	first := r.lease(slot, ask)
	r.commit()
	r.restart()
	if again := r.lease(slot, ask); again == nil || again.Lease != first.Lease {
		t.Errorf("first %+v, then %+v", first, again)
	}
}

func TestOnlyTheCurrentHolderCanReport(t *testing.T) {
	r := newRig(t, Config{})
	stale := r.firstTest("a")
	r.advance(leaseTime + 1)
	r.joins("a")
	r.joins("b")
	current := r.takes("b", "cpu")
	failure := bus.Finding{Outcome: matrix.Outcome{Verdict: matrix.Fail}}
	if r.reports("a", stale, failure) || r.reports("a", current, failure) || r.reports("b", stale, failure) {
		t.Error("a report counted without the lease")
	}
	if reply := r.heartbeat("a", bus.Heartbeat{Machine: machineWith(), Leases: []bus.Lease{stale.Lease}}); len(reply.Drop) != 1 {
		t.Error("the stale holder was not told to stop")
	}
	if !r.reports("b", current, wellDone(current)) || r.reports("b", current, failure) {
		t.Error("the holder's report did not count just once")
	}
	r.hasSettled("cpu pass")
}

func TestAnErrorIsTriedThreeTimesElsewhereIfPossible(t *testing.T) {
	r := newRig(t, Config{})
	task := r.firstTest("a")
	r.joins("b")
	broken := bus.Finding{Outcome: matrix.Error.Because(matrix.CauseDiskFull, "full")}
	r.reports("a", task, broken)
	if r.takes("a", "cpu") != nil {
		t.Fatal("the same worker was given it again")
	}
	r.reports("b", r.takes("b", "cpu"), broken)
	r.hasSettled()
	r.reports("a", r.takes("a", "cpu"), broken)
	r.hasSettled("cpu error disk-full")
}

func TestALeaseThatWasNeverAcceptedCostsNoTry(t *testing.T) {
	r := newRig(t, Config{})
	r.submits("arch: cpu\ntest: {run: x}")
	for range 2 * maxErrors {
		r.joins("w")
		if r.lease(slotID{"w", "cpu"}, bus.Ask{Nonce: rand.Text()}) == nil {
			t.Fatal("no task")
		}
		r.advance(leaseTime/4 + 1)
	}
	r.works("cpu")
	r.hasSettled("cpu pass")
}

func TestATaskWaitsForAWorkerAndIsAnErrorOnceAllAreLost(t *testing.T) {
	r := newRig(t, Config{WorkerWait: time.Hour})
	r.firstTest("w")
	r.advance(leaseTime + 1)
	r.hasSettled()
	r.advance(time.Hour)
	r.hasSettled("cpu error worker-lost")
}

func TestARunLeftOpenCanBeAbandoned(t *testing.T) {
	r := newRig(t, Config{Abandon: true})
	r.firstTest("w")
	r.commit()
	r.restart()
	r.hasSettled("cpu cancelled")
}

func TestRestartsLoseNoCellAndRunNoneAgain(t *testing.T) {
	for seed := range uint64(10) {
		random := mathrand.New(mathrand.NewPCG(seed, 0))
		r := newRig(t, Config{WorkerWait: time.Hour})
		r.submits("frameworks: {jax: [1, latest], cupy: latest}\ncuda: [11, 12]\narch: [cpu, sm_86]\naxes: {n: [1, 2]}")
		r.commit()
		held, done := map[slotID]*bus.Task{}, map[string]int{}
		for steps := 0; len(r.runs) > 0; steps++ {
			if steps > 10_000 {
				t.Fatalf("seed %d is stuck with %d tasks", seed, len(r.tasks))
			}
			slot := slotID{[]string{"a", "b"}[random.IntN(2)], []string{"cpu", "sm_86"}[random.IntN(2)]}
			r.joins(slot.Worker, "sm_86")
			task := held[slot]
			if task == nil {
				task = r.takes(slot.Worker, slot.Slot)
			} else if !r.reports(slot.Worker, task, wellDone(task)) {
				t.Fatalf("seed %d: the lease on %s was lost", seed, task.Lease.Task)
			}
			// A worker hears of a step only once it has been committed.
			if random.IntN(5) == 0 {
				r.restart()
				continue
			}
			r.commit()
			if held[slot] != nil {
				done[task.Lease.Task]++
				task = nil
			}
			held[slot] = task
		}
		for id, times := range done {
			if times != 1 {
				t.Errorf("seed %d: %s was done %d times", seed, id, times)
			}
		}
		settled := r.settled()
		if len(slices.CompactFunc(slices.Clone(settled), func(a, b matrix.Result) bool { return a.ID == b.ID })) != 18 || len(settled) != 18 {
			t.Errorf("seed %d: %d results", seed, len(settled))
		}
	}
}
