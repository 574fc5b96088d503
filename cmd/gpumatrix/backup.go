package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpumatrix/gpumatrix/internal/badinput"
	"github.com/gpumatrix/gpumatrix/internal/control"
	"github.com/gpumatrix/gpumatrix/results"
)

func backupCommand(global *globalFlags) *cobra.Command {
	command := &cobra.Command{
		Use:     "backup FILE",
		Short:   "Copy the results, logs and keys of a state folder to a new file, or to standard output if that is -",
		Example: "  gpumatrix backup gpumatrix-$(date +%F).tar.gz --credentials me.creds",
		Args:    cobra.ExactArgs(1),
	}
	state := addState(command, global)
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		return writeSecret(args[0], func(w io.Writer) error {
			return state.reach(ctx, results.OpenToRead, func(client *control.Client) error {
				if err := client.Backup(ctx, w); err != nil {
					return fmt.Errorf("the backup is not whole: %s", err.Error()) // Unwrapped, so that it is not tried again on top.
				}
				return nil
			})
		})
	}
	return command
}

func restoreCommand(global *globalFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "restore FILE",
		Short:   "Fill a new state folder from a backup, or from standard input if that is -",
		Example: "  gpumatrix restore gpumatrix-2027-01-01.tar.gz --state /var/lib/gpumatrix",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			file := os.Stdin
			if args[0] != "-" {
				if file, err = os.Open(args[0]); err != nil {
					return badinput.Mark(err)
				}
				defer func() { _ = file.Close() }()
			}
			switch err := results.Restore(command.Context(), file, global.state); {
			case errors.Is(err, results.ErrNotEmpty):
				return badinput.Errorf("%w; move it away, or name a new folder with --state", err)
			case errors.Is(err, results.ErrBadBackup):
				return badinput.Errorf("%s: %w", args[0], err)
			case err != nil:
				return err
			}
			fmt.Fprintln(os.Stderr, "Credentials are as they were at the backup. See `gpumatrix credentials list`, and revoke again any that were revoked since.")
			return nil
		},
	}
}
