package scheduler

import (
	"testing"
	"time"
)

func TestAContainersTasksGoOnlyToAWorkerWithAnEngine(t *testing.T) {
	r := newRig(t, Config{WorkerWait: time.Second})
	r.joins("bare", "sm_86")
	r.submits("arch: [cpu, sm_86]\nenvironment: {provider: container, image: a}\ntest: {run: x}")
	if task, waits := r.takes("bare", "cpu"), r.runStatus(r.runs[1]).Waits; task != nil || len(waits) != 2 || waits[0].Reason != "no worker has Docker or Podman" {
		t.Errorf("it took %v, and the cells wait for %v", task, waits)
	}
	beat := beatOf()
	beat.Machine.Engine = "podman"
	r.heartbeat(idOf("able"), beat)
	r.does("able", "cpu")
	if task := r.takes("bare", "sm_86"); task != nil {
		t.Errorf("it took %v", task)
	}
	r.advance(2 * time.Second)
	r.settleStranded()
	r.hasSettled("cpu pass", "sm_86 unverified no-hardware")
	if got := r.settled()[1].Detail; got != "no worker has this GPU, and Docker or Podman" {
		t.Error(got)
	}
}
