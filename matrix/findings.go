package matrix

import (
	"fmt"

	"github.com/gpumatrix/gpumatrix/matrix/cuda"
)

// Findings is what can be learnt of an installed environment with no GPU.
type Findings struct {
	// Fault is a failure that holds for every architecture, if there is one.
	Fault Outcome `json:"fault,omitzero"`
	Parts []Part  `json:"parts,omitempty"`
}

// Empty reports whether nothing was learnt.
func (f Findings) Empty() bool { return f.Fault.Verdict == "" && len(f.Parts) == 0 }

// Role is what a gap in a part's GPU code means for a cell.
type Role string

// The roles.
const (
	// RoleRequired is a part without which the probe cannot pass.
	RoleRequired Role = "required"
	// RoleHelpful is a part of the stack that the framework may do without.
	RoleHelpful Role = "helpful"
	// RoleNamed is a package that the user named.
	RoleNamed Role = "named"
)

// Part is a library, or several that work as one, with all the GPU code in them.
type Part struct {
	Role Role `json:"role"`
	// Name is the files, as a person would look for them.
	Name string    `json:"name"`
	Code cuda.Code `json:"code,omitzero"`
	// Compiler is set for a run-time compiler, which holds no code: the CUDA that it is of.
	Compiler string `json:"compiler,omitempty"`
}

// gap says why the part surely has nothing for an architecture, or is "".
func (p Part) gap(arch string) string {
	switch {
	case p.Compiler != "" && !cuda.Compiles(p.Compiler, arch):
		return fmt.Sprintf("%s no longer compiles for %s", p.Name, arch)
	case !p.Code.Empty() && p.Code.Fit(arch) == cuda.FitNone:
		return fmt.Sprintf("%s has no code for %s", p.Name, arch)
	}
	return ""
}

// Foresee is the outcome of a cell that no GPU runs: a fail where that is certain,
// and otherwise unverified, with the outlook.
func (f Findings) Foresee(arch string) Outcome {
	if f.Fault.Verdict != "" {
		return f.Fault
	}
	outlook, informed := cuda.FitNative, false
	for _, part := range f.Parts {
		if gap := part.gap(arch); gap != "" && part.Role == RoleRequired {
			outcome := StageInspect.Failed(CauseArchUnsupported, "%s", gap)
			outcome.Facts, outcome.Evidence, outcome.Advice = Facts{Arch: arch}, gap, cuda.ArchAdvice(arch)
			if !part.Code.Empty() {
				outcome.Evidence = fmt.Sprintf("%s holds %s; %s", part.Name, part.Code, part.Code.Rule(arch))
			}
			return outcome
		}
		if part.Role != RoleNamed && !part.Code.Empty() {
			outlook, informed = min(outlook, max(part.Code.Fit(arch), cuda.FitUnknown)), true
		}
	}
	if !informed {
		outlook = cuda.FitUnknown
	}
	return Outcome{Verdict: Unverified, Outlook: outlook.String()}
}

// Interpret gives a failure on the GPU that does not tell its cause the one that the files show.
func (f Findings) Interpret(outcome Outcome, arch string) Outcome {
	foreseen := f.Foresee(arch)
	if outcome.Stage == StageProbe && foreseen.Verdict == Fail && (outcome.Cause == CauseUnknown || outcome.Cause == CauseCPUFallback) {
		outcome.Cause, outcome.Facts, outcome.Evidence, outcome.Advice = foreseen.Cause, foreseen.Facts, foreseen.Evidence, foreseen.Advice
	}
	return outcome
}

// Warnings names the gaps that refute nothing, but that the user's own work may fall into.
func (f Findings) Warnings(arch string) (warnings []string) {
	for _, part := range f.Parts {
		if gap := part.gap(arch); arch != CPU && gap != "" && part.Role != RoleRequired {
			warnings = append(warnings, fmt.Sprintf("%s: it holds %s", gap, part.Code))
		}
	}
	return warnings
}
