package web

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/gpumatrix/gpumatrix/internal/fastjson"
	"github.com/gpumatrix/gpumatrix/internal/parallel"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
	"github.com/gpumatrix/gpumatrix/results/query"
	"github.com/gpumatrix/gpumatrix/results/report/wording"
	"github.com/gpumatrix/gpumatrix/results/table"
)

// cellsAtOnce bounds the memory of the parts that wait to be placed.
const cellsAtOnce = 1024

// tableData is all that the script shows. The script chooses among it, and words no verdict itself.
type tableData struct {
	Naming cuda.Naming `json:"naming"`
	Groups []groupData `json:"groups"`
	// Causes words the causes of the table's failures, by their keys.
	Causes map[string]string `json:"causes"`
	// Lock says what a lock is.
	Lock string `json:"lock"`
	// FreshAges is the least and the greatest age of a fresh verdict, in seconds. The least allows for clocks that differ.
	FreshAges [2]float64 `json:"freshAges"`
	// Axes and Rows are the software's, and Columns the hardware.
	Axes    []axisData   `json:"axes"`
	Rows    []rowData    `json:"rows"`
	Columns []columnData `json:"columns"`
	// Cells are in the order of query.Rank.
	Cells   []cellData   `json:"cells"`
	Systems systemsData  `json:"systems"`
	Answers *answersData `json:"answers,omitempty"`
	// Parts holds, once each, what many cells share.
	Parts []json.RawMessage `json:"parts"`

	// ranked has what each of Cells was made from.
	ranked []*matrix.Result
	places map[string]int
	// texts has the places of the parts that are strings, which need not be encoded again to be found.
	texts    map[string]int
	failures driverFailures
	// supports has a recommend.Support for each platform, CUDA and architecture, of which a large table has few.
	supports *sync.Map
}

type groupData struct {
	wording.Meaning
	Installable bool `json:"installable"`
}

type axisData struct {
	Name  string `json:"name"`
	Title string `json:"title"`
}

type cellData struct {
	ID     string `json:"id"`
	Row    int    `json:"row"`
	Column int    `json:"column"`
	Log    string `json:"log,omitempty"`
	// CheckedAt is set, in seconds since 1970, where the mark can turn into the aged one: a page is read long after it is written.
	CheckedAt int64 `json:"checkedAt,omitempty"`
	// Parts are the places of the cell's stack, verdict, evidence and drivers.
	Parts [4]int `json:"parts"`
}

type stackData struct {
	Title string `json:"title"`
	// Asked and Values have an entry for each axis.
	Asked    []string    `json:"asked"`
	Values   []string    `json:"values"`
	Command  string      `json:"command,omitempty"`
	Needs    string      `json:"needs,omitempty"`
	WhyNone  string      `json:"whyNone,omitempty"`
	Private  bool        `json:"private,omitempty"`
	Versions [][5]string `json:"versions,omitempty"`
}

type verdictData struct {
	Mark    Mark           `json:"mark"`
	Aged    Mark           `json:"aged,omitzero"`
	Notes   []string       `json:"notes,omitempty"`
	Terms   []wording.Term `json:"terms,omitempty"`
	Checked string         `json:"checked"`
	Passed  bool           `json:"passed,omitempty"`
	Stale   bool           `json:"stale,omitempty"`
	NoBuild bool           `json:"noBuild,omitempty"`
	// Cause is a key of Causes, and is set for every failure.
	Cause string `json:"cause,omitempty"`
}

func newTableData(cells []matrix.Result, links Links) tableData {
	newest := query.Newest(cells)
	ranked := query.Rank(newest)
	d := tableData{
		Naming:    cuda.Names(),
		Causes:    map[string]string{},
		Lock:      wording.Lock.Meaning,
		FreshAges: [2]float64{-table.ClockSkew.Seconds(), matrix.FreshFor.Seconds()},
		Axes:      axesOf(cells),
		Columns:   columnsOf(ranked),
		Cells:     make([]cellData, 0, len(cells)),
		ranked:    ranked,
		places:    map[string]int{},
		texts:     map[string]int{},
		failures:  newDriverFailures(ranked),
		supports:  new(sync.Map),
	}
	for group, meaning := range wording.Meanings() {
		d.Groups = append(d.Groups, groupData{meaning, query.Group(group).Installable()})
	}
	rows, numbers := rowsOf(cells, newest)
	d.Rows = rows
	for batch := range slices.Chunk(ranked, cellsAtOnce) {
		for i, parts := range parallel.Map(batch, d.partsOf) {
			d.addCell(*batch[i], numbers[batch[i].ID], parts, links)
		}
	}
	d.Systems, d.Answers = systemsOf(d.Naming), d.answers(ranked)
	return d
}

