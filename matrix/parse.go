package matrix

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const (
	defaultTimeout = 30 * time.Minute
	defaultChannel = "conda-forge"
)

// parser reads the keys of a matrix file.
type parser struct {
	reader
	matrix *Matrix
	// top is the product that the top-level keys describe.
	top product
	// Keys that refer to axes, kept until all axes are known.
	include, exclude, allowFailure []*yaml.Node
	channels, packages             *entry
	selectorValues                 int
}

// Parse reads a matrix file, whose name is used in messages. Its error is a *Problems.
func Parse(file string, data []byte) (*Matrix, error) {
	p := &parser{
		reader: reader{Problems: Problems{File: file}},
		top:    product{axes: map[string][]string{}},
		matrix: &Matrix{
			file:   file,
			Recipe: Recipe{Provider: ProviderConda},
			Test:   Test{Timeout: defaultTimeout},
			Gate:   Strict,
			Cover:  "all",
		},
	}
	if root := p.document(data); root != nil {
		p.mapping(root, "the matrix", p.topFields())
		p.readProducts()
		p.readRecipe()
		p.matrix.exclude = p.readSelectors("exclude", p.exclude)
		p.matrix.allowFailure = p.readSelectors("allow_failure", p.allowFailure)
		p.checkWhole()
	}
	if err := p.orNil(); err != nil {
		return nil, err
	}
	return p.matrix, nil
}

func (p *parser) topFields() fields {
	m := p.matrix
	known := fields{
		"name":          p.into(&m.Name, anyText),
		"frameworks":    p.readFrameworks,
		"axes":          p.readOwnAxes,
		"include":       func(e entry) { p.include = items(e.value) },
		"exclude":       func(e entry) { p.exclude = items(e.value) },
		"allow_failure": func(e entry) { p.allowFailure = items(e.value) },
		"environment": p.section(fields{
			"provider": p.into(&m.Recipe.Provider, oneOf("provider", ProviderConda, ProviderPip, ProviderContainer, ProviderHost)),
			"channels": func(e entry) { p.channels = &e },
			"packages": func(e entry) { p.packages = &e },
		}),
		"test":         p.section(p.testFields()),
		"gate":         p.into((*string)(&m.Gate), oneOf("gate", string(Strict), string(Regressions))),
		"nightly":      p.section(fields{"cron": p.into(&m.Nightly.Cron, checkCron), "timezone": p.into(&m.Nightly.Timezone, checkTimezone)}),
		"pull_request": p.section(fields{"cover": p.into(&m.Cover, oneOf("cover", "all", "pairwise"))}),
		"publish":      p.section(fields{"branch": p.into(&m.Publish.Branch, anyText), "path": p.into(&m.Publish.Path, checkPublishPath)}),
	}
	for _, axis := range []string{AxisCUDA, AxisCuDNN, AxisPython, AxisPlatform, AxisArch, AxisDriver} {
		known[axis] = func(e entry) {
			p.top.axes[axis] = p.words(e, checkFor(axis))
			if axis == AxisArch {
				m.archLine = e.line
			}
		}
	}
	return known
}

func (p *parser) readFrameworks(e entry) {
	if e.value.Kind == yaml.SequenceNode || e.value.Kind == yaml.ScalarNode && !isNull(e.value) {
		p.add(e.line, "frameworks must give each framework its versions", "write `pytorch: [2.5, latest]`, indented on a line of its own")
		return
	}
	if isNull(e.value) {
		return
	}
	for _, named := range p.entries(e.value, e.key) {
		framework, wrong := checkFor(AxisFramework)(named.key)
		if wrong != nil {
			p.add(named.line, wrong.cause, wrong.mend)
			continue
		}
		for _, v := range p.words(named, checkFrameworkVersion) {
			p.top.releases = append(p.top.releases, release{framework, v})
		}
	}
}

