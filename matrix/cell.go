package matrix

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/matrix/version"
)

// The built-in axes.
const (
	AxisFramework = "framework"
	AxisVersion   = "version"
	AxisCUDA      = "cuda"
	AxisCuDNN     = "cudnn"
	AxisPython    = "python"
	AxisPlatform  = "platform"
	AxisArch      = "arch"
	AxisDriver    = "driver"
)

// Axis values with a meaning of their own.
const (
	CPU    = "cpu"
	Auto   = "auto"
	Latest = "latest"
)

// Built-in axes in the order of a cell's ID. The user's own come between the two groups.
var (
	softwareAxes = []string{AxisFramework, AxisVersion, AxisCUDA, AxisCuDNN, AxisPython, AxisPlatform}
	hardwareAxes = []string{AxisArch, AxisDriver}
	builtInAxes  = slices.Concat(softwareAxes, hardwareAxes)
)

// Axes holds one value for each axis that means something for a cell.
type Axes map[string]string

// Cell is one combination to test.
type Cell struct {
	ID   string `json:"id"`
	Axes Axes   `json:"axes"`
	// ArchName is the cards that the matrix file names for the architecture, as it spells them. It is only for display.
	ArchName     string `json:"arch_name,omitempty"`
	AllowFailure bool   `json:"allow_failure,omitempty"`
	// Unlisted has the version queries among the cell's values. Such a cell is never tested.
	Unlisted []Listing `json:"-"`
}

// OnGPU reports whether the cell needs a GPU.
func (a Axes) OnGPU() bool { return a[AxisArch] != CPU }

// Names lists the axes in the order in which people read them.
func (a Axes) Names() []string {
	names := make([]string, 0, len(a))
	for name := range a {
		names = append(names, name)
	}
	slices.SortFunc(names, CompareAxes)
	return names
}

// CompareAxes is the order of Names.
func CompareAxes(x, y string) int {
	if order := axisRank(x) - axisRank(y); order != 0 {
		return order
	}
	return strings.Compare(x, y)
}

func axisRank(name string) int {
	if i := slices.Index(softwareAxes, name); i >= 0 {
		return i
	}
	return len(softwareAxes) + 1 + slices.Index(hardwareAxes, name)
}

// ID names the cell, as in cupy-14.0/cuda-13.2/sm_70. It needs no quotes in a
// shell, and two different cells never share one.
func (a Axes) ID() string {
	parts := make([]string, 0, len(a))
	for _, name := range a.Names() {
		switch value := a[name]; name {
		case AxisVersion:
		case AxisFramework:
			parts = append(parts, escape(value)+"-"+a[AxisVersion])
		case AxisArch, AxisPlatform:
			parts = append(parts, value)
		case AxisCUDA, AxisCuDNN, AxisPython, AxisDriver:
			parts = append(parts, name+"-"+value)
		default:
			parts = append(parts, name+"="+escape(value))
		}
	}
	return strings.Join(parts, "/")
}

func escape(value string) string {
	if !strings.ContainsFunc(value, needsEscape) {
		return value
	}
	var escaped strings.Builder
	for _, b := range []byte(value) {
		if needsEscape(rune(b)) {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}

func needsEscape(r rune) bool {
	plain := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("._+-", r)
	return !plain
}

// CompareIDs is the order in which cells are listed.
func CompareIDs(a, b string) int {
	if order := version.CompareNatural(a, b); order != 0 {
		return order
	}
	return strings.Compare(a, b)
}

// AxisTitle spells an axis as prose does.
func AxisTitle(name string) string {
	switch name {
	case AxisCUDA:
		return "CUDA"
	case AxisCuDNN:
		return "cuDNN"
	case AxisPython:
		return "Python"
	}
	return name
}

// applies reports whether an axis means anything for a release on an architecture.
func applies(axis string, r release, arch string) bool {
	switch axis {
	case AxisCUDA, AxisDriver:
		return arch != CPU
	case AxisCuDNN:
		return arch != CPU && !r.noCuDNN
	}
	return true
}
