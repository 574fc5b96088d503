package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/internal/local"
	"github.com/gpumatrix/gpumatrix/worker"
)

func runCommand(global *globalFlags) *cobra.Command {
	command := &cobra.Command{
		Use:     "run [FILE]",
		Short:   "Test a matrix on this machine, and print the results",
		Example: "  gpumatrix run examples/quickstart.yaml\n  gpumatrix run --only framework=pytorch --only 'cuda=>=12' --format json",
		Args:    cobra.MaximumNArgs(1),
	}
	work := workFlags{globalFlags: global}
	work.add(command)
	output := addOutput(command)
	noReuse := command.Flags().Bool("no-reuse", false, "inspect and probe again, whatever earlier runs found")

	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		project, err := local.Load(fileArgument(args))
		if err != nil {
			return err
		}
		var remembered []string
		if project.UsesAuto() {
			log := work.logger(os.Stderr)
			if remembered, err = local.Remembered(ctx, work.state, local.SayWaiting(log, work.state)); err != nil {
				return err
			}
		}
		offer := work.survey(ctx)
		cells, partial, err := project.Expand(offer, remembered, work.only)
		if err != nil {
			return err
		}
		if err := output.makeFolder(); err != nil {
			return err
		}
		machine, display, err := work.machine(offer, len(cells), false)
		if err != nil {
			return err
		}
		results, err := machine.Run(ctx, project, local.Request{Cells: cells, Partial: partial, NoReuse: *noReuse, State: work.state})
		if display.Close(); err != nil {
			return err
		}
		switch err := output.write(results); {
		case err != nil:
			return err
		case results.Gate.OurFault:
			return exitStatus(exitOurFault)
		case !results.Gate.Passed():
			return exitStatus(exitGateFailed)
		}
		return nil
	}
	return command
}

func (g *globalFlags) survey(ctx context.Context) bus.Machine {
	offer := worker.Survey(ctx)
	if offer.GPUFault != "" && ctx.Err() == nil {
		log := g.logger(os.Stderr)
		log.Warn().Msg(offer.GPUFault)
	}
	return offer
}
