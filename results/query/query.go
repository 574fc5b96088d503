// Package query answers "what should I install?" from a table: which cells fit a question, in
// what order a reader wants them, and which pass is nearest where none fits. The web page takes
// its order from here too.
//
// It is pure. A table may be untrusted, so its texts come back as they are, for the caller to escape.
package query

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gpumatrix/gpumatrix/internal/yamlfile"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results/table"
)

// Answer is what a table says to a question.
type Answer struct {
	// Cells fit the question, in the order of Rank.
	Cells []matrix.Result `json:"cells"`
	// Nearest is set where none of them passes, and another cell does on the same GPU.
	Nearest *Near `json:"nearest,omitempty"`
	// OtherArchs is set where the table lacks the GPU: those that it has.
	OtherArchs []string `json:"other_archs,omitempty"`
	// WithoutDriver counts the cells that are left out only because the question names a driver, and they ran with none.
	WithoutDriver int `json:"without_driver,omitempty"`
}

// Passes reports whether a cell that fits the question passes.
func (a Answer) Passes() bool { return len(a.Cells) > 0 && a.Cells[0].Verdict == matrix.Pass }

// Best is the first pass that fits, or else the nearest, or nil.
func (a Answer) Best() *Near {
	if a.Passes() {
		return &Near{Cell: a.Cells[0]}
	}
	return a.Nearest
}

// term is all that a question asks of one axis.
type term struct {
	axis     string
	asked    []string
	selector matrix.Selector
	// fitting holds the table's values that meet it.
	fitting map[string]bool
}

func (t term) metBy(cell matrix.Result) bool {
	// What was ruled out with no driver is ruled out with any.
	if t.axis == matrix.AxisDriver && Value(cell, t.axis) == "" {
		return !cell.Ran && (cell.Verdict == matrix.Fail || cell.Verdict == matrix.Unavailable)
	}
	return t.fitting[Value(cell, t.axis)] || cell.Axes[t.axis] == matrix.Latest && slices.ContainsFunc(t.asked, isLatest)
}

func meets(cell matrix.Result, terms []term) bool {
	return !slices.ContainsFunc(terms, func(t term) bool { return !t.metBy(cell) })
}

func isOnDriver(t term) bool { return t.axis == matrix.AxisDriver }

func isLatest(text string) bool { return strings.EqualFold(text, matrix.Latest) }

// Ask takes conditions as matrix.Only does, and holds them against each cell's Value. The nearest pass
// meets those on arch and on the kept axes. A verdict that has grown old by now is marked stale.
func Ask(t table.Table, now time.Time, conditions []string, kept ...string) (Answer, error) {
	terms, err := readTerms(t.Cells, conditions)
	if err != nil {
		return Answer{}, err
	}
	aged := func(cell matrix.Result) bool { return !cell.Stale && table.TooOld(cell, now) }
	cells := replaced(ForDriverAxis(t.Cells), aged, func(cell matrix.Result) matrix.Result {
		cell.Stale = true
		return cell
	})
	candidates := cells
	for _, t := range terms {
		if isOnDriver(t) {
			cells, candidates = forAskedDriver(cells, t)
		}
	}
	fitting := Rank(newestOf(cells, func(cell *matrix.Result) bool { return meets(*cell, terms) }))
	answer := Answer{Cells: make([]matrix.Result, len(fitting))}
	for i, cell := range fitting {
		answer.Cells[i] = *cell
	}
	if slices.ContainsFunc(terms, isOnDriver) {
		others := slices.DeleteFunc(slices.Clone(terms), isOnDriver)
		answer.WithoutDriver = len(newestOf(cells, func(cell *matrix.Result) bool {
			return cell.Axes.OnGPU() && Value(*cell, matrix.AxisDriver) == "" && meets(*cell, others) && !meets(*cell, terms)
		}))
	}
	if !answer.Passes() {
		passes := Rank(newestOf(candidates, func(cell *matrix.Result) bool { return cell.Verdict == matrix.Pass }))
		answer.Nearest = nearest(passes, terms, append([]string{matrix.AxisArch}, kept...))
	}
	if slices.ContainsFunc(terms, func(t term) bool { return t.axis == matrix.AxisArch && len(t.fitting) == 0 }) {
		answer.OtherArchs = valuesOf(cells, matrix.AxisArch)
	}
	return answer, nil
}

// replaced returns the cells with some of them changed. It copies them only if one is.
func replaced(cells []matrix.Result, applies func(matrix.Result) bool, change func(matrix.Result) matrix.Result) []matrix.Result {
	if !slices.ContainsFunc(cells, applies) {
		return cells
	}
	cells = slices.Clone(cells)
	for i, cell := range cells {
		if applies(cell) {
			cells[i] = change(cell)
		}
	}
	return cells
}

func valuesOf(cells []matrix.Result, axis string) []string {
	values := map[string]bool{}
	for _, cell := range cells {
		values[Value(cell, axis)] = true
	}
	delete(values, "")
	return slices.SortedFunc(maps.Keys(values), matrix.CompareIDs)
}

func readTerms(cells []matrix.Result, conditions []string) (terms []term, err error) {
	axes := axesOf(cells)
	asked := map[string][]string{}
	for _, condition := range matrix.SplitConditions(conditions) {
		if value, isGPU := strings.CutPrefix(condition, "gpu="); isGPU && !slices.Contains(axes, "gpu") {
			return nil, yamlfile.Wrong(`there is no axis "gpu"`, "write arch="+yamlfile.Quote(value))
		}
		axis, value, err := matrix.CutCondition(condition, axes)
		if err != nil {
			return nil, err
		}
		asked[axis] = append(asked[axis], value)
	}
	for _, axis := range axes {
		if asked[axis] == nil {
			continue
		}
		values := valuesOf(cells, axis)
		selector, err := matrix.NewSelector(axis, asked[axis], values)
		if err != nil {
			return nil, err
		}
		t := term{axis: axis, asked: asked[axis], selector: selector, fitting: map[string]bool{}}
		for _, value := range values {
			if selector.Matches(value) {
				t.fitting[value] = true
			}
		}
		terms = append(terms, t)
	}
	return terms, nil
}

// axesOf lists the axes that a question may name: the built-in ones, and those of the cells.
func axesOf(cells []matrix.Result) []string {
	axes := matrix.Axes{}
	for _, axis := range matrix.BuiltInAxes() {
		axes[axis] = ""
	}
	for _, cell := range cells {
		maps.Copy(axes, cell.Axes)
	}
	return axes.Names()
}
