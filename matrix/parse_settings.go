package matrix

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A file must be valid or not whatever machine reads it.

	"github.com/robfig/cron/v3"
	"go.yaml.in/yaml/v3"
)

func (p *parser) testFields() fields {
	test := &p.matrix.Test
	return fields{
		"setup": func(e entry) { test.Setup = p.script(e) },
		"run":   func(e entry) { test.Run = p.script(e) },
		"env":   p.readVariables,
		"timeout": func(e entry) {
			p.word(e.value, e.key, func(text string) (string, *mistake) {
				timeout, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
				if test.Timeout = timeout; err != nil || timeout <= 0 {
					return "", &mistake{quote(text) + " is not a length of time", "write a number above zero and its unit, as in 90s, 30m or 2h"}
				}
				return text, nil
			})
		},
		"retries": func(e entry) {
			p.word(e.value, e.key, func(text string) (string, *mistake) {
				retries, err := strconv.Atoi(text)
				if test.Retries = retries; err != nil || retries < 0 || retries > maxRetries {
					return "", &mistake{"retries is " + quote(text), fmt.Sprintf("write a whole number from 0 to %d", maxRetries)}
				}
				return text, nil
			})
		},
		"reuse": func(e entry) {
			if e.value.Kind != yaml.ScalarNode || isNull(e.value) || e.value.Decode(&test.Reuse) != nil {
				p.add(e.line, "reuse is neither true nor false", "write one of the two, without quotes")
			}
		},
	}
}

func (p *parser) script(e entry) string {
	if e.value.Kind == yaml.SequenceNode {
		p.add(e.line, e.key+" is a list", "write `"+e.key+": |`, and the commands on indented lines below it")
		return ""
	}
	// YAML drops a bare !, which would turn the command's result around.
	if strings.HasPrefix(p.sourceAt(e.value), "! ") {
		p.add(e.line, "YAML reads the ! that starts "+e.key+" as a tag", "put the command in quotes")
		return ""
	}
	// It joins bare lines too, which would make the second command an argument of the first.
	if e.value.Kind == yaml.ScalarNode && e.value.Style == 0 && !strings.Contains(p.sourceAt(e.value), e.value.Value) {
		p.add(e.line, "YAML joins the lines of "+e.key+" into one", "write `"+e.key+": |` for several commands, or `"+e.key+": >` for one")
		return ""
	}
	script, ok := p.text(e.value, e.key, maxScriptBytes)
	if ok && strings.TrimSpace(script) == "" {
		p.add(e.line, e.key+" is empty", "give it a command, or remove it")
	}
	return script
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (p *parser) readVariables(e entry) {
	if isNull(e.value) {
		return
	}
	variables := map[string]string{}
	for _, variable := range p.entries(e.value, e.key) {
		switch name := variable.key; {
		case !variableName.MatchString(name):
			p.add(variable.line, quote(name)+" cannot name a variable", "use letters, digits and _")
		case name == "CUDA_VISIBLE_DEVICES" || strings.HasPrefix(name, "GPUMATRIX_"):
			p.add(variable.line, "gpumatrix sets "+name+" for each cell", "remove it from env")
		default:
			variables[name], _ = p.text(variable.value, name, maxScriptBytes)
		}
	}
	p.matrix.Test.Env = variables
}

func checkCron(text string) (string, *mistake) {
	// The parser takes a leading TZ=, and panics if nothing follows it.
	if strings.Contains(text, "=") {
		return "", &mistake{quote(text) + " holds a time zone", "move it to nightly.timezone"}
	}
	if _, err := cron.ParseStandard(text); err != nil {
		return "", &mistake{fmt.Sprintf("%s is not a cron schedule (%v)", quote(text), err), `write five fields in quotes, as in "0 3 * * *"`}
	}
	return text, nil
}

func checkTimezone(text string) (string, *mistake) {
	if _, err := time.LoadLocation(text); err != nil {
		return "", &mistake{"unknown time zone " + quote(text), "write a name such as UTC or Europe/Berlin"}
	}
	return text, nil
}

func checkPublishPath(text string) (string, *mistake) {
	if !filepath.IsLocal(text) {
		return "", &mistake{quote(text) + " lies outside the repository", "write a relative path, such as . or docs"}
	}
	return text, nil
}
