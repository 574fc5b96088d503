package matrix

import (
	"fmt"

	"github.com/gpumatrix/gpumatrix/matrix/cuda"
)

// GapKind is a way in which a part's GPU code falls short on an architecture. Its values are stored.
type GapKind string

// The kinds of gap.
const (
	// GapNoCode is a part that holds nothing which loads on the architecture.
	GapNoCode GapKind = "no-code"
	// GapNoCompiler is a run-time compiler that has dropped the architecture.
	GapNoCompiler GapKind = "no-compiler"
	// GapCompressed is code that only a newer driver can load.
	GapCompressed GapKind = "compressed"
)

// CodeGap is what the files of one part lack for a cell's architecture.
type CodeGap struct {
	Kind GapKind `json:"kind"`
	// Name, Package and File are those of the Part.
	Name    string `json:"name"`
	Package string `json:"package,omitempty"`
	File    string `json:"file,omitempty"`
	Arch    string `json:"arch"`
	// Code is what the part holds instead.
	Code cuda.Code `json:"code,omitzero"`
	// RulesOut is whether the cell cannot pass with this gap. Any other gap is a warning.
	RulesOut bool `json:"rules_out,omitempty"`
}

func (g CodeGap) String() string {
	switch g.Kind {
	case GapNoCompiler:
		return fmt.Sprintf("%s no longer compiles for %s", g.Name, g.Arch)
	case GapCompressed:
		return fmt.Sprintf("%s has compressed code for %s, which needs driver %s or newer", g.Name, g.Arch, cuda.CompressionFloor)
	}
	return fmt.Sprintf("%s has no code for %s", g.Name, g.Arch)
}

// gaps lists what the part surely lacks for an architecture.
func (p Part) gaps(arch string) (gaps []CodeGap) {
	if arch == CPU {
		return nil
	}
	add := func(kind GapKind, code cuda.Code, rulesOut bool) {
		gaps = append(gaps, CodeGap{Kind: kind, Name: p.Name, Package: p.Package, File: p.File, Arch: arch, Code: code, RulesOut: rulesOut})
	}
	switch {
	case p.Compiler != "" && !cuda.Compiles(p.Compiler, arch):
		add(GapNoCompiler, p.Code, p.Role == RoleRequired)
	case !p.Code.Empty() && p.Code.Fit(arch) == cuda.FitNone:
		add(GapNoCode, p.Code, p.Role == RoleRequired)
	}
	if p.Code.CompressedFor(arch) && !everyDriverDecompresses(arch) {
		add(GapCompressed, cuda.Code{}, false)
	}
	return gaps
}

// everyDriverDecompresses holds for an architecture that is newer than compressed code.
func everyDriverDecompresses(arch string) bool {
	first := cuda.FirstDriver(arch)
	return first != "" && cuda.DriverDecompresses(first)
}

// Gaps lists what each part lacks for an architecture.
func (f Inspection) Gaps(arch string) (gaps []CodeGap) {
	for _, part := range f.Parts {
		gaps = append(gaps, part.gaps(arch)...)
	}
	return gaps
}

// Warnings words the gaps that rule nothing out, but that the user's own work or an older driver may fall into.
func (f Inspection) Warnings(arch string) []string { return GapWarnings(f.Gaps(arch)) }

// GapWarnings words those of some gaps that rule nothing out.
func GapWarnings(gaps []CodeGap) (warnings []string) {
	for _, gap := range gaps {
		switch {
		case gap.RulesOut:
		case gap.Code.Empty():
			warnings = append(warnings, gap.String())
		default:
			warnings = append(warnings, fmt.Sprintf("%s: it holds %s", gap, gap.Code))
		}
	}
	return warnings
}
