package worker

import (
	"time"

	"github.com/gpumatrix/gpumatrix/internal/bus"
)

// activityDelay gathers what a task does, so that a short one sends nothing.
const activityDelay = 50 * time.Millisecond

func (w *Worker) noteActivity(activity bus.Activity) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.activities) == 0 {
		time.AfterFunc(activityDelay, w.tellActivities)
	}
	w.activities[activity.Task] = activity
}

func (w *Worker) tellActivities() {
	w.mu.Lock()
	activities := w.activities
	w.activities = map[string]bus.Activity{}
	w.mu.Unlock()
	for _, activity := range activities {
		if activity.Doing != "" { // The report tells of a task's end.
			w.link.Tell(w.ID.Subject(bus.VerbActivity), activity)
		}
	}
}
