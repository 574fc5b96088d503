package dashboard

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/results"
	"github.com/gpumatrix/gpumatrix/results/web"
	"github.com/gpumatrix/gpumatrix/scheduler"
)

const recentRuns = 20

func (v *visit) overview() (page, error) {
	var o web.Overview
	status, err := v.Scheduler.Status()
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(status.Runs)) {
		run, err := v.Store.Run(id)
		if err != nil {
			return nil, err
		}
		if !run.Ended() && v.seesRun(run) {
			o.Live = append(o.Live, v.describe(run, status.Runs[id]))
		}
	}
	recent, err := v.Store.Runs(recentRuns, func(run results.Run) bool { return run.Ended() && v.seesRun(run) })
	if err != nil {
		return nil, err
	}
	for _, run := range recent {
		o.Recent = append(o.Recent, v.describe(run, scheduler.RunStatus{}))
	}
	o.Projects, err = v.projects()
	return o, err
}

func (v *visit) projects() (lines []web.Project, err error) {
	last := map[string]*web.Run{}
	// One pass finds each project's newest run.
	_, err = v.Store.Runs(len(v.Projects), func(run results.Run) bool {
		newest := run.Ended() && last[run.Table] == nil && v.nights[run.Table] != nil
		if newest {
			last[run.Table] = new(v.describe(run, scheduler.RunStatus{}))
		}
		return newest
	})
	for _, p := range v.Projects {
		if err != nil || !v.sees(p.Name) {
			continue
		}
		line := web.Project{Name: p.Name, TableURL: v.url(tablePath(p.Name)), GridURL: v.url(gridPath(p.Name)), Last: last[p.Name]}
		if line.Night, line.Faults, err = v.Standing(p.Name); v.stranger && len(line.Faults) > 0 {
			line.Faults = []string{"A fault keeps the server from some of its work for this project."} // Its words may name paths and hosts.
		}
		lines = append(lines, line)
	}
	return lines, err
}

func (v *visit) workers() (page, error) {
	if v.stranger {
		return nil, errAbsent
	}
	status, err := v.Scheduler.Status()
	var all web.Workers
	for _, w := range status.Workers {
		doing := map[string][]web.Link{}
		for _, task := range w.Running {
			doing[task.GPU] = append(doing[task.GPU], web.Link{Text: fmt.Sprintf("run %d: %s", task.Run, activity(task)), URL: v.url(RunPath(task.Run))})
		}
		slot := func(gpu bus.GPU, fault string) web.Slot {
			return web.Slot{Hardware: fmt.Sprintf("%s (%s), driver %s", gpu.Name, gpu.Arch, gpu.Driver), Fault: fault, Doing: doing[gpu.UUID]}
		}
		slots := []web.Slot{{Hardware: "CPU " + w.CPU, Doing: doing[""]}}
		for _, gpu := range w.GPUs {
			slots = append(slots, slot(gpu, ""))
		}
		for _, sick := range w.Aside {
			slots = append(slots, slot(sick.GPU, sick.Fault))
		}
		if w.GPUFault != "" {
			slots = append(slots, web.Slot{Hardware: "Unknown GPUs", Fault: w.GPUFault})
		}
		all = append(all, web.Worker{ID: string(w.ID), Platform: w.Platform, Engine: w.Engine, Draining: w.Draining, Slots: slots})
	}
	return all, err
}
