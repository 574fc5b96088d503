package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpumatrix/gpumatrix/internal/badinput"
	"github.com/gpumatrix/gpumatrix/internal/text"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results"
	"github.com/gpumatrix/gpumatrix/results/query"
	"github.com/gpumatrix/gpumatrix/results/recommend/builtin"
	"github.com/gpumatrix/gpumatrix/results/report"
	"github.com/gpumatrix/gpumatrix/results/report/wording"
	"github.com/gpumatrix/gpumatrix/results/table"
)

// maxShown is how many cells of one framework a group shows as text. The JSON has them all.
const maxShown = 5

func queryCommand(global *globalFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "query [AXIS=VALUE...]",
		Short: "Say what works, and how to install it",
		Example: "  gpumatrix query arch='RTX 3080' framework=tensorflow\n" +
			"  gpumatrix query arch=H100 'cuda=>=12' --from https://example.org/compatibility.json",
	}
	state, format := addState(command, global), addFormat(command, formatText, formatJSON)
	from := command.Flags().String("from", "", "read the compatibility.json at `FILE|URL`, or builtin, not your own results")
	name := command.Flags().String("table", "", "read your own table of `FILE|PROJECT`, not the one last run")
	command.RunE = func(command *cobra.Command, conditions []string) error {
		defer collectLater()()
		source, err := querySource(command.Context(), state, *from, *name, command.Flags().Changed("state"))
		if err != nil {
			return err
		}
		if source.From == builtin.Name {
			conditions, err = global.judgeBuiltin(command.Context(), source, conditions)
		}
		if err != nil {
			return printableError(err)
		}
		answer, err := query.Ask(source.table, time.Now(), conditions)
		if err != nil {
			return badinput.Mark(printableError(err))
		}
		if format.name == formatJSON {
			err = global.printJSON(struct {
				Schema int `json:"schema"`
				*tableSource
				query.Answer
			}{table.Schema, source, answer})
		} else {
			err = global.print(describeAnswer(source, conditions, answer))
		}
		if err != nil {
			return err
		}
		if !answer.Passes() {
			return exitStatus(ExitGateFailed)
		}
		return nil
	}
	return command
}

// tableSource is a table, and where it came from.
type tableSource struct {
	Name  string `json:"name"`
	From  string `json:"from"`
	table table.Table
	// own is whether it holds the user's own results.
	own bool
}

func querySource(ctx context.Context, state *stateFlags, from, name string, stateNamed bool) (*tableSource, error) {
	switch {
	case from != "" && (name != "" || state.remote()):
		return nil, badinput.Errorf("--from names a table itself; leave out --table and the flags of a server")
	case from == builtin.Name:
		return builtinSource(), nil
	case from != "":
		return loadSource(ctx, from)
	}
	var names []string
	if name != "" {
		names = []string{name}
	}
	t, err := state.table(ctx, names)
	if name == "" && errors.Is(err, results.ErrNoState) && !stateNamed {
		state.notify("You have no results here, so this is the built-in table. To ask another, give --from FILE or --from URL.")
		return builtinSource(), nil
	}
	if name == "" && badinput.Is(err) && !state.remote() {
		err = fmt.Errorf("%w. To ask a published table, give --from builtin, --from FILE or --from URL", err)
	}
	source := &tableSource{t.Name, state.state, t, true}
	if state.remote() {
		source.From = "the server"
	}
	return source, err
}

func loadSource(ctx context.Context, from string) (*tableSource, error) {
	t, source, err := report.Load(ctx, from)
	return &tableSource{Name: t.Name, From: source, table: t}, printableError(err)
}

// printableError is for an error that may quote untrusted text.
func printableError(err error) error {
	if err == nil {
		return nil
	}
	plain := errors.New(text.Printable(err.Error()))
	if badinput.Is(err) {
		return badinput.Mark(plain)
	}
	return plain
}

// typedCards collects the cards that a question names.
func typedCards(conditions []string) matrix.ArchNames {
	names := matrix.ArchNames{}
	for _, condition := range conditions {
		if value, isArch := strings.CutPrefix(condition, matrix.AxisArch+"="); isArch && !strings.ContainsAny(value, "<>=") {
			names.Add(value)
		}
	}
	return names
}

