package query

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
	"github.com/gpumatrix/gpumatrix/matrix/framework"
	"github.com/gpumatrix/gpumatrix/matrix/version"
)

// Group is cells of which a reader may conclude the same.
type Group int

// The groups, the most useful first.
const (
	Verified Group = iota
	Stale
	CommandOnly
	NewerError
	ProjectFails
	Unverified
	Fails
	RuledOut
	NoVerdict
	Unavailable
)

// GroupOf places a cell.
func GroupOf(cell matrix.Result) Group {
	switch {
	case cell.Verdict == matrix.Pass && cell.NewerError != nil:
		return NewerError
	case cell.Verdict == matrix.Pass && cell.Proof == matrix.ProofCommand:
		return CommandOnly
	case cell.Verdict == matrix.Pass && cell.Stale:
		return Stale
	case cell.Verdict == matrix.Pass:
		return Verified
	case cell.Verdict == matrix.Unverified:
		return Unverified
	case cell.Verdict == matrix.Unavailable:
		return Unavailable
	case cell.Verdict != matrix.Fail:
		return NoVerdict
	case cell.Stage.OfProject():
		return ProjectFails
	case cell.Ran:
		return Fails
	}
	return RuledOut
}

// Installable reports whether a reader might want to install the group's cells.
func (g Group) Installable() bool { return g <= Unverified }

// Value is the most exact that is known of a cell on an axis: what was installed or used, where that
// lies within what the cell asks for.
func Value(cell matrix.Result, axis string) string {
	pinned, found := cell.Axes[axis], cell.Installed(axis)
	if axis == matrix.AxisDriver {
		found = cell.Driver
	}
	if found == "" {
		return pinned
	}
	found = version.Release(found)
	moreExact := pinned == "" || pinned == matrix.Latest || strings.HasPrefix(found, pinned+".") || version.IsPreRelease(found)
	if found != "" && cell.Verdict != matrix.Unavailable && moreExact {
		return found
	}
	return pinned
}

// Rank takes cells in the order of Newest, and returns them by group. Within one they keep that order,
// but for unverified cells, whose prediction comes first.
func Rank(newest []*matrix.Result) (ranked []*matrix.Result) {
	byRank := map[[2]int][]*matrix.Result{}
	for _, cell := range newest {
		rank := rankOf(cell)
		byRank[rank] = append(byRank[rank], cell)
	}
	for _, rank := range slices.SortedFunc(maps.Keys(byRank), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) }) {
		ranked = append(ranked, byRank[rank]...)
	}
	return ranked
}

func rankOf(cell *matrix.Result) [2]int {
	doubt := 0
	if cell.Verdict == matrix.Unverified {
		doubt = -slices.Index([]string{cuda.FitPTX.String(), cuda.FitNative.String()}, cell.Prediction)
	}
	return [2]int{int(GroupOf(*cell)), doubt}
}

// Newest points to the cells by framework, and then with the newest framework, CUDA, cuDNN and Python first.
func Newest(cells []matrix.Result) []*matrix.Result {
	return newestOf(cells, func(*matrix.Result) bool { return true })
}

// stack is what Newest orders cells by. A large table has few, so each is compared with the others only once.
type stack struct {
	framework string
	versions  [4]string
}

func stackOf(cell *matrix.Result) stack {
	s := stack{framework: cell.Axes[matrix.AxisFramework]}
	for i, axis := range VersionAxes() {
		s.versions[i] = Value(*cell, axis)
	}
	return s
}

func compareStacks(a, b stack) int {
	if a.framework != b.framework {
		return framework.Compare(a.framework, b.framework)
	}
	return slices.CompareFunc(b.versions[:], a.versions[:], version.Compare)
}

// newestOf is Newest for the cells that are wanted.
func newestOf(cells []matrix.Result, wanted func(*matrix.Result) bool) []*matrix.Result {
	type key struct {
		cell  *matrix.Result
		place *int
		byID  int
	}
	var keys []key
	places := map[stack]*int{}
	for i := range cells {
		if cell := &cells[i]; wanted(cell) {
			s := stackOf(cell)
			if places[s] == nil {
				places[s] = new(int)
			}
			keys = append(keys, key{cell: cell, place: places[s]})
		}
	}
	stacks := slices.SortedFunc(maps.Keys(places), compareStacks)
	for i := 1; i < len(stacks); i++ {
		*places[stacks[i]] = i
		if compareStacks(stacks[i-1], stacks[i]) == 0 {
			*places[stacks[i]] = *places[stacks[i-1]]
		}
	}
	// IDs are slow to compare, and a table's cells are in their order already.
	slices.SortStableFunc(keys, func(a, b key) int { return matrix.CompareIDs(a.cell.ID, b.cell.ID) })
	for i := range keys {
		keys[i].byID = i
	}
	slices.SortFunc(keys, func(a, b key) int { return cmp.Or(*a.place-*b.place, a.byID-b.byID) })
	ordered := make([]*matrix.Result, len(keys))
	for i, k := range keys {
		ordered[i] = k.cell
	}
	return ordered
}

// VersionAxes are those for which an install finds a version, pinned or not.
func VersionAxes() []string {
	return []string{matrix.AxisVersion, matrix.AxisCUDA, matrix.AxisCuDNN, matrix.AxisPython}
}
