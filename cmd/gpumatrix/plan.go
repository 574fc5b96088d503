package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/internal/progress"
	"github.com/gpumatrix/gpumatrix/internal/project"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results/table"
)

func planCommand(global *globalFlags) *cobra.Command {
	command := &cobra.Command{
		Use:     "plan [FILE]",
		Short:   "List a matrix's cells, and run nothing",
		Example: "  gpumatrix plan\n  gpumatrix plan --resolve examples/survey.yaml",
		Args:    cobra.MaximumNArgs(1),
	}
	flags := addRun(command, global)
	format := addFormat(command, formatText, formatJSON)
	resolve := command.Flags().Bool("resolve", false, "also find each environment's lock and download size")

	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		p, err := project.Load(fileArgument(args))
		if err != nil {
			return err
		}
		var offer bus.Machine
		if (p.UsesAuto() || *resolve) && !flags.remote() {
			offer = flags.survey(ctx)
		}
		var plan table.Plan
		if *resolve {
			plan, err = flags.resolve(ctx, p, offer)
		} else {
			plan, err = flags.list(ctx, p, offer)
		}
		if err != nil {
			return err
		}
		return printPlan(plan, format.name)
	}
	return command
}

func (r *runFlags) list(ctx context.Context, p *project.Project, offer bus.Machine) (plan table.Plan, err error) {
	archs, err := r.auto(ctx, p, offer)
	if err == nil {
		plan.Cells, _, err = p.Expand(archs, r.request)
	}
	return plan, err
}

func (r *runFlags) resolve(ctx context.Context, p *project.Project, offer bus.Machine) (table.Plan, error) {
	run, plan, err := r.planHere(ctx, p, offer)
	if err != nil {
		return table.Plan{}, err
	}
	machine, display, err := r.work.machine(offer, progress.Planning)
	if err != nil {
		return table.Plan{}, err
	}
	defer display.Close()
	return machine.Resolve(ctx, run, plan)
}

func printPlan(plan table.Plan, format string) error {
	write := plan.WriteText
	if format == formatJSON {
		write = plan.WriteJSON
	}
	if err := write(os.Stdout); err != nil {
		return err
	}
	if plan.Results == nil && format == formatText {
		fmt.Fprintln(os.Stderr, matrix.Count(len(plan.Cells), "cell"))
	}
	for _, result := range plan.Results {
		if result.Verdict == matrix.Error && !result.AllowFailure {
			return exitStatus(exitOurFault)
		}
	}
	return nil
}
