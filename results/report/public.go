package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/internal/lazyregexp"
	"github.com/gpumatrix/gpumatrix/internal/parallel"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
	"github.com/gpumatrix/gpumatrix/matrix/version"
	"github.com/gpumatrix/gpumatrix/results/query"
	"github.com/gpumatrix/gpumatrix/results/table"
)

// The shapes of what is kept. None has room for a path, a URL or free words.
const (
	releaseShape = `\d{1,8}(?:\.\d{1,8}){0,4}(?:[._-]?(?:alpha|beta|preview|pre|post|dev|rc|a|b|c)\.?\d{0,14}){0,3}`
	// nvidiaShape is a library of NVIDIA's, once cuda.ParseLibrary knows its name.
	nvidiaShape = `lib[A-Za-z-]+(_(host|plugin|ops|cnn|adv|graph)(_infer|_train)?)?\.so(\.\d{1,4}){0,3}`
)

var (
	// release has two parts: the version, and its local label if that is a well-known one.
	release       = lazyregexp.New(`^(` + releaseShape + `)(?:(\+cpu|\+cu\d{2,3})(?:\..*)?|\+.*)?$`)
	number        = lazyregexp.New(`^\d{1,4}(\.\d{1,4}){0,2}$`)
	arch          = lazyregexp.New(`^sm_\d{2,3}$`)
	codeTarget    = lazyregexp.New(`^(sm|compute)_\d{2,3}[af]?$`)
	nvidiaLibrary = lazyregexp.New(`\b` + nvidiaShape)
	// product is a GPU's name by nvidia-smi. Only a MIG profile, such as 1g.5gb, has a dot.
	product = lazyregexp.New(`^([\w ()+-]|\d[cg]\.\d)+$`)
)

// Public returns a table that anyone may read. Nothing is scrubbed: each cell is made anew from
// what the matrix file says, from our own fixed words, and from facts that have the shape of a version,
// a package, a GPU or a library of NVIDIA's. An install command is kept where its provider found that it names
// public sources alone. A field that is not named here is left out. A second pass changes nothing.
func Public(t table.Table) table.Table {
	public := table.New(t.Name, parallel.Map(t.Cells, publicCell), publicGate(t.Gate))
	public.LeftOut, public.Partial, public.MatrixCells, public.Rule = t.LeftOut, t.Partial, t.MatrixCells, t.Rule
	public.Untested, public.WholeRunAt, public.MatrixFile = t.Untested, t.WholeRunAt, t.MatrixFile
	public.AutoArch, public.RetiredArchs = t.AutoArch, t.RetiredArchs
	return public
}

// publicGate words each reason anew. A table that was read from a file has sentences alone, which could be anything.
func publicGate(gate matrix.Decision) matrix.Decision {
	public := matrix.Decision{InfraError: gate.InfraError}
	for _, failure := range gate.Failures {
		public.Add(failure)
	}
	if public.Passed() && !gate.Passed() {
		public.Reasons = []string{"the run did not pass"}
	}
	return public
}

func publicCell(cell matrix.Result) matrix.Result {
	public := matrix.Result{
		Cell: matrix.Cell{ID: cell.ID, Axes: cell.Axes, ArchName: publicArchName(cell.Cell), AllowFailure: cell.AllowFailure},
		Outcome: matrix.Outcome{
			Verdict: cell.Verdict, Stage: cell.Stage, Cause: cell.Cause, Facts: publicFacts(cell.Facts),
			Prediction: cell.Prediction, Proof: cell.Proof, Tests: cell.Tests.WithoutNames(), Ran: cell.Ran, Flaky: cell.Flaky,
			Built: publicVersions(cell.Built, cell.Axes), Loaded: publicVersions(cell.Loaded, cell.Axes),
			GPU: shaped(product, cell.GPU), Driver: shaped(number, cell.Driver),
		},
		Gaps: publicGaps(gapsOf(cell)), Resolved: publicVersions(cell.Resolved, cell.Axes), Lock: cell.Lock,
		Attempts: cell.Attempts, Baseline: cell.Baseline, Run: cell.Run, Commit: shaped(commitID, cell.Commit),
		Stale: cell.Stale, Reused: cell.Reused, ReusedAt: cell.ReusedAt, CheckedAt: cell.CheckedAt,
		History: publicHistory(cell.History), Change: publicChange(cell), Break: publicBreak(cell),
		NewerError: publicError(cell.NewerError), NewerVerdict: publicVerdict(cell.NewerVerdict),
		Build: publicBuild(cell.Build), BaselineRan: cell.BaselineRan, Contents: publicContents(cell), FilesOnly: cell.FilesOnly,
	}
	if !cell.Install.Private {
		public.Install = cell.Install
	}
	if cell.Verdict != matrix.Pass {
		public.Detail, public.Advice = detail(public), advice(public.Facts)
	}
	if cell.Verdict == matrix.Unavailable {
		public.Nearest = publicNearest(cell)
		public.Advice = strings.TrimSpace(public.Advice + " " + public.Nearest.Advice(cell.Axes[matrix.AxisFramework]))
	}
	public.Warnings = publicWarnings(public, len(cell.Warnings))
	return public
}

