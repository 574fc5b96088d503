package conda

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpumatrix/gpumatrix/worker/provider"
)

// subdirsPerChannel counts noarch and the platform.
const subdirsPerChannel = 2

// precheck returns the solver's explanation if a request conflicts on a reduced index, and otherwise "".
//
// The reduced index has every build of the framework, CUDA and cuDNN, with only what they require of each other.
// It demands less than the whole index does, so a conflict in it is one in the whole index too, and it loads
// in a small part of the time. Any other result shows nothing, so errors are left to the real solve.
func (r *indexReader) precheck(ctx context.Context, req request) string {
	wanted := r.job.Environment
	if wanted.Framework == "" || wanted.CUDA+wanted.CuDNN == "" || r.ix.local() {
		return ""
	}
	builds, err := r.search(ctx, wanted.Definition().Conda, oldToolkit, newToolkit, oldCuDNN, newCuDNN)
	if err != nil {
		return ""
	}
	listed := nameSet{}
	for _, build := range builds {
		listed[build.Name] = true
	}
	reduced, err := r.writeReducedIndex(builds, listed)
	if err != nil {
		return ""
	}
	// The user's own specs come last. They are left out, since they may be of any form.
	req.specs = listed.filter(req.specs[:len(req.specs)-len(wanted.Specs())])
	got, err := r.solveOn(ctx, reduced, req)
	// A reduced index that did not load would seem to lack what was asked for.
	if err != nil || absentPackage.MatchString(got.Conflict) && !wasLoaded(reduced.dir, subdirsPerChannel) {
		return ""
	}
	return got.Conflict
}

// nameSet holds the names of the packages in a reduced index or an excerpt.
type nameSet map[string]bool

// filter keeps the plain specs of those packages. A spec with brackets or a channel may name what the index leaves out.
func (names nameSet) filter(specs []string) []string {
	kept := []string{}
	for _, spec := range specs {
		if names[provider.SpecName(spec)] && !strings.ContainsAny(spec, "[(:/") {
			kept = append(kept, spec)
		}
	}
	return kept
}

func (r *indexReader) writeReducedIndex(builds solution, listed nameSet) (*index, error) {
	records := map[string]any{}
	for i, build := range builds {
		records[fmt.Sprint(i, ".conda")] = map[string]any{
			"name": build.Name, "version": build.Version, "build": build.Build, "build_number": 0,
			"depends": listed.filter(build.Depends), "constrains": listed.filter(build.Constrains),
		}
	}
	noarch, _ := json.Marshal(map[string]any{"packages.conda": records}) // Strings and numbers always encode.
	dir, err := os.MkdirTemp(r.job.Scratch, "precheck-")
	if err != nil {
		return nil, err
	}
	if err := writeChannel(dir, r.ix.platform, string(noarch)); err != nil {
		return nil, err
	}
	only := channel{name: dir, bases: []string{"file://" + dir}}
	return &index{platform: r.ix.platform, dir: filepath.Join(dir, "cache"), channels: []channel{only}}, nil
}
