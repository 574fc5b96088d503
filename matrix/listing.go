package matrix

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A matrix with version queries is expanded in steps. Listings says what to ask an index next, and WithListed puts
// the answers in. Until then, a cell has the query itself as its value, and stands for all the cells that it will give.

// Listing is a version query where it stands: at the top level of a matrix, or in one entry of include.
type Listing struct {
	// Key tells it from the matrix's other listings.
	Key     string       `json:"key"`
	Subject Subject      `json:"subject"`
	Query   VersionQuery `json:"query"`
	// Stacks are those of its cells, less the subject. A release has a build if it has one with any of them.
	Stacks []Axes `json:"stacks,omitempty"`
}

// Listed maps a Listing's key to the axis values that it gave. A listing that gave none keeps its query in the cells.
type Listed map[string][]string

// axisValue is a value on an axis.
type axisValue struct{ axis, value string }

// HasQueries reports whether the cells depend on what an index lists.
func (m *Matrix) HasQueries() bool { return len(m.queries) > 0 }

// listingAt reports false unless a value of one of a product's axes is a query. The framework counts for its version alone.
func (m *Matrix) listingAt(p product, framework string, at axisValue) (Listing, bool) {
	query, ok := m.queries[at]
	if !ok {
		return Listing{}, false
	}
	subject, _ := m.EnvironmentSpec.Subject(at.axis)
	name := at.axis
	if at.axis == AxisVersion {
		name += "-" + framework
	}
	return Listing{Key: fmt.Sprint(p.index, "/", name, "/", at.value), Subject: subject, Query: query}, true
}

func (m *Matrix) newCell(p product, axes Axes) Cell {
	cell := Cell{Axes: axes}
	if !m.HasQueries() {
		return cell
	}
	for _, axis := range axes.Names() {
		if listing, ok := m.listingAt(p, axes[AxisFramework], axisValue{axis, axes[axis]}); ok {
			cell.Unlisted = append(cell.Unlisted, listing)
		}
	}
	return cell
}

// WithListed returns the matrix with the values of some listings in place of their queries.
func (m *Matrix) WithListed(listed Listed) *Matrix {
	valuesOf := func(p product, framework string, at axisValue) []string {
		if listing, ok := m.listingAt(p, framework, at); ok && len(listed[listing.Key]) > 0 {
			return listed[listing.Key]
		}
		return []string{at.value}
	}
	var products []product
	for _, p := range m.products() {
		filled := p
		filled.releases, filled.axes = nil, map[string][]string{}
		for _, r := range p.releases {
			for _, r.version = range valuesOf(p, r.framework, axisValue{AxisVersion, r.version}) {
				filled.releases = append(filled.releases, r)
			}
		}
		for axis, values := range p.axes {
			for _, value := range values {
				filled.axes[axis] = append(filled.axes[axis], valuesOf(p, "", axisValue{axis, value})...)
			}
		}
		products = append(products, filled)
	}
	filled := *m
	filled.includes = products
	if m.base != nil {
		filled.base, filled.includes = &products[0], products[1:]
	}
	return &filled
}

// Listings returns those that can be made next, given the ones that have been. Ranges come first, since they depend on
// nothing. Then each axis with {last: N} has its turn, so that its releases have builds with what was chosen before it.
func (m *Matrix) Listings(auto []string, listed Listed) []Listing {
	m = m.WithListed(listed)
	if m.tooLarge(auto) != nil {
		return nil // Cells reports it.
	}
	pending, stacks := map[string]Listing{}, map[string]map[string]Axes{}
	m.eachCell(auto, func(cell Cell, excluded bool) {
		for _, listing := range cell.Unlisted {
			if _, done := listed[listing.Key]; done || excluded {
				continue
			}
			if stacks[listing.Key] == nil {
				pending[listing.Key], stacks[listing.Key] = listing, map[string]Axes{}
			}
			stack := cell.stackFor(listing.Query)
			stacks[listing.Key][stack.ID()] = stack
		}
	})
	listings := slices.SortedFunc(maps.Values(pending), func(a, b Listing) int { return cmp.Or(compareTurns(a, b), strings.Compare(a.Key, b.Key)) })
	if later := slices.IndexFunc(listings, func(l Listing) bool { return compareTurns(l, listings[0]) != 0 }); later >= 0 {
		listings = listings[:later]
	}
	for i, listing := range listings {
		// The newest stacks come first, as the likeliest to have a build of a new release.
		for _, id := range slices.Backward(slices.SortedFunc(maps.Keys(stacks[listing.Key]), CompareIDs)) {
			listings[i].Stacks = append(listings[i].Stacks, stacks[listing.Key][id])
		}
	}
	return listings
}

func compareTurns(a, b Listing) int {
	if a.Query.Last == 0 || b.Query.Last == 0 {
		return cmp.Compare(a.Query.Last, b.Query.Last)
	}
	return CompareAxes(a.Subject.Axis, b.Subject.Axis)
}

// stackFor keeps those of a cell's axes that a query's answer depends on. What is still to be chosen is left open.
func (c Cell) stackFor(query VersionQuery) Axes {
	stack := Axes{AxisArch: CPU}
	if c.Axes.OnGPU() {
		stack[AxisArch] = Auto
	}
	for axis, value := range c.known() {
		isVersion := slices.Contains([]string{AxisVersion, AxisCUDA, AxisCuDNN, AxisPython}, axis)
		if slices.Contains(softwareAxes, axis) && (!isVersion || query.Last > 0 && value != Latest) {
			stack[axis] = value
		}
	}
	return stack
}

// known returns a cell's axes less those that hold a query. No selector matches on such an axis.
func (c Cell) known() Axes {
	axes := c.Axes
	for _, listing := range c.Unlisted {
		axes = axes.With(listing.Subject.Axis, "")
	}
	return axes
}

// queryOn reports false unless the cell has a query on the axis.
func (c Cell) queryOn(axis string) (VersionQuery, bool) {
	for _, listing := range c.Unlisted {
		if listing.Subject.Axis == axis {
			return listing.Query, true
		}
	}
	return VersionQuery{}, false
}

// StandsFor reports whether the cell has an ID, or may give one that has it once its queries are answered.
func (c Cell) StandsFor(id string) bool {
	if c.ID == id || len(c.Unlisted) == 0 {
		return c.ID == id
	}
	own, other := strings.Split(c.ID, "/"), strings.Split(id, "/")
	return slices.EqualFunc(own, other, func(ownPart, part string) bool {
		return ownPart == part || slices.ContainsFunc(c.Unlisted, func(l Listing) bool {
			name, isQuery := strings.CutSuffix(ownPart, l.Query.value())
			value, sameAxis := strings.CutPrefix(part, name)
			return isQuery && sameAxis && l.Query.mayGive(value)
		})
	})
}
