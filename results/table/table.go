package table

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/matrix"
)

// Schema is the version of the JSON that commands print.
const Schema = 1

// Table is cells with their verdicts, and what the gate made of the newest run.
type Table struct {
	Name  string
	Cells []matrix.Result
	Gate  matrix.Decision
	// LeftOut counts the cells that a pairwise cover did without.
	LeftOut int
}

// New sorts the cells, which it takes over.
func New(name string, cells []matrix.Result, gate matrix.Decision) Table {
	slices.SortFunc(cells, func(a, b matrix.Result) int { return matrix.CompareIDs(a.ID, b.ID) })
	return Table{Name: name, Cells: cells, Gate: gate}
}

// WriteJSON writes the table as docs/commands.md describes it.
func (t Table) WriteJSON(w io.Writer) error {
	return WriteJSON(w, struct {
		Schema  int             `json:"schema"`
		Name    string          `json:"name"`
		Gate    string          `json:"gate"`
		Reasons []string        `json:"gate_reasons,omitempty"`
		LeftOut int             `json:"left_out,omitempty"`
		Cells   []matrix.Result `json:"cells"`
	}{Schema, t.Name, t.gateWord(), t.Gate.Reasons, t.LeftOut, t.Cells})
}

// WriteJSON writes a value as every command prints JSON.
func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func (t Table) gateWord() string {
	if t.Gate.Passed() {
		return "passed"
	}
	return "failed"
}

// GateLine says whether the gate passed, and why not.
func (t Table) GateLine() string {
	return strings.TrimSuffix("Gate "+t.gateWord()+": "+strings.Join(t.Gate.Reasons, "; "), ": ") + "."
}

// Tally writes counts of verdicts, as in "3 pass, 1 fail".
func Tally(counts map[matrix.Verdict]int) string {
	var parts []string
	for _, verdict := range matrix.Verdicts() {
		if counts[verdict] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[verdict], verdict))
		}
	}
	return strings.Join(parts, ", ")
}

// Count counts each verdict.
func Count(cells []matrix.Result) map[matrix.Verdict]int {
	counts := map[matrix.Verdict]int{}
	for _, cell := range cells {
		counts[cell.Verdict]++
	}
	return counts
}

func (t Table) summary() string {
	text := strings.TrimSuffix(matrix.Count(len(t.Cells), "cell")+": "+Tally(Count(t.Cells)), ": ")
	if t.LeftOut > 0 {
		text += fmt.Sprintf("; the pairwise cover left out %d more", t.LeftOut)
	}
	return text
}
