package worker

import (
	"context"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/worker/framework"
	"github.com/gpumatrix/gpumatrix/worker/inspect"
	"github.com/gpumatrix/gpumatrix/worker/provider"
)

// prepare installs the environment, and learns what can be learnt of it with no GPU.
func (a *attempt) prepare(ctx context.Context) (finding bus.Finding, err error) {
	installation, err := a.open(ctx, false)
	if err != nil {
		return finding, err
	}
	defer installation.Release()
	trial := a.trial()
	// A cell for the CPU always gets its test, so this is only to check labels that the lock does not back.
	if a.task.InstallOnly || !a.task.Environment.GPU && trial.Unproven(trial.Resolved) == "" {
		return finding, nil
	}
	finding, _, err = a.examine(ctx, installation)
	return finding, err
}

// examine imports the framework and inspects its files.
func (a *attempt) examine(ctx context.Context, in *provider.Installation) (finding bus.Finding, report framework.Report, err error) {
	wanted := a.task.Environment
	a.job.Progress("inspecting "+wanted.String(), 0, 0)
	var imported matrix.Outcome
	if wanted.Framework != "" {
		if report, err = a.probe(ctx, in, framework.ModeImport, nil); err != nil {
			return finding, report, err
		}
		if imported = a.trial().JudgeImport(report); imported.Verdict != "" && imported.Verdict != matrix.Fail {
			return bus.Finding{Outcome: imported}, report, nil
		}
	}
	if wanted.GPU {
		variables := in.Variables.With(a.task.Test.Env)
		finding.Findings = inspect.Environment(inspect.Stack{
			Framework: framework.Define(wanted.Framework), Report: report, Resolved: a.task.Lock.Resolved,
			Sites: in.Sites, Search: inspect.NewSearch(in.Prefix, in.Sites, func(name string) string { return variables[name] }),
			Named: in.Named(),
		}, &a.output)
	}
	fault := &finding.Findings.Fault
	if imported.Verdict != "" {
		*fault = imported
	} else if fault.Verdict != "" {
		*fault = a.trial().IfProven(report, *fault)
	}
	if fault.Verdict != matrix.Fail {
		*fault = matrix.Outcome{}
	}
	a.conclude(fault)
	return finding, report, nil
}
