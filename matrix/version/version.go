// Package version compares versions as text made of numbers: 2.10 is not 2.1,
// and 9.10 comes after 9.9. Its functions are pure.
package version

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	dotted  = regexp.MustCompile(`^\d+(\.\d+)*$`)
	release = regexp.MustCompile(`^\d+(\.\d+)*`)
)

// Valid reports whether text is numbers joined by dots.
func Valid(text string) bool { return dotted.MatchString(text) }

// Release drops what builders append: 2.3.1.post300 and 2.3.1+cu121 give 2.3.1.
func Release(text string) string { return release.FindString(text) }

// Compare orders any two texts, reading each run of digits as a number.
func Compare(a, b string) int {
	// Cells' IDs share long starts.
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	for same > 0 && '0' <= a[same-1] && a[same-1] <= '9' {
		same--
	}
	a, b = a[same:], b[same:]
	for a != "" && b != "" {
		numberA, numberB := leadingDigits(a), leadingDigits(b)
		if numberA == "" || numberB == "" {
			if a[0] != b[0] {
				return cmp.Compare(a[0], b[0])
			}
			a, b = a[1:], b[1:]
			continue
		}
		a, b = a[len(numberA):], b[len(numberB):]
		numberA, numberB = strings.TrimLeft(numberA, "0"), strings.TrimLeft(numberB, "0")
		if order := cmp.Or(cmp.Compare(len(numberA), len(numberB)), strings.Compare(numberA, numberB)); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a), len(b))
}

func leadingDigits(text string) string {
	end := 0
	for end < len(text) && '0' <= text[end] && text[end] <= '9' {
		end++
	}
	return text[:end]
}

// CompareTo orders have against bound at bound's own precision, so that 12.9
// equals the bound 12. Parts that have lacks count as zero.
func CompareTo(have, bound string) int {
	for part := range strings.SplitSeq(bound, ".") {
		var own string
		own, have, _ = strings.Cut(have, ".")
		if order := Compare(cmp.Or(own, "0"), part); order != 0 {
			return order
		}
	}
	return 0
}

// Matches reports whether have is one of the versions that want names: 12 names
// every 12.x, and 2.1 names 2.1.2 but not 2.10.
func Matches(want, have string) bool {
	have = Release(have)
	return have != "" && CompareTo(have, want) == 0
}

// Truncate keeps the first parts of a version.
func Truncate(text string, parts int) string {
	all := strings.Split(text, ".")
	return strings.Join(all[:min(parts, len(all))], ".")
}
