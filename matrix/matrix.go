// Package matrix owns the matrix file and the words that the rest of gpumatrix
// shares: axes, cells, environments, locks, verdicts and the gate.
//
// It does no I/O and trusts no input: a file is held to the limits below before
// anything is expanded. Values do not change once made, so they are safe to share.
package matrix

import (
	_ "embed"
	"strings"
	"time"

	"github.com/gpumatrix/gpumatrix/matrix/framework"
	"github.com/gpumatrix/gpumatrix/matrix/requirements"
)

// Limits on a matrix file, beside those of yamlfile.
const (
	// MaxCells bounds the cells, counted before exclude.
	MaxCells = 100_000

	maxSelectorValues = 1000
	maxOwnAxes        = 20
	maxScriptBytes    = 64 << 10
	maxRetries        = 10
	maxGPUs           = 64
)

// DefaultFile is the matrix file that commands read when none is named.
const DefaultFile = "gpumatrix.yaml"

// Starter is the commented file that a new project begins with.
//
//go:embed starter.yaml
var Starter string

// Schema is the JSON Schema of the matrix file, for editors.
//
//go:embed schema.json
var Schema string

// How much of a matrix is tested.
const (
	CoverAll      = "all"
	CoverPairwise = "pairwise"
)

// Matrix is a matrix file that has been found valid.
type Matrix struct {
	Name            string
	EnvironmentSpec EnvironmentSpec
	Build           Build
	Test            Test
	Gate            Gate
	Nightly         Nightly
	// Cover is how much of the matrix a pull request tests.
	Cover       string
	PathsIgnore PathsIgnore
	Publish     Publish

	file string
	// frameworks are the project's own, and then the built-in ones.
	frameworks   framework.Set
	archLine     int
	archNames    ArchNames
	base         *product
	includes     []product
	exclude      []selector
	allowFailure []selector
	// queries has the values that stand for several releases.
	queries map[axisValue]VersionQuery
}

// OtherGPUs is how many GPUs a cell for a GPU needs beyond its first.
func (t Test) OtherGPUs() int { return max(0, t.GPUs-1) }

// HasCommands reports whether a run needs the user's folder, to build or test in it.
func (m *Matrix) HasCommands() bool { return m.Build.Defined() || m.Test.HasCommands() }

// EnvironmentSpec is the file's environment key: how each cell's environment is made.
type EnvironmentSpec struct {
	Provider string   `json:"provider"`
	Channels []string `json:"channels,omitempty"`
	// Packages may hold ${axis}.
	Packages []string `json:"packages,omitempty"`
	// From is what the project's own files ask for, or nil.
	From *requirements.Set `json:"from,omitempty"`
	// Image is a container's, and may hold ${axis}.
	Image string `json:"image,omitempty"`
	// Definitions are those of the project's own frameworks. An Environment holds that of its framework, even a built-in one.
	Definitions framework.Set `json:"definitions,omitempty"`
}

// Test is what the user runs in each cell, beside the probe.
type Test struct {
	Setup string            `json:"setup,omitempty"`
	Run   string            `json:"run,omitempty"`
	Env   map[string]string `json:"env,omitempty"`
	// Secrets names the variables whose values a run is given apart.
	Secrets []string `json:"secrets,omitempty"`
	// Timeout holds for Setup and for Run, each on its own.
	Timeout time.Duration `json:"timeout"`
	Retries int           `json:"retries,omitempty"`
	Reuse   bool          `json:"reuse,omitempty"`
	// GPUs is how many Run is given, in a cell for a GPU. 0 is one.
	GPUs int `json:"gpus,omitempty"`
	// JUnit has the patterns of the reports that Run must write in the folder.
	JUnit []string `json:"junit,omitempty"`
	// Artifacts has the patterns of the files that are kept from the folder, whatever the verdict.
	Artifacts []string `json:"artifacts,omitempty"`
}

// HasCommands reports whether cells run any of the user's code.
func (t Test) HasCommands() bool { return t.Setup != "" || t.Run != "" }

// LikelyUsesPip is a guess, on which only speed may depend.
func (t Test) LikelyUsesPip() bool { return t.Setup != "" || strings.Contains(t.Run, "pip") }

// Nightly is when a server runs the matrix by itself, and what follows when a cell breaks.
type Nightly struct {
	Cron, Timezone string
	// OnRelease also runs the cells that a new release changes, soon after it appears.
	OnRelease bool `json:",omitempty"`
	// Bisect looks for the cause of each new break.
	Bisect bool `json:",omitempty"`
	// Issue keeps a GitHub issue open for as long as a cell is broken.
	Issue bool `json:",omitempty"`
}

// Publish is where the table is committed. With no Branch, it is not.
type Publish struct{ Branch, Path, Readme string }

// DefaultPublishBranch is the one that GitHub Pages looks for.
const DefaultPublishBranch = "gh-pages"
