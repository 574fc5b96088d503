package table

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gpumatrix/gpumatrix/internal/fastjson"
	"github.com/gpumatrix/gpumatrix/internal/parallel"
	"github.com/gpumatrix/gpumatrix/internal/text"
	"github.com/gpumatrix/gpumatrix/internal/yamlfile"
	"github.com/gpumatrix/gpumatrix/matrix"
)

// Schema is the version of the JSON that commands print.
const Schema = 1

// cellsAtOnce is how many cells are encoded before any of them is written.
const cellsAtOnce = 1024

// The values of a published table's gate.
const (
	gatePassed = "passed"
	gateFailed = "failed"
)

// published is a table as compatibility.json and `--format json` have it. This type is that format:
// a field that a stored result gains is not published until it is added here and to the JSON Schema.
type published struct {
	Schema           int          `json:"schema"`
	Name             string       `json:"name"`
	MatrixFile       string       `json:"matrix_file,omitempty"`
	Gate             string       `json:"gate"`
	GateReasons      []string     `json:"gate_reasons,omitempty"`
	LeftOut          int          `json:"left_out,omitempty"`
	Untested         []string     `json:"untested,omitempty"`
	WholeRunAt       time.Time    `json:"whole_run_at,omitzero"`
	NothingToCompare bool         `json:"nothing_to_compare,omitempty"`
	Retired          Retired      `json:"retired,omitzero"`
	FailedTests      []FailedTest `json:"failed_tests,omitempty"`
	// Cells is a list of publishedCell.
	Cells json.RawMessage `json:"cells"`
}

// publishedCell is one cell of the format. The fields of matrix.Result say what each means.
type publishedCell struct {
	ID           string      `json:"id"`
	Axes         matrix.Axes `json:"axes"`
	ArchName     string      `json:"arch_name,omitempty"`
	AllowFailure bool        `json:"allow_failure,omitempty"`

	Verdict    matrix.Verdict     `json:"verdict"`
	Stage      matrix.Stage       `json:"stage,omitempty"`
	Cause      matrix.Cause       `json:"cause,omitempty"`
	Detail     string             `json:"detail,omitempty"`
	Facts      matrix.Facts       `json:"facts,omitzero"`
	Evidence   string             `json:"evidence,omitempty"`
	Advice     string             `json:"advice,omitempty"`
	Nearest    matrix.Nearest     `json:"nearest,omitempty"`
	Prediction string             `json:"outlook,omitempty"`
	Proof      string             `json:"proof,omitempty"`
	Tests      *matrix.TestCounts `json:"tests,omitempty"`
	Ran        bool               `json:"ran,omitempty"`
	Built      matrix.Versions    `json:"built,omitempty"`
	Loaded     matrix.Versions    `json:"loaded,omitempty"`
	GPU        string             `json:"gpu,omitempty"`
	Driver     string             `json:"driver,omitempty"`
	Flaky      bool               `json:"flaky,omitempty"`

	Gaps         []matrix.CodeGap     `json:"code_gaps,omitempty"`
	Warnings     []string             `json:"warnings,omitempty"`
	Contents     *matrix.Contents     `json:"contents,omitempty"`
	FilesOnly    bool                 `json:"files_only,omitempty"`
	Resolved     matrix.Versions      `json:"resolved,omitempty"`
	Install      matrix.Install       `json:"install,omitzero"`
	Build        *matrix.CellBuild    `json:"build,omitempty"`
	Artifacts    []matrix.File        `json:"artifacts,omitempty"`
	Lock         string               `json:"lock,omitempty"`
	Attempts     int                  `json:"attempts,omitempty"`
	Baseline     matrix.Verdict       `json:"baseline,omitempty"`
	BaselineRan  bool                 `json:"baseline_ran,omitempty"`
	Change       *matrix.Change       `json:"change,omitempty"`
	Break        *matrix.Break        `json:"broken,omitempty"`
	NewerError   *matrix.NewerError   `json:"newer_error,omitempty"`
	NewerVerdict *matrix.NewerVerdict `json:"newer_verdict,omitempty"`
	ReusedAt     time.Time            `json:"reused_at,omitzero"`
	History      []matrix.Period      `json:"history,omitempty"`
	Commit       string               `json:"commit,omitempty"`
	Stale        bool                 `json:"stale,omitempty"`
	Reused       bool                 `json:"reused"`
	Run          uint64               `json:"run"`
	CheckedAt    time.Time            `json:"checked_at"`
}

