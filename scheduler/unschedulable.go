package scheduler

import (
	"fmt"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
)

// finishUnschedulable ends the tasks that have waited long enough for a worker that can do them.
func (s *state) finishUnschedulable() {
	// A fleet's workers need time to come back after a restart, however short the wait.
	if !s.config.Local && s.uptime < s.config.Lease/4 {
		return
	}
	for key, q := range s.queues {
		if s.served(key.need, nil) {
			q.servedAt = s.uptime
			continue
		}
		if s.awaitsPool(key) {
			continue
		}
		for q.size > 0 && !isFull(s.batch) && s.uptime-max(q.servedAt, q.first().queuedAt) >= s.config.WorkerWait {
			t := q.first()
			s.finish(t, taskOutput{Outcome: s.unschedulableOutcome(t)})
		}
	}
}

// unschedulableOutcome is what becomes of a task that no worker can do.
func (s *state) unschedulableOutcome(t *task) matrix.Outcome {
	if unhealthy := s.unhealthyGPU(t.need); unhealthy.Verdict != "" {
		return unhealthy
	}
	if len(t.ErredOn) > 0 || t.Failures > 0 {
		detail := "no worker is left that can do it"
		if t.LastFailure != "" {
			detail += ", after: " + t.LastFailure
		}
		return matrix.Error.Because(matrix.CauseWorkerLost, "%s", detail)
	}
	e := t.environment()
	if e.unavailableOnOne.Verdict != "" {
		return e.unavailableOnOne
	}
	if predicted := e.inspection.Predict(t.need.arch); predicted.Verdict == matrix.Fail {
		return predicted
	}
	return s.whyUnserved(t.need)
}

// unhealthyGPU is empty unless a GPU that meets the need is unhealthy.
func (s *state) unhealthyGPU(n need) matrix.Outcome {
	for _, w := range s.workers {
		for _, unhealthy := range w.Unhealthy {
			if w.runs(n) && n.metByGPU(unhealthy.GPU) && n.enoughIn(w.allGPUs()) {
				return matrix.Error.Because(matrix.CauseDriverBroken, "its GPU is unhealthy: %s", unhealthy.Reason)
			}
		}
	}
	return matrix.Outcome{}
}

// whyUnserved says why no worker meets a need.
func (s *state) whyUnserved(n need) matrix.Outcome {
	if unhealthy := s.unhealthyGPU(n); unhealthy.Verdict != "" {
		return unhealthy
	}
	if notStarted := s.whyNotStarted(n); notStarted.Verdict != "" {
		return notStarted
	}
	if !s.offered(need{}) {
		return matrix.Error.Because(matrix.CauseWorkerLost, "no worker is taking tasks")
	}
	if s.drainingMeets(n) {
		return matrix.Unverified.Because(matrix.CauseNoHardware, "every worker that can test it is draining")
	}
	if s.servedOnlyInContainer(n) {
		return matrix.Unverified.Because(matrix.CauseNoHardware, "every worker that could test it takes only container cells")
	}
	if !s.offered(need{platform: n.platform}) {
		return s.noPlatform(n.platform)
	}
	if n.engine && !s.offered(need{platform: n.platform, engine: true}) {
		if s.config.Local {
			return matrix.Error.Because(matrix.CauseUnknown,
				"the container provider needs Docker or Podman, and this machine has neither that can be used")
		}
		return matrix.Unverified.Because(matrix.CauseNoHardware, "no worker has Docker or Podman")
	}
	if n.toolkit != "" && s.offered(n.hardware()) {
		return s.unverified(matrix.CauseDriverTooOld,
			"CUDA %s needs driver %s, and this machine's is older",
			"CUDA %s needs driver %s, and no worker with this GPU has one so new",
			n.toolkit, cuda.DriverFloor(n.toolkit))
	}
	for _, w := range s.workers {
		if w.GPUError != "" { // The worker may have just this GPU.
			return matrix.Error.Because(matrix.CauseDriverBroken, "%s", w.GPUError)
		}
	}
	missing := "this GPU"
	if n.otherGPUs > 0 {
		missing = fmt.Sprintf("the %d GPUs of this architecture that test.gpus asks for", 1+n.otherGPUs)
	}
	if n.driver != "" {
		missing += " with driver " + n.driver
	}
	if n.engine {
		missing += ", and Docker or Podman"
	}
	return s.unverified(matrix.CauseNoHardware, "this machine does not have %s", "no worker has %s", missing)
}

// servedOnlyInContainer reports whether a need would be met if its cell used the container provider.
func (s *state) servedOnlyInContainer(n need) bool {
	inContainer := n
	inContainer.engine = true
	return !s.offered(n) && s.served(inContainer, nil)
}

func (s *state) noPlatform(platform string) matrix.Outcome {
	return s.unverified(matrix.CauseNoHardware, "this machine is not %s", "no worker runs %s", platform)
}

// unverified has one wording for a local run, whose user knows of no workers, and one for a fleet.
func (s *state) unverified(cause matrix.Cause, local, fleet string, args ...any) matrix.Outcome {
	if s.config.Local {
		return matrix.Unverified.Because(cause, local, args...)
	}
	return matrix.Unverified.Because(cause, fleet, args...)
}
