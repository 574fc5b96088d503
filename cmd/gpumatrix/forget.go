package main

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpumatrix/gpumatrix/internal/local"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
	"github.com/gpumatrix/gpumatrix/results"
)

func forgetCommand(global *globalFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "forget ARCH",
		Short:   "Take an architecture that is gone for good out of arch auto",
		Example: "  gpumatrix forget V100",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			arch, err := cuda.ParseArch(args[0])
			if err != nil {
				return local.BadInput("%q is %w; name an architecture, as in sm_70", args[0], err)
			}
			waiting := local.SayWaiting(global.logger(os.Stderr), global.state)
			remembered, err := local.Remembered(command.Context(), global.state, waiting)
			if err != nil {
				return err
			}
			if !slices.Contains(remembered, arch) {
				return local.BadInput("%s is not among the architectures that %s remembers: %v", arch, global.state, remembered)
			}
			store, err := results.Open(command.Context(), global.state, waiting)
			if err != nil {
				return err
			}
			return errors.Join(store.ForgetArch(arch), store.Close())
		},
	}
}