func newPublishedCell(r matrix.Result) publishedCell {
	return publishedCell{
		ID: r.ID, Axes: r.Axes, ArchName: r.ArchName, AllowFailure: r.AllowFailure,

		Verdict: r.Verdict, Stage: r.Stage, Cause: r.Cause, Detail: r.Detail, Facts: r.Facts, Evidence: r.Evidence,
		Advice: r.Advice, Nearest: r.Nearest, Prediction: r.Prediction, Proof: r.Proof, Tests: r.Tests, Ran: r.Ran,
		Built: r.Built, Loaded: r.Loaded, GPU: r.GPU, Driver: r.Driver, Flaky: r.Flaky,

		Gaps: r.Gaps, Warnings: r.Warnings, Resolved: r.Resolved, Install: r.Install, Lock: r.Lock,
		Attempts: r.Attempts, Baseline: r.Baseline, Change: r.Change, Break: r.Break, NewerError: r.NewerError,
		NewerVerdict: r.NewerVerdict, ReusedAt: r.ReusedAt, History: r.History, Commit: r.Commit,
		Stale: r.Stale, Reused: r.Reused, Run: r.Run, CheckedAt: r.CheckedAt,
		Build: r.Build, Artifacts: r.Artifacts, BaselineRan: r.BaselineRan, Contents: r.Contents, FilesOnly: r.FilesOnly,
	}
}

func (c publishedCell) result() matrix.Result {
	return matrix.Result{
		Cell: matrix.Cell{ID: c.ID, Axes: c.Axes, ArchName: c.ArchName, AllowFailure: c.AllowFailure},
		Outcome: matrix.Outcome{
			Verdict: c.Verdict, Stage: c.Stage, Cause: c.Cause, Detail: c.Detail, Facts: c.Facts, Evidence: c.Evidence,
			Advice: c.Advice, Nearest: c.Nearest, Prediction: c.Prediction, Proof: c.Proof, Tests: c.Tests, Ran: c.Ran,
			Built: c.Built, Loaded: c.Loaded, GPU: c.GPU, Driver: c.Driver, Flaky: c.Flaky,
		},
		Gaps: c.Gaps, Warnings: c.Warnings, Resolved: c.Resolved, Install: c.Install, Lock: c.Lock,
		Attempts: c.Attempts, Baseline: c.Baseline, Change: c.Change, Break: c.Break, NewerError: c.NewerError,
		NewerVerdict: c.NewerVerdict, ReusedAt: c.ReusedAt, History: c.History, Commit: c.Commit,
		Stale: c.Stale, Reused: c.Reused, Run: c.Run, CheckedAt: c.CheckedAt,
		Build: c.Build, Artifacts: c.Artifacts, BaselineRan: c.BaselineRan, Contents: c.Contents, FilesOnly: c.FilesOnly,
	}
}

// WriteJSON writes the table in the published format.
func (t Table) WriteJSON(w io.Writer) error {
	file := published{
		Schema: Schema, Name: t.Name, MatrixFile: t.MatrixFile, Gate: gatePassed, GateReasons: t.Gate.Reasons,
		LeftOut: t.LeftOut, Untested: t.Untested, WholeRunAt: t.WholeRunAt,
		NothingToCompare: t.NothingToCompare, Retired: t.Retired, Cells: json.RawMessage("[]"),
	}
	file.FailedTests, _ = t.FailedTests()
	if !t.Gate.Passed() {
		file.Gate = gateFailed
	}
	if len(t.Cells) == 0 {
		return text.WriteJSON(w, file)
	}
	var empty bytes.Buffer
	if err := text.WriteJSON(&empty, file); err != nil {
		return err
	}
	// The cells come last, and go between the brackets a few at a time, so that the file is never in memory whole.
	end := bytes.LastIndexByte(empty.Bytes(), ']')
	out := bufio.NewWriterSize(w, 64<<10)
	_, _ = out.Write(empty.Bytes()[:end]) // Flush reports the error.
	encoded, separator := make([]bytes.Buffer, min(len(t.Cells), cellsAtOnce)), "\n    "
	for batch := range slices.Chunk(t.Cells, cellsAtOnce) {
		if err := encodeCells(batch, encoded); err != nil {
			return err
		}
		for i := range batch {
			_, _ = out.WriteString(separator)
			_, _ = out.Write(bytes.TrimSuffix(encoded[i].Bytes(), []byte("\n")))
			separator = ",\n    "
		}
	}
	_, _ = fmt.Fprintf(out, "\n  %s", empty.Bytes()[end:])
	return out.Flush()
}

