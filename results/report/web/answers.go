package web

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/internal/parallel"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/version"
	"github.com/gpumatrix/gpumatrix/results/recommend"
	"github.com/gpumatrix/gpumatrix/results/report/wording"
)

// installers are those that a reader can choose, each with the one that it falls back on.
var installers = [][]recommend.Installer{
	{recommend.Pip, recommend.Conda}, {recommend.UV, recommend.Conda}, {recommend.Conda, recommend.Pip},
}

// answersData is what package recommend replies to every question that the page can ask.
// A number in it, or in one of its parts, is a place in Parts.
type answersData struct {
	Packages   []string              `json:"packages"`
	Installers []recommend.Installer `json:"installers"`
	// Steps has a list of stepData for each platform, architecture, package and installer, in that order.
	Steps map[string]map[string][][]int `json:"steps"`
}

// stepData is the reply for the drivers from one up to that of the next step. The first step is
// for a driver that is not known, and the second for the oldest.
type stepData [2]int

type replyData struct {
	// Choices is the answer and then the alternatives.
	Choices  []choiceData `json:"choices,omitempty"`
	RuledOut []int        `json:"ruledOut,omitempty"`
	Advice   []int        `json:"advice,omitempty"`
}

// choiceData is the place of an installData, and then those of its reasons.
type choiceData []int

// installData is the part of a choice that many GPUs share.
type installData struct {
	Title    string   `json:"title"`
	Command  string   `json:"command"`
	Needs    string   `json:"needs"`
	Warnings []string `json:"warnings,omitempty"`
}

// testsAProject reports whether a cell tried code of the project's own, of which the frameworks' files say nothing.
func testsAProject(cell *matrix.Result) bool {
	return cell.Build != nil || cell.Stage.OfProject() || cell.Proof == matrix.ProofCommand || cell.Proof == matrix.ProofBoth
}

// answers returns nil for a table whose cells are the only answers that it has.
func (d *tableData) answers(cells []*matrix.Result) *answersData {
	if slices.ContainsFunc(cells, testsAProject) || !slices.ContainsFunc(cells, func(cell *matrix.Result) bool { return cell.Contents != nil }) {
		return nil
	}
	catalog := recommend.New(parallel.Map(cells, func(cell *matrix.Result) matrix.Result { return *cell }))
	a := &answersData{Packages: catalog.Packages(), Steps: map[string]map[string][][]int{}}
	if len(a.Packages) == 0 {
		return nil
	}
	offered := offeredInstallers(catalog)
	for _, pair := range offered {
		a.Installers = append(a.Installers, pair[0])
	}
	for _, platform := range catalog.Platforms() {
		a.Steps[platform] = map[string][][]int{}
		for _, arch := range d.archs() {
			machine := recommend.Machine{GPUs: []recommend.GPU{{Arch: arch}}, Platform: platform, NewEnvironment: true}
			for _, name := range a.Packages {
				var byInstaller []int
				for _, pair := range offered {
					machine.Installers = pair
					question := recommend.Question{Packages: []recommend.Want{{Name: name}}, Machine: machine}
					byInstaller = append(byInstaller, d.place(d.steps(catalog, question)))
				}
				a.Steps[platform][arch] = append(a.Steps[platform][arch], byInstaller)
			}
		}
	}
	return a
}

// offeredInstallers leaves out those for which the catalog has no package.
func offeredInstallers(catalog *recommend.Catalog) [][]recommend.Installer {
	providers := map[string]bool{}
	for _, name := range catalog.Packages() {
		for _, build := range catalog.Builds(name) {
			providers[cmp.Or(build.Provider, matrix.ProviderConda)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(installers), func(pair []recommend.Installer) bool { return !providers[pair[0].Provider()] })
}

// archs are those that have a card with a name, and the table's own.
func (d *tableData) archs() (archs []string) {
	for _, generation := range d.Naming.Generations {
		archs = append(archs, generation.Arch)
	}
	for _, column := range d.Columns {
		if column.Arch != matrix.CPU && !slices.Contains(archs, column.Arch) {
			archs = append(archs, column.Arch)
		}
	}
	return archs
}

func (d *tableData) steps(catalog *recommend.Catalog, q recommend.Question) []stepData {
	steps := []stepData{{d.placeText(""), d.reply(catalog.Ask(q))}}
	for i, step := range catalog.ByDriver(q) {
		reply := d.reply(step.Reply)
		if i == 0 || reply != steps[len(steps)-1][1] {
			steps = append(steps, stepData{d.placeText(step.From), reply})
		}
	}
	return steps
}

func (d *tableData) reply(reply recommend.Reply) int {
	var r replyData
	if reply.Answer != nil {
		for _, choice := range append([]recommend.Choice{*reply.Answer}, reply.Alternatives...) {
			r.Choices = append(r.Choices, d.choice(choice))
		}
	}
	for _, out := range reply.NewestRuledOut() {
		r.RuledOut = append(r.RuledOut, d.placeText(out.String()))
	}
	if reply.Advice != "" {
		r.Advice = []int{d.placeText(reply.Advice)}
	}
	return d.place(r)
}

func (d *tableData) choice(choice recommend.Choice) choiceData {
	install := installData{Title: choice.Title(), Command: strings.Join(choice.Commands, "\n"), Warnings: choice.Warnings}
	install.Needs = wording.CommandNeeds(install.Command, choice.Builds[0].Platform)
	if note := choice.PythonNote(); note != "" {
		install.Needs = wording.CommandNeeds(strings.Join(choice.Commands[1:], "\n"), choice.Builds[0].Platform) + " " + note
	}
	newest := slices.MaxFunc(choice.Builds, func(a, b *recommend.Build) int { return version.Compare(a.Glibc, b.Glibc) })
	if newest.Glibc != "" {
		install.Needs += " The system must have glibc " + newest.Glibc + " or newer."
	}
	c := choiceData{d.place(install)}
	for _, why := range choice.Why {
		c = append(c, d.placeText(why))
	}
	return c
}
