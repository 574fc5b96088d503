package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpumatrix/gpumatrix/internal/local"
	"github.com/gpumatrix/gpumatrix/results"
)

// readPatience is how long a command that only reads waits for a run to let go of the state.
const readPatience = 2 * time.Second

// read hands use the store, and its tables with the most recently run first.
func (g *globalFlags) read(ctx context.Context, use func(store *results.Store, tables []string) error) error {
	ctx, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	store, err := results.OpenToRead(ctx, g.state, func() {})
	switch {
	case errors.Is(err, results.ErrNoState):
		return local.BadInput("%w; start one with `gpumatrix run`, or name another folder with --state", err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("a run is using %s; try again once it has ended", g.state)
	case err != nil:
		return err
	}
	tables, err := store.Tables()
	if err == nil && len(tables) == 0 {
		err = local.BadInput("no cell has settled in %s; start a run with `gpumatrix run`", g.state)
	}
	if err == nil {
		err = use(store, tables)
	}
	return errors.Join(err, store.Close())
}

func tableCommand(global *globalFlags) *cobra.Command {
	command := &cobra.Command{
		Use:     "table [FILE]",
		Short:   "Print the current table of a matrix file, by default the one last run",
		Example: "  gpumatrix table\n  gpumatrix table examples/quickstart.yaml --out site",
		Args:    cobra.MaximumNArgs(1),
	}
	output := addOutput(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		return global.read(command.Context(), func(store *results.Store, tables []string) error {
			name := tables[0]
			if len(args) > 0 {
				if name = local.TableName(args[0], global.state); !slices.Contains(tables, name) {
					return local.BadInput("%s has not been run; there are tables for %s", args[0], strings.Join(tables, ", "))
				}
			} else if len(tables) > 1 {
				fmt.Fprintf(os.Stderr, "This is the table of %s. There are others for %s.\n", name, strings.Join(tables[1:], ", "))
			}
			t, err := store.Table(name, time.Now())
			if err == nil {
				err = output.makeFolder()
			}
			if err != nil {
				return err
			}
			return output.write(t)
		})
	}
	return command
}
