package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/gpumatrix/gpumatrix/internal/bus"
)

// An example's arguments end where a shell takes over, and a word may be quoted or be a substitution.
var (
	exampleArguments = regexp.MustCompile(`(?m)(?:^  |\| )gpumatrix (.*?)(?: >.*)?$`)
	shellWord        = regexp.MustCompile(`(?:'.*?'|\$\(.*?\)|\S)+`)
)

func TestEveryCommandHasExamplesThatItTakes(t *testing.T) {
	var check func(*cobra.Command)
	check = func(command *cobra.Command) {
		examples := exampleArguments.FindAllStringSubmatch(command.Example, -1)
		if !strings.Contains(command.Example, command.CommandPath()) || len(examples) != strings.Count(command.Example, "\n")+1 {
			t.Errorf("%s needs an example on each line of %q", command.CommandPath(), command.Example)
		}
		for _, example := range examples {
			found, args, err := rootCommand().Find(shellWord.FindAllString(example[1], -1))
			if err == nil {
				err = found.ParseFlags(args)
			}
			if err == nil {
				err = found.ValidateArgs(found.Flags().Args())
			}
			if err != nil {
				t.Errorf("gpumatrix %s: %v", example[1], err)
			}
		}
		for _, below := range command.Commands() {
			check(below)
		}
	}
	check(rootCommand())
}

func TestAShellIsOfferedChoicesAndMatrixFiles(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	choices, files := fmt.Sprintf(" :%d", cobra.ShellCompDirectiveNoFileComp), fmt.Sprintf("yaml yml :%d", cobra.ShellCompDirectiveFilterFileExt)
	for typed, want := range map[string]string{
		"plan --format": "text json github" + choices, "table --format": "text markdown json" + choices,
		"run --cover": "all pairwise" + choices, "credentials add me --role": "worker admin" + choices,
		"plan": files, "run": files, "table": files, "publish": files,
	} {
		said := u.says(append(strings.Fields(cobra.ShellCompRequestCmd+" "+typed), "")...)
		if got := strings.Join(strings.Fields(said), " "); got != want {
			t.Errorf("after %q: %s", typed, got)
		}
	}
}

func TestTheVersionNamesTheProtocol(t *testing.T) {
	t.Parallel()
	said := newUser(t).says("--version")
	if !regexp.MustCompile(fmt.Sprintf(`^gpumatrix version \S+, protocol %d, linux/`, bus.Protocol)).MatchString(said) {
		t.Error(said)
	}
}