func describeAnswer(source *tableSource, conditions []string, answer query.Answer) string {
	p := page{archNames: typedCards(conditions)}
	asked := cmp.Or(strings.Join(conditions, " "), "any cell")
	switch counts := table.Count(answer.Cells); {
	case answer.OtherArchs != nil:
		p.line("The table %s has no results for this GPU. It covers %s.", source.Name, describeArchs(answer.OtherArchs))
	case len(answer.Cells) == 0:
		p.line("The table %s has no result for %s.", source.Name, asked)
	case answer.Passes():
		p.line("The table %s, for %s: %s.", source.Name, asked, table.Tally(counts))
	default:
		p.line("The table %s has no pass for %s: %s.", source.Name, asked, table.Tally(counts))
	}
	if answer.WithoutDriver > 0 {
		p.line("That leaves out %s that no driver has run. Ask without driver= to see what each needs.", matrix.Count(answer.WithoutDriver, "cell"))
	}
	if answer.Nearest != nil {
		p.line("")
		p.line("The nearest that passes")
		p.combination(*answer.Nearest)
	}
	for rest := answer.Cells; len(rest) > 0; {
		group := query.GroupOf(rest[0])
		end := slices.IndexFunc(rest, func(cell matrix.Result) bool { return query.GroupOf(cell) != group })
		if end < 0 {
			end = len(rest)
		}
		p.group(group, rest[:end], end == len(answer.Cells))
		rest = rest[end:]
	}
	p.credit(source)
	return p.String()
}

func describeArchs(archs []string) string {
	var titles []string
	for _, arch := range archs {
		titles = append(titles, wording.ArchTitle(arch, ""))
	}
	return strings.Join(titles, ", ")
}

// group lists unavailable cells only where there is nothing else to tell.
func (p *page) group(group query.Group, cells []matrix.Result, alone bool) {
	p.line("")
	p.line("%s (%d). %s", wording.MeaningOf(group).Heading, len(cells), wording.MeaningOf(group).Promise)
	if group == query.Unavailable && !alone {
		return
	}
	seen, hidden := map[string]int{}, 0
	for _, cell := range cells {
		framework := cell.Axes[matrix.AxisFramework]
		seen[framework]++
		if seen[framework] > maxShown {
			hidden++
			continue
		}
		p.line("")
		p.combination(query.Near{Cell: cell})
	}
	if hidden > 0 {
		p.line("")
		p.line("And %d more. Narrow the query, or see them all with --format json.", hidden)
	}
}

func (p *page) combination(near query.Near) {
	cell := near.Cell
	cell.ArchName = cmp.Or(p.archNames.Of(cell.Axes), cell.ArchName)
	p.line("%s, for %s: %s", wording.Title(cell), wording.HardwareTitle(cell), wording.FullLabel(cell))
	for _, miss := range near.Differs {
		p.field("differs", miss.String())
	}
	for _, note := range wording.Notes(cell) {
		p.field("note", note)
	}
	if !query.GroupOf(cell).Installable() {
		return
	}
	p.field("checked", wording.Checked(cell))
	p.field("driver", query.DriverFloor(cell))
	command, whyNone := query.Command(cell)
	p.gaveCommand = p.gaveCommand || command != ""
	name := "install"
	for line := range strings.SplitSeq(cmp.Or(command, whyNone), "\n") {
		p.field(name, line)
		name = ""
	}
}

// credit says where the commands on the page came from.
func (p *page) credit(source *tableSource) {
	if !p.gaveCommand {
		return
	}
	p.line("")
	switch {
	case source.own:
		p.line("The commands are from your own results (%s).", source.From)
	case source.From == builtin.Name:
		p.line("The commands are from the built-in table. `gpumatrix recommend` picks one, for the installer that you have.")
	default:
		p.line("The commands are from %s, as its author wrote them. Read one before you run it.", source.From)
	}
}
