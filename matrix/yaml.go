package matrix

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// reader walks YAML nodes, which keep each value's spelling and line, and
// gathers problems so that all are reported at once.
type reader struct {
	Problems
	source []byte
}

// document returns the file's one document, or nil after reporting why there is none.
func (r *reader) document(data []byte) *yaml.Node {
	if len(data) > MaxFileBytes {
		r.add(0, "the file is larger than 1 MiB", "split it into several matrix files")
		return nil
	}
	r.source, _, _ = transform.Bytes(encoding.BOMOverride(transform.Nop), data) // These decoders never fail.
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(r.source)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			r.add(0, "the file is empty", "name a framework or a test.run, or start from `gpumatrix init`")
			return nil
		case errors.Is(err, io.EOF):
			if budget := MaxFileBytes; !fits(root, &budget) {
				r.add(0, "with its aliases written out, the file is larger than 1 MiB", "use fewer aliases, and none that holds itself")
				return nil
			}
			return root
		case err != nil:
			r.syntaxError(err)
			return nil
		case isNull(document.Content[0]):
		case root != nil:
			r.add(document.Line, "a second YAML document starts here", "remove the ---, or give each matrix its own file")
			return nil
		default:
			root = document.Content[0]
		}
	}
}

// fits charges each node, aliases followed, to the budget. That bounds its own work too.
func fits(node *yaml.Node, budget *int) bool {
	node = follow(node)
	*budget -= 1 + len(node.Value)
	return *budget >= 0 && !slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return !fits(child, budget) })
}

var (
	yamlError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	// What people type that YAML rejects. Its own message often names another line.
	slips = []struct {
		pattern     *regexp.Regexp
		cause, mend string
	}{
		{regexp.MustCompile("(?m)^```"), "this line is a Markdown fence", "remove it"},
		{regexp.MustCompile(`(?m)^[^#\n]*\x{a0}`), "this line has a no-break space, as pasted text often does", "type a plain space in its place"},
		{regexp.MustCompile(`(?m)^ *\t`), "this line is indented with a tab", "indent with spaces"},
		{regexp.MustCompile(`(?m)^[^#"'\n]*[:,\[] *(>=?|!=) *\w`), "YAML does not take this range bare", `put it in quotes, as in ">=12"`},
		{regexp.MustCompile(`(?m)^[^#"'\n]*\[[^"'\]\n]*\$\{`), "YAML does not take ${…} bare inside [ ]", `put it in quotes, as in "numpy=${numpy}"`},
	}
)

func (r *reader) syntaxError(err error) {
	data := r.source
	lineAt := func(offset int) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }
	if strings.Contains(err.Error(), "UTF-8") {
		r.add(lineAt(max(0, bytes.IndexRune(data, unicode.ReplacementChar))), "this line is not UTF-8", "save the file as UTF-8")
		return
	}
	line, message := 0, err.Error()
	if match := yamlError.FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1]) // No number leaves 0, the whole file.
		message = match[2]
	}
	for _, slip := range slips {
		for _, found := range slip.pattern.FindAllIndex(data, maxProblems) {
			if at := lineAt(found[0]); at >= line-1 && at <= line+2 {
				r.add(at, slip.cause, slip.mend)
				return
			}
		}
	}
	r.add(line, "this is not valid YAML: "+message, "check the indentation, quotes and brackets on and just after this line")
}

var lineBreak = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)

// sourceAt is the file's text from where a node starts to the end of that line.
func (r *reader) sourceAt(node *yaml.Node) string {
	lines := lineBreak.Split(string(r.source), node.Line+1)
	if len(lines) < node.Line {
		return ""
	}
	line := []rune(lines[node.Line-1])
	return string(line[min(node.Column-1, len(line)):])
}

