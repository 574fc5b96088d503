package web

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results/query"
	"github.com/gpumatrix/gpumatrix/results/recommend"
	"github.com/gpumatrix/gpumatrix/results/report/wording"
	"github.com/gpumatrix/gpumatrix/results/table"
)

// maxPlain is how many cells are listed for a reader without JavaScript.
const maxPlain = 500

// dataTag opens the element of table.html that holds the tableData.
const dataTag = `<script type="application/json" id="data">`

var tablePage = sync.OnceValue(func() Page {
	return NewPage(Assets{FS: assets, Files: []string{
		"table.html", "table.css", "grid.css",
		"dom.js", "gpus.js", "cells.js", "location.js", "machine.js", "picker.js", "causes.js", "answers.js", "cards.js", "grid.js",
		"evidence.js", "table.js",
	}})
})

// Links ties a table's page to others. The zero value is for a page that stands alone.
type Links struct {
	Nav []Link
	// Log returns the URL of a cell's log, or "".
	Log func(matrix.Result) string
}

// WriteTable writes a table's page. The same table gives the same bytes.
func WriteTable(w io.Writer, t table.Table, links Links) error {
	t.Cells = query.ForDriverAxis(t.Cells)
	data := newTableData(t.Cells, links)
	content := struct {
		table.Table
		Summary  summary
		HasGate  bool
		GateTerm wording.Term
		Plain    []plainCell
		Unlisted int
		Changes  []string
		Tests    []string
		Builds   BuildList
	}{Table: t, Summary: summaryOf(t), GateTerm: wording.Gate, Changes: wording.Changes(t), Tests: wording.FailedTests(t)}
	content.HasGate = t.Name != recommend.OverviewName
	content.Builds = NewBuildList(t.Cells, links.Log)
	for _, cell := range data.ranked[:min(len(t.Cells), maxPlain)] {
		if cell.Cause != matrix.CauseNoBuild {
			content.Plain = append(content.Plain, newPlainCell(*cell, data.drivers(*cell, wording.Title(*cell))))
		}
	}
	content.Unlisted = len(t.Cells) - len(content.Plain)
	var page bytes.Buffer
	if err := tablePage().Write(&page, "What works with "+t.Name, links.Nav, content); err != nil {
		return err
	}
	// The data is nearly all of a large page, and a template would copy it twice.
	start := bytes.Index(page.Bytes(), []byte(dataTag)) + len(dataTag)
	for _, part := range [][]byte{page.Bytes()[:start], encode(data), page.Bytes()[start:]} {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// summary is the page's first line. The count of stale passes is apart, since it grows while the page is published.
type summary struct {
	Start, End  string
	StalePasses int
}

func summaryOf(t table.Table) summary {
	if len(t.Cells) == 0 {
		return summary{Start: "No cell has a verdict yet."}
	}
	counts := table.Count(t.Cells)
	passes := table.Tally(map[matrix.Verdict]int{matrix.Pass: counts[matrix.Pass]})
	s := summary{
		Start: fmt.Sprintf("%s, checked %s: %s", matrix.Count(len(t.Cells), "combination"), wording.Days(t.Cells), passes),
		End:   strings.TrimPrefix(table.Tally(counts), passes) + ".",
	}
	for _, cell := range t.Cells {
		if cell.Verdict == matrix.Pass && cell.Stale {
			s.StalePasses++
		}
	}
	if t.LeftOut > 0 {
		s.End += fmt.Sprintf(" A pairwise cover left out %d more.", t.LeftOut)
	}
	if len(t.Untested) > 0 {
		s.End += fmt.Sprintf(" Not tested yet: %d more.", len(t.Untested))
	}
	return s
}

type plainCell struct {
	Cell                              matrix.Result
	Title, Hardware, Checked, Command string
	Needs, Drivers                    string
	Notes                             []string
}

func newPlainCell(cell matrix.Result, drivers driversData) plainCell {
	plain := plainCell{
		Cell: cell, Title: wording.Title(cell), Hardware: wording.Hardware(cell),
		Checked: wording.Checked(cell), Notes: wording.Notes(cell),
	}
	if cards := wording.Cards(cell); cards != "" {
		plain.Hardware += " (" + cards + ")"
	}
	if query.GroupOf(cell).Installable() {
		plain.Command, _ = query.Command(cell)
		plain.Needs = wording.CommandNeeds(plain.Command, cell.Axes[matrix.AxisPlatform])
		plain.Drivers = drivers.Limits
		for _, failure := range drivers.Failures {
			plain.Notes = append(plain.Notes, failure.Words)
		}
	}
	return plain
}
