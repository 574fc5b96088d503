package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpumatrix/gpumatrix/internal/badinput"
	"github.com/gpumatrix/gpumatrix/results/table"
	"github.com/gpumatrix/gpumatrix/worker/diagnose"
)

func explainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "explain LOG",
		Short:   "Name the cause of the failure in a log; - is standard input",
		Example: "  gpumatrix explain train.log\n  python train.py 2>&1 | gpumatrix explain -",
		Args:    cobra.ExactArgs(1),
	}
	format := addFormat(command, formatText, formatJSON)
	command.RunE = func(command *cobra.Command, args []string) error {
		diagnosis, err := explainUntil(command.Context(), args[0])
		if err != nil {
			return badinput.Errorf("cannot read the log: %w", err)
		}
		if format.name == formatText {
			_, err = os.Stdout.WriteString(describeDiagnosis(diagnosis))
			return err
		}
		return table.WriteJSON(os.Stdout, diagnosis)
	}
	return command
}

// explainUntil leaves the reader behind when ctx ends, as a read of a terminal cannot be interrupted.
func explainUntil(ctx context.Context, path string) (diagnose.Diagnosis, error) {
	var diagnosis diagnose.Diagnosis
	done := make(chan error, 1)
	go func() {
		var err error
		diagnosis, err = explainFile(path)
		done <- err
	}()
	select {
	case err := <-done:
		return diagnosis, err
	case <-ctx.Done():
		return diagnose.Diagnosis{}, ctx.Err()
	}
}

func explainFile(path string) (diagnose.Diagnosis, error) {
	if path == "-" {
		return diagnose.Log(os.Stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return diagnose.Diagnosis{}, err
	}
	defer func() { _ = file.Close() }()
	return diagnose.Log(file)
}

func describeDiagnosis(d diagnose.Diagnosis) string {
	var p page
	for _, row := range [][2]string{
		{"Cause", string(d.Cause)}, {"Library", d.Facts.Library}, {"Needs CUDA", d.Facts.NeedsCUDA},
		{"Needs cuDNN", d.Facts.NeedsCuDNN}, {"Arch", d.Facts.Arch}, {"Evidence", d.Evidence}, {"Advice", d.Advice},
	} {
		if row[1] != "" {
			p.line("%-13s%s", row[0]+":", row[1])
		}
	}
	return p.String()
}