func follow(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

type entry struct {
	key   string
	line  int
	value *yaml.Node
}

// entries lists a mapping in the file's order, with what its << keys merge in last.
func (r *reader) entries(node *yaml.Node, what string) []entry {
	if node = follow(node); node.Kind != yaml.MappingNode {
		r.add(node.Line, what+" must be keys with values", "write `key: value`, with a space after the colon, indented under its parent")
		return nil
	}
	var own, merged []entry
	firstLine := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := follow(pair[0]), follow(pair[1])
		switch {
		case key.ShortTag() == "!!merge":
			for _, source := range items(value) {
				merged = append(merged, r.entries(source, "what << merges")...)
			}
		case firstLine[key.Value] != 0:
			r.add(key.Line, fmt.Sprintf("%s is already set on line %d", quote(key.Value), firstLine[key.Value]), "keep one of the two")
		default:
			firstLine[key.Value] = key.Line
			own = append(own, entry{key.Value, key.Line, value})
		}
	}
	for _, e := range merged {
		if firstLine[e.key] == 0 {
			firstLine[e.key] = e.line
			own = append(own, e)
		}
	}
	return own
}

type fields map[string]func(entry)

// mapping hands each entry to the field of its name.
func (r *reader) mapping(node *yaml.Node, what string, known fields) {
	for _, e := range r.entries(node, what) {
		if read, ok := known[e.key]; ok {
			read(e)
		} else if !r.full() {
			r.add(e.line, fmt.Sprintf("unknown key %s in %s", quote(e.key), what), suggest(e.key, slices.Sorted(maps.Keys(known))))
		}
	}
}

// section is a mapping under a key. Left empty, as when all its lines are comments, it says nothing.
func (r *reader) section(known fields) func(entry) {
	return func(e entry) {
		if !isNull(e.value) {
			r.mapping(e.value, e.key, known)
		}
	}
}

// items lists a sequence, or a lone value as a list of one.
func items(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	if isNull(node) {
		return nil
	}
	return []*yaml.Node{node}
}

// text returns a scalar as it was spelled.
func (r *reader) text(node *yaml.Node, key string, maxBytes int) (string, bool) {
	switch node = follow(node); {
	case node.Kind != yaml.ScalarNode:
		r.add(node.Line, key+" holds a list or keys where one value belongs", "write one value, in quotes if it has brackets or a colon")
	case isNull(node):
		r.add(node.Line, key+" has no value", "give it one, or remove it")
	case !strings.HasPrefix(node.ShortTag(), "!!") || node.ShortTag() == "!!binary":
		r.add(node.Line, fmt.Sprintf("YAML reads %s as a tag", quote(node.Tag)), "put the value in quotes")
	case len(node.Value) > maxBytes:
		r.add(node.Line, fmt.Sprintf("%s is longer than %d bytes", key, maxBytes), "shorten it")
	case strings.ContainsRune(node.Value, 0):
		r.add(node.Line, key+" holds a NUL character", "remove it")
	default:
		return node.Value, true
	}
	return "", false
}

// check returns a word's canonical spelling, or what is wrong with it.
type check func(text string) (string, *mistake)

// word returns a short, one-line scalar that passes the check.
func (r *reader) word(node *yaml.Node, key string, valid check) (string, bool) {
	text, ok := r.text(node, key, maxValueBytes)
	if !ok || r.full() {
		return "", false
	}
	if text = strings.TrimSpace(text); text == "" || strings.ContainsFunc(text, unicode.IsControl) {
		r.add(node.Line, fmt.Sprintf("%s has the value %s", key, quote(text)), "write one line of visible text")
		return "", false
	}
	text, wrong := valid(text)
	if wrong != nil {
		r.add(node.Line, wrong.cause, wrong.mend)
	}
	return text, wrong == nil
}

// words returns the distinct values of a list that may not be empty.
func (r *reader) words(e entry, valid check) []string {
	nodes := items(e.value)
	if len(nodes) == 0 {
		r.add(e.line, e.key+" has no values", "give it at least one, or remove it")
	}
	var values []string
	seen := map[string]bool{}
	for _, node := range nodes {
		if value, ok := r.word(node, e.key, valid); ok && !seen[value] {
			seen[value] = true
			values = append(values, value)
		}
	}
	return values
}

// into stores a word.
func (r *reader) into(target *string, valid check) func(entry) {
	return func(e entry) {
		if value, ok := r.word(e.value, e.key, valid); ok {
			*target = value
		}
	}
}

func anyText(text string) (string, *mistake) { return text, nil }

func oneOf(what string, choices ...string) check {
	return func(text string) (string, *mistake) {
		if lower := strings.ToLower(text); slices.Contains(choices, lower) {
			return lower, nil
		}
		return "", &mistake{fmt.Sprintf("unknown %s %s", what, quote(text)), suggest(text, choices)}
	}
}