var ownAxisName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,39}$`)

func (p *parser) readOwnAxes(e entry) {
	if isNull(e.value) {
		return
	}
	own := p.entries(e.value, e.key)
	if len(own) > maxOwnAxes {
		p.add(e.line, fmt.Sprintf("there are more than %d axes", maxOwnAxes), "join some of them")
		return
	}
	for _, axis := range own {
		switch {
		case slices.Contains(builtInAxes, axis.key):
			p.add(axis.line, quote(axis.key)+" is a built-in axis", "set it outside axes, or choose another name")
		case !ownAxisName.MatchString(axis.key):
			p.add(axis.line, quote(axis.key)+" cannot name an axis", "use up to 40 lower-case letters, digits and _, starting with a letter")
		default:
			p.top.axes[axis.key] = p.words(axis, anyText)
		}
	}
}

func (p *parser) axisNames() []string {
	names := slices.Concat(builtInAxes, slices.Collect(maps.Keys(p.top.axes)))
	slices.Sort(names)
	return slices.Compact(names)
}

// perAxis accepts each axis of the matrix as a key.
func (p *parser) perAxis(read func(entry)) fields {
	known := fields{}
	for _, axis := range p.axisNames() {
		known[axis] = read
	}
	return known
}

func (p *parser) readProducts() {
	m := p.matrix
	onlyIncludes := len(p.include) > 0 && len(p.top.axes) == 0
	if _, ok := p.top.axes[AxisArch]; !ok {
		p.top.axes[AxisArch] = []string{Auto}
	}
	for _, node := range p.include {
		included := p.readInclude(node)
		onlyIncludes = onlyIncludes || len(included.releases) > 0
		m.includes = append(m.includes, included)
	}
	// With no framework of their own, the top-level axes may be mere defaults for include.
	if len(p.top.releases) > 0 || !onlyIncludes {
		m.base = &p.top
	}
}

func (p *parser) readInclude(node *yaml.Node) product {
	included := product{line: node.Line, axes: maps.Clone(p.top.axes)}
	p.mapping(node, "include", p.perAxis(func(e entry) { included.axes[e.key] = p.words(e, checkFor(e.key)) }))

	frameworks, namesFramework := included.axes[AxisFramework]
	versions, namesVersion := included.axes[AxisVersion]
	delete(included.axes, AxisFramework)
	delete(included.axes, AxisVersion)
	if !namesFramework && !namesVersion {
		included.releases = p.top.releases
		return included
	}
	if !namesFramework {
		frameworks = p.top.frameworks()
		if len(frameworks) == 0 {
			p.add(node.Line, "this include has a version but no framework", "add one, as in `framework: pytorch`")
		}
	}
	for _, framework := range frameworks {
		own := versions
		if !namesVersion {
			if own = p.top.versionsOf(framework); len(own) == 0 {
				p.add(node.Line, framework+" has no version here or under frameworks", "add one, as in `version: latest`")
			}
		}
		for _, v := range own {
			included.releases = append(included.releases, release{framework, v})
		}
	}
	return included
}

func (p *parser) readRecipe() {
	recipe := &p.matrix.Recipe
	if recipe.Provider == ProviderConda {
		recipe.Channels = []string{defaultChannel}
	}
	if p.channels != nil {
		recipe.Channels = p.words(*p.channels, checkChannel)
	}
	if p.packages != nil && len(items(p.packages.value)) > 0 {
		recipe.Packages = p.words(*p.packages, p.checkTemplate)
	}
	if recipe.Provider == ProviderHost && len(recipe.Channels)+len(recipe.Packages) > 0 {
		e := p.packages
		if len(recipe.Packages) == 0 {
			e = p.channels
		}
		p.add(e.line, "the host provider installs nothing, so it takes no "+e.key, "remove the key, or use `provider: conda`")
	}
}

func (p *parser) checkTemplate(text string) (string, *mistake) {
	for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
		axis := match[1]
		if !slices.Contains(p.axisNames(), axis) {
			return "", &mistake{quote(match[0]) + " names no axis", suggest(axis, p.axisNames())}
		}
		if !slices.ContainsFunc(p.matrix.products(), func(pr product) bool { return pr.has(axis) }) {
			return "", &mistake{quote(match[0]) + " names an axis that no cell has", "give " + axis + " values, or remove the placeholder"}
		}
	}
	if strings.Contains(placeholder.ReplaceAllString(text, ""), "$") {
		return "", &mistake{quote(text) + " has a $ that is no placeholder", "write an axis as ${name}"}
	}
	// A value that stands for the package's name must be one, and not an option.
	if match := placeholder.FindStringSubmatch(text); match != nil && strings.HasPrefix(text, match[0]) {
		for _, pr := range p.matrix.products() {
			for _, value := range pr.axes[match[1]] {
				if _, wrong := checkPackage(value); wrong != nil {
					return "", wrong
				}
			}
		}
	}
	return checkPackage(text)
}

// checkWhole makes the checks that need the cells, where what was read is whole enough to have some.
func (p *parser) checkWhole() {
	m := p.matrix
	products := m.products()
	if slices.ContainsFunc(products, product.incomplete) || p.full() {
		return
	}
	if m.Test.Run == "" {
		for _, pr := range products {
			if len(pr.releases) > 0 {
				continue
			}
			// A key that could not be read explains this better than another problem would.
			if len(p.List) == 0 {
				p.add(pr.line, "there is nothing to test", "name a framework, or give a test.run")
			}
			return
		}
	}
	// Auto stands for itself here, so that a file is valid or not whatever machine reads it.
	cells, excluded := m.expand([]string{Auto}, &p.Problems)
	if len(cells)+len(excluded) == 0 {
		return
	}
	all := slices.Concat(cells, excluded)
	for _, s := range slices.Concat(m.exclude, m.allowFailure) {
		if !p.full() && !slices.ContainsFunc(all, func(cell Cell) bool { return s.couldMatch(cell.Axes) }) {
			wrong := s.explainMiss(all)
			p.add(s.line, wrong.cause, wrong.mend)
		}
	}
}
