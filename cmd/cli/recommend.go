package cli

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpumatrix/gpumatrix/cmd/cli/target"
	"github.com/gpumatrix/gpumatrix/compat/diagnose"
	"github.com/gpumatrix/gpumatrix/compat/gpu"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/framework"
	"github.com/gpumatrix/gpumatrix/results/recommend"
	"github.com/gpumatrix/gpumatrix/results/recommend/builtin"
	"github.com/gpumatrix/gpumatrix/results/table"
)

// recommendation is all that recommend prints.
type recommendation struct {
	Schema   int               `json:"schema"`
	Packages []recommend.Want  `json:"packages"`
	Machine  recommend.Machine `json:"machine"`
	recommend.Reply
	// From has the tables that were read beside the built-in one.
	From  []string `json:"from,omitempty"`
	Tried []tried  `json:"tried,omitempty"`

	// guessed is whether the user named no package.
	guessed  bool
	underWSL bool
}

// tried is what --try found of one package on one architecture.
type tried struct {
	Package string `json:"package"`
	Arch    string `json:"arch"`
	matrix.Outcome
}

func recommendCommand(global *globalFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "recommend [PACKAGE...] [KEY=VALUE...]",
		Short: "Say what to install for this machine's GPU, or for another",
		Long: "Say what to install for this machine's GPU, or for another.\n\n" +
			"The keys are gpu, driver, python, platform, glibc, cuda and installer. What you leave out is this machine's.",
		Example: "  gpumatrix recommend\n" +
			"  gpumatrix recommend torch torchvision gpu='GTX 1080' driver=580\n" +
			"  gpumatrix recommend 'tensorflow<2.16' installer=conda --try",
	}
	format := addFormat(command, formatText, formatJSON)
	from := command.Flags().StringArray("from", nil, "also read the compatibility.json at `FILE|URL`")
	try := command.Flags().Bool("try", false, "install the answer in a temporary folder, and test it on this machine's GPU")
	command.RunE = func(command *cobra.Command, args []string) error {
		// An answer takes a few megabytes, and collecting them would take a sixth of its time.
		defer debug.SetGCPercent(debug.SetGCPercent(400))
		r, err := recommendFor(command.Context(), args, *from)
		if err != nil {
			return err
		}
		if *try && r.Answer != nil {
			err = global.try(command.Context(), r)
		}
		if err != nil {
			return err
		}
		if format.name == formatJSON {
			err = global.printJSON(r)
		} else {
			err = global.print(r.describe())
		}
		return cmp.Or(err, r.status())
	}
	return command
}

func recommendFor(ctx context.Context, args, from []string) (*recommendation, error) {
	r := &recommendation{Schema: table.Schema}
	var cells []matrix.Result
	for _, name := range from {
		if name == builtin.Name {
			continue
		}
		source, err := loadSource(ctx, name)
		if err != nil {
			return nil, err
		}
		cells, r.From = append(cells, source.table.Cells...), append(r.From, source.From)
	}
	known := append(builtin.Packages(), recommend.New(cells).Packages()...)
	slices.SortFunc(known, framework.Compare)
	known = slices.Compact(known)
	words, err := target.Parse(args, known)
	if err != nil {
		return nil, printableError(err)
	}
	q, gpuErr := words.Question(ctx, known)
	r.Packages, r.Machine, r.guessed = q.Packages, q.Machine, len(words.Packages) == 0
	// What is installed may have to join the answer.
	catalog := builtin.Catalog(cells, slices.DeleteFunc(known, func(name string) bool {
		return q.Installed[name] == "" && !slices.ContainsFunc(q.Packages, func(want recommend.Want) bool { return want.Name == name })
	})...)
	if len(q.GPUs) > 0 && gpuErr == nil {
		r.Reply = catalog.Ask(q)
		if r.underWSL = words.Platform == "" && gpu.FindWSL() != nil; r.underWSL {
			r.Advice = diagnose.WarnUnderWSL(r.Advice)
		}
		return r, nil
	}
	// An answer for only those cards that could be listed might not serve the others.
	why := "No NVIDIA GPU was found on this machine"
	if gpuErr != nil {
		why = fmt.Sprintf("This machine's GPUs could not be listed: %v", gpuErr)
	}
	r.Machine.GPUs, r.Reply = []recommend.GPU{}, catalog.Ask(recommend.Question{})
	r.Advice = why + ". If it has one, `gpumatrix doctor` says what is wrong. To ask for any GPU, name it, as in gpu='RTX 3080' driver=570."
	return r, nil
}

func (r *recommendation) status() error {
	has := func(verdict matrix.Verdict) bool {
		return slices.ContainsFunc(r.Tried, func(t tried) bool { return t.Verdict == verdict })
	}
	switch {
	case r.Answer == nil || has(matrix.Fail):
		return exitStatus(ExitGateFailed)
	case has(matrix.Error):
		return exitStatus(ExitInfraError)
	}
	return nil
}