// encodeCells replaces the content of a buffer for each cell.
func encodeCells(cells []matrix.Result, into []bytes.Buffer) error {
	return parallel.Split(len(cells), func(start, end int) error {
		var cell publishedCell
		for i := start; i < end; i++ {
			cell = newPublishedCell(cells[i])
			into[i].Reset()
			if err := text.WriteNestedJSON(&into[i], &cell, 2); err != nil {
				return err
			}
		}
		return nil
	})
}

// Parse reads what WriteJSON of any release wrote. The table's texts are untrusted, and may hold anything.
func Parse(data []byte) (Table, error) { return parse(data, ParseCell) }

// Check is a quicker Parse that only tells whether the data is a table. Of each cell it reads the ID and the verdict.
func Check(data []byte) error {
	_, err := parse(data, func(data []byte) (cell matrix.Result, err error) {
		var brief struct {
			ID      string         `json:"id"`
			Verdict matrix.Verdict `json:"verdict"`
		}
		err = fastjson.Unmarshal(data, &brief)
		cell.ID, cell.Verdict = brief.ID, brief.Verdict
		return cell, err
	})
	return err
}

func parse(data []byte, parseCell func([]byte) (matrix.Result, error)) (Table, error) {
	items, rest, err := cutCells(data)
	if err != nil {
		return Table{}, err
	}
	var file published
	if err := fastjson.Unmarshal(rest, &file); err != nil {
		return Table{}, err
	}
	cells, err := parseCells(items, parseCell)
	if err != nil {
		return Table{}, err
	}
	if file.Schema != Schema || (file.Gate == gatePassed) != (len(file.GateReasons) == 0) {
		return Table{}, fmt.Errorf("it does not follow schema %d", Schema)
	}
	t := New(file.Name, cells, matrix.Decision{Reasons: file.GateReasons})
	t.LeftOut, t.MatrixFile, t.WholeRunAt, t.Untested = file.LeftOut, file.MatrixFile, file.WholeRunAt, file.Untested
	t.NothingToCompare, t.Retired = file.NothingToCompare, file.Retired
	return t, nil
}

// ParseCell reads one cell of a table that is known to be valid.
func ParseCell(data []byte) (matrix.Result, error) {
	var cell publishedCell
	err := fastjson.Unmarshal(data, &cell)
	return cell.result(), err
}

// cutCells checks a file's syntax, and returns the JSON of each cell and that of the file without them.
func cutCells(data []byte) (cells [][]byte, rest []byte, err error) {
	d := fastjson.NewScanner(bytes.NewBuffer(data))
	var start, end int64
	err = fastjson.EachMember(d, func(name jsontext.Value, _ int64) error {
		if fastjson.Unquote(name) != "cells" {
			return d.SkipValue()
		}
		cells = nil
		if d.PeekKind() == 'n' {
			return d.SkipValue()
		}
		if d.PeekKind() != '[' {
			return cmp.Or(d.SkipValue(), errors.New("its cells are not a list"))
		}
		_, _ = d.ReadToken() // It is the bracket.
		start = d.InputOffset()
		for end = start; d.PeekKind() != ']'; {
			// A few bytes of JSON make a large struct.
			if len(cells) == matrix.MaxCells {
				return fmt.Errorf("it has over %d cells", matrix.MaxCells)
			}
			cell, err := d.ReadValue()
			if err != nil {
				return err
			}
			end = d.InputOffset()
			cells = append(cells, data[end-int64(len(cell)):end])
		}
		_, err := d.ReadToken()
		return err
	})
	if err != nil {
		return nil, nil, cmp.Or(json.Unmarshal(data, new(struct{})), err) // It has plainer words for bad syntax.
	}
	return cells, slices.Concat(data[:start], data[end:]), fastjson.CheckEnd(d)
}

func parseCells(items [][]byte, parseCell func([]byte) (matrix.Result, error)) ([]matrix.Result, error) {
	if len(items) == 0 {
		return nil, nil
	}
	cells := make([]matrix.Result, len(items))
	return cells, parallel.Split(len(items), func(start, end int) (err error) {
		for i := start; i < end; i++ {
			cells[i], err = parseCell(items[i])
			if err != nil {
				return err
			}
			if cells[i].ID == "" || !slices.Contains(matrix.Verdicts(), cells[i].Verdict) {
				return fmt.Errorf("cell %s lacks an ID or a known verdict", yamlfile.Quote(cells[i].ID))
			}
		}
		return nil
	})
}
