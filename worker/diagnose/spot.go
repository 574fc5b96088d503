package diagnose

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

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
	codeLine  = regexp.MustCompile(`^[\s\d>-]*(?:# |except |(?:el)?if (?:not )?["']|with pytest\.raises|msg = f?"|[$+] (?:grep|echo) )`)
	testName  = regexp.MustCompile(`(?:\b[tT]est_|\b[tT]est[A-Z]|Test\.)[\w\[-]*$`)
)

// isQuoted reports whether the phrase is in source code or in the name of a file or a test, and so did not happen.
func (s spot) isQuoted() bool {
	said, left := s.text[s.start:s.end], s.before(lead)
	if bytes.IndexByte(said, '_') > 0 && len(bytes.TrimFunc(said, func(c rune) bool { return c == '_' || unicode.IsLower(c) })) == 0 {
		return true
	}
	if i := bytes.LastIndex(left, []byte("raise ")); i >= 0 && openRaise.Match(left[i:]) {
		return true
	}
	line := left[bytes.LastIndexByte(left, '\n')+1:]
	word := s.text[s.start-len(line)+bytes.LastIndexByte(line, ' ')+1 : s.start+1]
	return len(line) < lead && codeLine.Match(line) || bytes.Contains(word, []byte("est")) && testName.Match(word)
}

var (
	mildLevels  = []string{"warn", "Warn", "WARN", "INFO", "DEBUG", "[W", "[I", ": W ", ": I ", "note:", "Note:", "-- "}
	graveLevels = []string{"Error: ", "Exception: ", "ERROR ", "ERROR: "}
)

// isInWarning goes by the last level named before the phrase on its line. A warning may quote an exception.
func (s spot) isInWarning() bool {
	left := s.before(lead)
	left = left[bytes.LastIndexByte(left, '\n')+1:]
	last := func(levels []string) int {
		place := -1
		for _, level := range levels {
			place = max(place, bytes.LastIndex(left, []byte(level)))
		}
		return place
	}
	isGlog := len(left) > 1 && (left[0] == 'W' || left[0] == 'I') && isDigit(left[1])
	return isGlog || last(mildLevels) > last(graveLevels)
}

func (s spot) isBeforeNumber() bool {
	rest := bytes.TrimLeft(s.after(8), " :='\"\n")
	return len(rest) > 0 && isDigit(rest[0])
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

// library finds the name of the library that the phrase is about, or is "".
func (s spot) library(side side) string {
	stretch, find := s.after(lead), firstLibrary
	if side == before {
		stretch, find = s.before(lead/2), lastLibrary
	}
	if !bytes.Contains(stretch, []byte("so")) && !bytes.Contains(stretch, []byte("ll")) && !bytes.Contains(stretch, []byte("LL")) {
		return ""
	}
	name := find(string(stretch))
	if bytes.IndexByte(stretch, '\n') < 0 {
		return name
	}
	// A name that a wrap has cut is one of NVIDIA's again when joined. So may be a whole name with the next line's date.
	joined := find(strings.ReplaceAll(string(stretch), "\n", ""))
	if _, known := cuda.ParseLibrary(joined); known {
		if _, wasKnown := cuda.ParseLibrary(name); !wasKnown || side == after && len(joined) < len(name)+4 {
			return joined
		}
	}
	return name
}

func endsWord(c rune) bool { return c > '~' || symbols[c] == 0 && !strings.ContainsRune(`._-+/\`, c) }

// fillers may stand between a phrase and the library that it is about.
var fillers = []string{
	"a", "any", "cuda", "cudnn", "dependent", "dll", "dso", "dynamic", "file", "from", "lib", "library", "module",
	"native", "nccl", "object", "of", "required", "shared", "the",
}

func firstLibrary(text string) string {
	// A Windows path may hold spaces.
	const mostPathWords = 5
	pathWords := 0
	for word := range strings.FieldsFuncSeq(text, endsWord) {
		switch name := libraryName(word); {
		case name != "":
			return name
		case strings.Contains(word, `\`):
			pathWords = mostPathWords
		case pathWords > 0:
			pathWords--
		case len(word) > 1 && !slices.Contains(fillers, strings.ToLower(word)):
			return ""
		}
	}
	return ""
}

func lastLibrary(text string) string {
	for text != "" {
		text = strings.TrimRightFunc(text, endsWord)
		rest := strings.TrimRightFunc(text, func(c rune) bool { return !endsWord(c) })
		if word := text[len(rest):]; !slices.Contains(fillers, strings.ToLower(word)) {
			return libraryName(word)
		}
		text = rest
	}
	return ""
}

func libraryName(path string) string {
	if name := strings.TrimRight(baseName(path), "."); strings.HasSuffix(name, ".so") || strings.Contains(name, ".so.") || isDLL(name) {
		return name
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
