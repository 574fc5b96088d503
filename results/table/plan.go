package table

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/gpumatrix/gpumatrix/matrix"
)

// Plan is the cells that a run would have.
type Plan struct {
	Cells []matrix.Cell
	// Results and Locks, by ID, are set if the environments were resolved.
	Results map[string]matrix.Result
	Locks   map[string]matrix.Lock
	// LeftOut counts the cells that a pairwise cover did without.
	LeftOut int
}

func (p Plan) locks() []matrix.Lock {
	return slices.SortedFunc(maps.Values(p.Locks), func(a, b matrix.Lock) int { return strings.Compare(a.ID, b.ID) })
}

// WriteJSON writes the plan as docs/commands.md describes it.
func (p Plan) WriteJSON(w io.Writer) error {
	type planned struct {
		ID   string      `json:"id"`
		Axes matrix.Axes `json:"axes"`
		// Set only where resolving settles the cell.
		Verdict matrix.Verdict `json:"verdict,omitempty"`
		Cause   matrix.Cause   `json:"cause,omitempty"`
		Detail  string         `json:"detail,omitempty"`

		Resolved matrix.Versions `json:"resolved,omitempty"`
		Lock     string          `json:"lock,omitempty"`
		Bytes    int64           `json:"download_bytes,omitempty"`
	}
	sizes := map[string]int64{}
	for id, lock := range p.Locks {
		sizes[id] = matrix.DownloadSize(lock)
	}
	cells := make([]planned, len(p.Cells))
	for i, cell := range p.Cells {
		result := p.Results[cell.ID]
		cells[i] = planned{ID: cell.ID, Axes: cell.Axes, Resolved: result.Resolved, Lock: result.Lock, Bytes: sizes[result.Lock]}
		if result.Lock == "" {
			cells[i].Verdict, cells[i].Cause, cells[i].Detail = result.Verdict, result.Cause, result.Detail
		}
	}
	return WriteJSON(w, struct {
		Schema  int           `json:"schema"`
		LeftOut int           `json:"left_out,omitempty"`
		Cells   []planned     `json:"cells"`
		Locks   []matrix.Lock `json:"locks,omitempty"`
		Bytes   int64         `json:"download_bytes,omitempty"`
	}{Schema, p.LeftOut, cells, p.locks(), matrix.DownloadSize(p.locks()...)})
}

// WriteText writes a line for each cell or, once resolved, for each environment.
func (p Plan) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	if p.Results == nil {
		for _, cell := range p.Cells {
			_, _ = fmt.Fprintln(out, cell.ID) // Flush reports the fault.
		}
		return out.Flush()
	}

	results := make([]matrix.Result, len(p.Cells))
	for i, cell := range p.Cells {
		results[i] = p.Results[cell.ID]
	}
	var found, lacking [][]box
	for _, r := range groupRows(results) {
		first, name := r.cells[0], box{text: cmp.Or(r.axes.ID(), "(nothing pinned)")}
		if first.Lock == "" {
			lacking = append(lacking, []box{name, {text: string(first.Verdict)}, {text: first.Detail}})
			continue
		}
		size := bytes(matrix.DownloadSize(p.Locks[first.Lock]))
		found = append(found, []box{name, {text: fmt.Sprint(len(r.cells))}, {text: first.Lock}, {text: size}, {text: r.exactly()}})
	}
	if len(lacking) > 0 {
		writeGrid(out, []string{"environment", "verdict", "why"}, lacking, false)
		_, _ = fmt.Fprintln(out)
	}
	if len(found) > 0 {
		writeGrid(out, []string{"environment", "cells", "lock", "download", "exactly"}, found, false)
		_, _ = fmt.Fprintln(out)
	}
	_, _ = fmt.Fprintf(out, "%d of %s resolved; %s to download into an empty cache.\n",
		len(found), matrix.Count(len(found)+len(lacking), "environment"), bytes(matrix.DownloadSize(p.locks()...)))
	return out.Flush()
}

func bytes(n int64) string { return humanize.Bytes(uint64(n)) }
