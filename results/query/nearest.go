package query

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpumatrix/gpumatrix/internal/lazyregexp"
	"github.com/gpumatrix/gpumatrix/matrix"
)

// Near is a pass, with the ways in which it is not what was asked for.
type Near struct {
	Cell    matrix.Result `json:"cell"`
	Differs []Miss        `json:"differs,omitempty"`
}

// Miss is an axis on which a cell does not meet a question.
type Miss struct {
	Axis  string   `json:"axis"`
	Asked []string `json:"asked"`
	// Has is empty where the cell has no such axis, or does not record it.
	Has string `json:"has,omitempty"`
}

func (m Miss) String() string {
	return fmt.Sprintf("%s is %s, not %s", matrix.AxisTitle(m.Axis), cmp.Or(m.Has, "unset"), strings.Join(m.Asked, " or "))
}

// nearest prefers the same framework, then the fewest misses, then the smallest steps between versions, then the first.
func nearest(passes []*matrix.Result, terms []term, kept []string) (best *Near) {
	var lowest []float64
	for _, pass := range passes {
		cell := *pass
		near := Near{Cell: cell}
		for _, t := range terms {
			if !t.metBy(cell) {
				near.Differs = append(near.Differs, Miss{t.axis, t.asked, Value(cell, t.axis)})
			}
		}
		// The CPU is no answer to a question about a GPU's libraries.
		if near.misses(kept...) || !cell.Axes.OnGPU() && near.misses(matrix.AxisCUDA, matrix.AxisCuDNN, matrix.AxisDriver) {
			continue
		}
		if cost := near.cost(); best == nil || slices.Compare(cost, lowest) < 0 {
			best, lowest = &near, cost
		}
	}
	return best
}

func (n Near) misses(axes ...string) bool {
	return slices.ContainsFunc(n.Differs, func(m Miss) bool { return slices.Contains(axes, m.Axis) })
}

func (n Near) cost() []float64 {
	var otherFramework, steps float64
	if n.misses(matrix.AxisFramework) {
		otherFramework = 1
	}
	for _, miss := range n.Differs {
		// Two frameworks' versions do not compare.
		if miss.Axis != matrix.AxisVersion || otherFramework == 0 {
			steps += miss.steps()
		}
	}
	return []float64{otherFramework, float64(len(n.Differs)), steps}
}

var release = lazyregexp.New(`(\d{1,9})(?:\.(\d{1,9}))?(?:\.(\d{1,9}))?[.\d]*`)

// steps is how far the cell's version is from the closest that the question names. A major outweighs any minors.
func (m Miss) steps() float64 {
	has, asked := release.FindStringSubmatch(m.Has), release.FindAllStringSubmatch(strings.Join(m.Asked, " "), -1)
	if len(asked) == 0 {
		return 0
	}
	place := func(parts []string) (sum float64) {
		for _, part := range parts[1:] {
			number, _ := strconv.Atoi(part) // One that is absent counts as zero.
			sum = sum*1000 + float64(number)
		}
		return sum
	}
	least := math.Inf(1)
	for _, parts := range asked {
		if has != nil {
			least = min(least, math.Abs(place(has)-place(parts)))
		}
	}
	return least
}
