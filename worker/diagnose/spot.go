package diagnose

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/gpumatrix/gpumatrix/matrix/cuda"
	"github.com/gpumatrix/gpumatrix/matrix/version"
)

// spot is where a phrase stands in the text.
type spot struct {
	text       []byte
	start, end int
}

// How far a message is taken to run before and after a phrase.
const (
	lead  = 200
	trail = 300
)

func (s spot) before(n int) []byte { return s.text[max(s.start-n, 0):s.start] }
func (s spot) after(n int) []byte  { return s.text[s.end:min(s.end+n, len(s.text))] }

// near is the text around the phrase, whatever its line breaks.
func (s spot) near() []byte {
	return s.text[s.start-len(s.before(lead)) : s.end+len(s.after(trail))]
}

// line is the part of near on the phrase's own lines, in whole words.
func (s spot) line() []byte {
	left, right := s.before(lead), s.after(trail)
	if i := bytes.LastIndexByte(left, '\n'); i >= 0 {
		left = left[i+1:]
	} else if len(left) == lead {
		left = left[bytes.IndexByte(left, ' ')+1:]
	}
	if i := bytes.IndexByte(right, '\n'); i >= 0 {
		right = right[:i]
	} else if i = bytes.LastIndexByte(right, ' '); i >= 0 {
		right = right[:i]
	}
	return s.text[s.start-len(left) : s.end+len(right)]
}

// A line break may stand for a space or, where a terminal wrapped the line, for nothing.
var joints = []string{" ", ""}

func tidy(text []byte, joint string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(strings.ToValidUTF8(string(text), "?"), "\n", joint)), " ")
}

var (
	openRaise = regexp.MustCompile(`^raise [\w.]+\((?:[\s\d>-]*f?(?:"[^"]+"|'[^']+'))*[\s\d>-]*f?(?:"[^"\n]*|'[^'\n]*)$`)
	codeLine  = regexp.MustCompile(`^[\s\d>-]*(?:# |except |(?:el)?if (?:not )?["']|with pytest\.raises|(?:\$|\+) (?:grep|echo) )`)
	testName  = regexp.MustCompile(`(?:\b[tT]est_|\bTest[A-Z]|\btest[A-Z]|Test\.)[\w\[-]*$`)
)

// isQuoted reports whether the phrase is in source code or a test's name, and so did not happen.
func (s spot) isQuoted() bool {
	left := s.before(lead)
	if i := bytes.LastIndex(left, []byte("raise ")); i >= 0 && openRaise.Match(left[i:]) {
		return true
	}
	line := left[bytes.LastIndexByte(left, '\n')+1:]
	word := s.text[s.start-len(line)+bytes.LastIndexByte(line, ' ')+1 : s.start+1]
	return len(line) < lead && codeLine.Match(line) || bytes.Contains(word, []byte("est")) && testName.Match(word)
}

// read notes the facts in a pattern's groups. Anchored, the pattern must start with the phrase.
func (s spot) read(pattern *regexp.Regexp, facts *Facts, anchored bool) bool {
	if pattern == nil {
		return false
	}
	stretches := [][]byte{s.text[s.start : s.end+len(s.after(trail))], s.near()}
	if anchored {
		stretches = [][]byte{s.text[s.start : s.end+len(s.after(lead/2))]}
	}
	for _, stretch := range stretches {
		for _, joint := range joints {
			text := tidy(stretch, joint)
			if groups := pattern.FindStringSubmatch(text); groups != nil && (!anchored || strings.HasPrefix(text, groups[0])) {
				for i, name := range pattern.SubexpNames() {
					if groups[i] != "" {
						facts.note(name, groups[i])
					}
				}
				return true
			}
		}
	}
	return false
}

func (f *Facts) all() []*string {
	return []*string{&f.Library, &f.NeedsCUDA, &f.NeedsCuDNN, &f.Arch, &f.DriverCUDA}
}

// note takes the text of a pattern's group as the fact that the group is named after.
func (f *Facts) note(group, text string) {
	switch group {
	case "library":
		f.Library = text
	case "cuda":
		f.NeedsCUDA = cudaVersion(text)
	case "driver":
		f.DriverCUDA = cudaVersion(text)
	case "cudnn":
		f.NeedsCuDNN = cudnnVersion(text)
	case "arch":
		f.Arch, _ = cuda.ParseArch(dots.Replace(text))
	}
}

var dots = strings.NewReplacer(", ", ".", ",", ".", "_", ".", " minor: ", ".")

// cudaVersion reads 12.4, 12_4, the 124 of cu124, and the 12040 of the API.
func cudaVersion(text string) string {
	switch n, err := strconv.Atoi(text); {
	case err != nil:
		return version.Truncate(dots.Replace(text), 2)
	case n >= 1000:
		return fmt.Sprintf("%d.%d", n/1000, n%1000/10)
	case n >= 50:
		return fmt.Sprintf("%d.%d", n/10, n%10)
	case n == 0:
		return ""
	}
	return text
}

// cudnnVersion reads 8.5.0, (8, 5, 0), and the 8500 or 90100 of the API.
func cudnnVersion(text string) string {
	switch n, err := strconv.Atoi(text); {
	case err != nil:
		return dots.Replace(text)
	case n >= 90000:
		return fmt.Sprintf("%d.%d.%d", n/10000, n%10000/100, n%100)
	case n >= 1000:
		return fmt.Sprintf("%d.%d.%d", n/1000, n%1000/100, n%100)
	}
	return text
}

// library finds the name of a library within a few words of the phrase, or is "".
func (s spot) library(side side) string {
	stretch := s.after(lead)
	if side == before {
		stretch = s.before(lead)
	}
	name := nearestLibrary(string(stretch), side)
	if bytes.IndexByte(stretch, '\n') < 0 {
		return name
	}
	// A name that a wrap has cut is longer when joined, and still one of NVIDIA's.
	joined := nearestLibrary(strings.ReplaceAll(string(stretch), "\n", ""), side)
	if _, known := cuda.ParseLibrary(joined); known && (side == before || strings.Count(joined, ".") <= 3 && len(joined) <= len(name)+4) {
		return joined
	}
	return cmp.Or(name, joined)
}

func nearestLibrary(text string, side side) string {
	const mostWords = 4
	separates := func(c rune) bool { return c > '~' || symbols[c] == 0 && !strings.ContainsRune(`._-+/\`, c) }
	words := strings.FieldsFunc(text, separates)
	for i := range min(len(words), mostWords) {
		if side == before {
			i = len(words) - 1 - i
		}
		name := strings.TrimRight(baseName(words[i]), ".")
		if strings.HasSuffix(name, ".so") || strings.Contains(name, ".so.") || isDLL(name) {
			return name
		}
	}
	return ""
}

func baseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }

func isDLL(name string) bool { return strings.EqualFold(name[max(len(name)-4, 0):], ".dll") }

func searchPath(library string) string {
	if isDLL(library) {
		return "PATH"
	}
	return "LD_LIBRARY_PATH"
}