func axesOf(cells []matrix.Result) []axisData {
	values := matrix.Axes{}
	for _, cell := range cells {
		for _, v := range query.Software(cell) {
			values[v.Axis] = v.Value
		}
	}
	axes := []axisData{}
	for _, name := range values.Names() {
		axes = append(axes, axisData{name, matrix.AxisTitle(name)})
	}
	return axes
}

// canAge reports whether a cell's mark can turn into the aged one.
func canAge(cell matrix.Result) bool { return cell.Ran && !cell.Stale }

// partsOf encodes what cellData.Parts refers to. It is safe for concurrent use.
func (d *tableData) partsOf(cell *matrix.Result) [4][]byte {
	stack := d.stack(*cell)
	return [4][]byte{encode(stack), encode(verdictOf(*cell)), encode(evidence(*cell)), encode(d.drivers(*cell, stack.Title))}
}

func (d *tableData) addCell(cell matrix.Result, row int, parts [4][]byte, links Links) {
	hardware := wording.Hardware(cell)
	c := cellData{ID: cell.ID, Row: row}
	c.Column = slices.IndexFunc(d.Columns, func(column columnData) bool { return column.Name == hardware })
	if canAge(cell) {
		c.CheckedAt = cell.CheckedAt.Unix()
	}
	if links.Log != nil {
		c.Log = links.Log(cell)
	}
	if cell.Verdict == matrix.Fail {
		key, words := wording.FailureCause(cell)
		d.Causes[key] = words
	}
	for i, part := range parts {
		c.Parts[i] = d.placeEncoded(part)
	}
	d.Cells = append(d.Cells, c)
}

// encode gives JSON that is safe inside a script element, since it escapes the characters that could end one.
func encode(value any) []byte {
	encoded, _ := fastjson.Marshal(value) // The page's data is made of strings, numbers and booleans.
	return encoded
}

// place returns the index of a part in Parts, and adds it if it is new.
func (d *tableData) place(part any) int { return d.placeEncoded(encode(part)) }

func (d *tableData) placeEncoded(part []byte) int {
	place, known := d.places[string(part)]
	if !known {
		place = len(d.Parts)
		d.places[string(part)], d.Parts = place, append(d.Parts, part)
	}
	return place
}

func (d *tableData) placeText(text string) int {
	place, known := d.texts[text]
	if !known {
		place = d.place(text)
		d.texts[text] = place
	}
	return place
}

func verdictOf(cell matrix.Result) verdictData {
	v := verdictData{
		Mark: MarkOf(cell), Notes: wording.Notes(cell), Terms: wording.TermsOf(cell), Checked: wording.Checked(cell),
		Passed: cell.Verdict == matrix.Pass, Stale: cell.Stale, NoBuild: cell.Cause == matrix.CauseNoBuild,
	}
	if cell.Verdict == matrix.Fail {
		v.Cause, _ = wording.FailureCause(cell)
	}
	if canAge(cell) {
		cell.Stale = true
		v.Aged = MarkOf(cell)
	}
	return v
}

func (d *tableData) stack(cell matrix.Result) stackData {
	s := stackData{
		Title: wording.Title(cell), Private: cell.Install.Private,
		Asked: make([]string, 0, len(d.Axes)), Values: make([]string, 0, len(d.Axes)), Versions: versionLines(cell),
	}
	s.Command, s.WhyNone = query.Command(cell)
	if s.Command != "" {
		s.Needs = wording.CommandNeeds(s.Command, cell.Axes[matrix.AxisPlatform])
	}
	for _, axis := range d.Axes {
		s.Asked, s.Values = append(s.Asked, cell.Axes[axis.Name]), append(s.Values, query.Value(cell, axis.Name))
	}
	return s
}
