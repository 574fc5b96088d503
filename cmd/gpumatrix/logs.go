package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpumatrix/gpumatrix/internal/local"
	"github.com/gpumatrix/gpumatrix/results"
)

func logsCommand(global *globalFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "logs CELL",
		Short:   "Print a cell's log, given its ID or enough parts of it",
		Example: "  gpumatrix logs cupy-14.0/cuda-13.2/sm_70\n  gpumatrix logs onnxruntime",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return global.read(command.Context(), func(store *results.Store, _ []string) error {
				entry, err := store.Find(args[0])
				if unclear := new(results.NoSuchCellError); errors.As(err, &unclear) {
					return &local.InputError{Err: err}
				}
				if err != nil {
					return err
				}
				return store.CopyLogs(os.Stdout, entry)
			})
		},
	}
}