// publicWarnings words the warnings that a public cell's facts give, and says so if the original had others.
func publicWarnings(public matrix.Result, original int) []string {
	if original == 0 {
		return nil
	}
	warnings := matrix.GapWarnings(allGaps(public))
	if warning := public.ForwardCompatibilityWarning(); warning != "" {
		warnings = append(warnings, warning)
	}
	if len(warnings) < original {
		warnings = append(warnings, "the cell's log has more")
	}
	return warnings
}

func shaped(shape *lazyregexp.Regexp, s string) string {
	if !shape.MatchString(s) {
		return ""
	}
	return s
}

// publicArchName keeps the name of a card that has the cell's architecture.
func publicArchName(cell matrix.Cell) string {
	for name := range strings.SplitSeq(cell.ArchName, matrix.ArchNameSeparator) {
		parsed, err := cuda.ParseArch(shaped(product, name))
		if err != nil || parsed != cell.Axes[matrix.AxisArch] {
			return ""
		}
	}
	return cell.ArchName
}

func publicFacts(facts matrix.Facts) matrix.Facts {
	return matrix.Facts{
		Library:    libraryIn(facts.Library),
		Arch:       shaped(arch, facts.Arch),
		NeedsCUDA:  shaped(number, facts.NeedsCUDA),
		NeedsCuDNN: shaped(number, facts.NeedsCuDNN),
		DriverCUDA: shaped(number, facts.DriverCUDA),
	}
}

// publicGaps names each part by its package, which is from the matrix file, or by its library if that is NVIDIA's.
func publicGaps(gaps []matrix.CodeGap) (public []matrix.CodeGap) {
	kinds := []matrix.GapKind{matrix.GapNoCode, matrix.GapNoCompiler, matrix.GapCompressed}
	for _, gap := range gaps {
		if !slices.Contains(kinds, gap.Kind) || !arch.MatchString(gap.Arch) {
			continue
		}
		shown := matrix.CodeGap{
			Kind: gap.Kind, Arch: gap.Arch, RulesOut: gap.RulesOut,
			Package: shaped(packageName, gap.Package), File: libraryIn(gap.File),
			Code: cuda.Code{SASS: publicTargets(gap.Code.SASS), PTX: publicTargets(gap.Code.PTX)},
		}
		shown.Name = cmp.Or(shown.File, "a library")
		if shown.Package != "" {
			shown.Name = "the package " + shown.Package
		}
		if shown.Code.Empty() {
			shown.Code = cuda.Code{}
		}
		public = append(public, shown)
	}
	return public
}

func publicTargets(targets []string) []string {
	return slices.DeleteFunc(append([]string{}, targets...), func(target string) bool { return !codeTarget.MatchString(target) })
}

// publicVersions has those of the stack, and of the packages that the matrix file's own axes pin.
func publicVersions(versions matrix.Versions, axes matrix.Axes) matrix.Versions {
	public := matrix.Versions{}
	for name, value := range versions {
		ofStack := slices.Contains(query.VersionAxes(), name)
		if shown := publicVersion(value); shown != "" && (ofStack || axes[name] != "") {
			public[name] = shown
		}
	}
	if maps.Equal(public, versions) {
		return versions // A large table then has them in memory only once.
	}
	return public
}

// publicNearest keeps the plain versions on the cell's own axes.
func publicNearest(cell matrix.Result) (public matrix.Nearest) {
	for axis := range cell.Axes {
		for _, value := range cell.Nearest[axis] {
			if publicVersion(value) == value && value != "" {
				public = public.With(axis, value)
			}
		}
	}
	return public
}

// publicVersion cuts off a local label, which may name the machine of a build. It cuts nothing else, since
// what is left would be another release. A process that loaded several has them joined by "and".
func publicVersion(value string) string {
	if len(value) <= len("99.99.99.9") && strings.Contains(value, ".") && version.Valid(value) {
		return value // Nearly all are like this. So short a one always has releaseShape, which is slow to match.
	}
	var shown []string
	for part := range strings.SplitSeq(value, " and ") {
		match := release.FindStringSubmatch(part)
		if match == nil {
			match = release.FindStringSubmatch(version.Release(part))
		}
		if match == nil {
			return ""
		}
		shown = append(shown, match[1]+match[2])
	}
	return strings.Join(shown, " and ")
}

// libraryIn returns the name of the library at a path, if that is one of NVIDIA's.
func libraryIn(path string) string {
	name := nvidiaLibrary.FindString(path)
	if _, known := cuda.ParseLibrary(name); !known {
		return ""
	}
	return name
}

func advice(facts matrix.Facts) string {
	sentences := []string{cuda.ArchAdvice(facts.Arch)}
	needs := matrix.Versions{matrix.AxisCUDA: facts.NeedsCUDA, matrix.AxisCuDNN: facts.NeedsCuDNN}.Libraries()
	if needs != "" {
		sentences = append(sentences, fmt.Sprintf("This build needs %s.", needs))
	}
	if facts.DriverCUDA != "" {
		sentences = append(sentences, fmt.Sprintf("The driver supports CUDA up to %s.", facts.DriverCUDA))
	}
	return strings.TrimSpace(strings.Join(sentences, " "))
}
