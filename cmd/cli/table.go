package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpumatrix/gpumatrix/internal/badinput"
	"github.com/gpumatrix/gpumatrix/results/recommend"
	"github.com/gpumatrix/gpumatrix/results/recommend/builtin"
	"github.com/gpumatrix/gpumatrix/results/report"
	"github.com/gpumatrix/gpumatrix/results/table"
	"github.com/gpumatrix/gpumatrix/server/api"
	"github.com/gpumatrix/gpumatrix/server/local"
)

func tableCommand(global *globalFlags) *cobra.Command {
	command := &cobra.Command{
		Use:               "table [FILE | PROJECT]",
		Short:             "Print the current table of a matrix file or of a server's project, by default the one last run",
		Example:           "  gpumatrix table\n  gpumatrix table examples/quickstart.yaml --public --out site\n  gpumatrix table --readme README.md\n  gpumatrix table --builtin --out site\n  gpumatrix table molgrid --credentials me.creds",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeMatrixFile,
	}
	state, output := addState(command, global), addOutput(command, global)
	public := command.Flags().Bool("public", false, "leave out all text from logs and workers, as publish does")
	readme := command.Flags().String("readme", "", "print nothing, but put the public table between the markers of `FILE`")
	builtIn := command.Flags().Bool("builtin", false, "take the built-in table, judged for the common GPUs; with --out, print nothing")
	project := command.Flags().String("project", "", "take the table of the server's project `NAME`, as the argument does")
	command.MarkFlagsMutuallyExclusive("project", "builtin")
	command.MarkFlagsMutuallyExclusive("readme", "builtin")
	command.MarkFlagsMutuallyExclusive("readme", "out")
	command.MarkFlagsMutuallyExclusive("readme", "format")
	command.RunE = func(command *cobra.Command, args []string) error {
		if *project != "" && len(args) > 0 {
			return badinput.Errorf("--project names a table itself; leave out %q", args[0])
		}
		if *project != "" {
			args = []string{*project}
		}
		defer collectLater()()
		if command.Flags().Changed("readme") {
			return state.fillReadme(command.Context(), args, *readme)
		}
		if *builtIn {
			return output.writeBuiltin(args, state)
		}
		t, err := state.table(command.Context(), args)
		if err != nil {
			return err
		}
		if err := output.dir.Prepare(); err != nil {
			return err
		}
		if !*public {
			return output.write(t)
		}
		if err := output.dir.RemovePrivate(); err != nil {
			return err
		}
		return output.write(report.Public(t))
	}
	return command
}

// writeBuiltin does not print the table as well as writing it, since it has thousands of cells.
func (o *output) writeBuiltin(args []string, state *stateFlags) error {
	if len(args) > 0 {
		return badinput.Errorf("--builtin names a table itself; leave out %q", args[0])
	}
	t := recommend.Overview(builtin.Table().Cells)
	if o.dir == "" {
		return o.printTable(t)
	}
	if err := o.dir.Prepare(); err != nil {
		return err
	}
	if err := o.dir.Write(t); err != nil {
		return err
	}
	state.notify("Wrote the built-in table and its page to %s.", o.dir)
	return nil
}

func (s *stateFlags) tableNames(args []string) []string {
	if len(args) == 0 {
		return nil
	}
	return []string{args[0], local.TableName(args[0], s.state)}
}

// namedTable returns the one that a command's arguments name, with the names of the others.
func (s *stateFlags) namedTable(ctx context.Context, args []string) (api.NamedTable, error) {
	packed, err := ask(ctx, s, api.Table, s.tableNames(args))
	if err != nil {
		return api.NamedTable{}, err
	}
	return packed.Unpack()
}

// table is namedTable, and tells of the others if none was named.
func (s *stateFlags) table(ctx context.Context, args []string) (table.Table, error) {
	found, err := s.namedTable(ctx, args)
	if len(args) == 0 && len(found.Others) > 0 {
		s.notify("This is the table of %s. There are others for %s.", found.Name, strings.Join(found.Others, ", "))
	}
	return found.Table, err
}
