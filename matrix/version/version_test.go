package version

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		want, have string
		matches    bool
	}{
		{"12", "12.9", true},
		{"2.1", "2.1.2", true},
		{"2.1", "2.10.0", false},
		{"2.10", "2.1", false},
		{"2.3.1", "2.3.1.post300", true},
		{"2.11", "2.11.0+cu130", true},
		{"14.0", "14", true},
		{"570", "570.124.06", true},
		{"0", "", false},
	} {
		if got := Matches(c.want, c.have); got != c.matches {
			t.Errorf("Matches(%q, %q) = %v", c.want, c.have, got)
		}
	}
}

func TestCompareOrdersVersionsAsTheirNumbers(t *testing.T) {
	numbers := rapid.SliceOfN(rapid.IntRange(0, 120), 1, 4)
	spell := func(parts []int) string {
		texts := make([]string, len(parts))
		for i, part := range parts {
			texts[i] = strconv.Itoa(part)
		}
		return strings.Join(texts, ".")
	}
	for seed := range 500 {
		a, b := numbers.Example(seed), numbers.Example(seed+1)
		if got := Compare(spell(a), spell(b)); got != slices.Compare(a, b) {
			t.Errorf("Compare(%s, %s) = %d", spell(a), spell(b), got)
		}
	}
}
