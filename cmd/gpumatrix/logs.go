package main

import (
	"context"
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
			return global.readCell(command.Context(), args[0], func(store *results.Store, entry results.Entry) error {
				return store.CopyLogs(os.Stdout, entry)
			})
		},
	}
}

// readCell hands use the store, and the cell that a name stands for.
func (g *globalFlags) readCell(ctx context.Context, name string, use func(*results.Store, results.Entry) error) error {
	return g.read(ctx, func(store *results.Store, _ []string) error {
		entry, err := store.Find(name)
		if errors.As(err, new(*results.NoSuchCellError)) {
			return &local.InputError{Err: err}
		}
		if err != nil {
			return err
		}
		return use(store, entry)
	})
}
