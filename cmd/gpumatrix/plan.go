package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/internal/local"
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
	work := workFlags{globalFlags: global}
	work.add(command)
	format := addFormat(command, formatText, formatJSON)
	resolve := command.Flags().Bool("resolve", false, "also find each environment's lock and download size")

	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		project, err := local.Load(fileArgument(args))
		if err != nil {
			return err
		}
		var offer bus.Machine
		var remembered []string
		if project.UsesAuto() || *resolve {
			offer = work.survey(ctx)
		}
		if project.UsesAuto() {
			brief, cancel := context.WithTimeout(ctx, readPatience)
			defer cancel()
			if remembered, err = local.Remembered(brief, work.state, func() {}); errors.Is(err, context.DeadlineExceeded) {
				log := work.logger(os.Stderr)
				log.Warn().Msgf("a run is using %s, so arch auto is only the GPUs that are here now", work.state)
			} else if err != nil {
				return err
			}
		}
		var plan table.Plan
		if plan.Cells, _, err = project.Expand(offer, remembered, work.only); err != nil {
			return err
		}
		if *resolve {
			machine, display, err := work.machine(offer, len(plan.Cells), true)
			if err != nil {
				return err
			}
			plan, err = machine.Resolve(ctx, project, plan.Cells)
			if display.Close(); err != nil {
				return err
			}
		}
		return printPlan(plan, format.name)
	}
	return command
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
