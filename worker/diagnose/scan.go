package diagnose

import (
	"bytes"
	"math/bits"
	"slices"
)

// reach is how far to either side of a phrase a rule can look.
const reach = 1024

// finding is what one rule has found. A rule keeps its first finding alone, so memory is flat.
type finding struct {
	// first and last are places in the log, counted from 1. They are 0 if nothing was found.
	first, last int64
	facts       Facts
	evidence    string
}

type scanner struct {
	cleaner
	phrases *automaton
	state   uint32
	// dropped is how much text came before what is still held.
	dropped  int64
	findings []finding
	// lastSign is where each sign was last seen.
	lastSign [signCount]int64
	// background holds facts from anywhere in the log, and disputed those on which it disagrees.
	background, disputed Facts
	backgroundReads      int
	folded               []byte
}

func newScanner() *scanner {
	return &scanner{phrases: allPhrases(), findings: make([]finding, len(rules))}
}

// scan searches the text that has enough after it to be judged, and drops what is out of reach.
func (s *scanner) scan(atEnd bool) {
	limit := len(s.text)
	if !atEnd {
		limit -= reach
	}
	for s.settled < limit {
		state, n, found := s.phrases.advance(s.state, s.text[s.settled:limit])
		s.state, s.settled = state, s.settled+n
		for _, p := range found {
			if start, ok := p.locate(s.text, s.settled); ok {
				s.consider(p.rule, spot{s.text, start, s.settled})
			}
		}
	}
	if drop := s.settled - 2*reach; drop > 0 {
		s.text = s.text[:copy(s.text, s.text[drop:])]
		s.settled, s.lineStart, s.dropped = s.settled-drop, max(s.lineStart-drop, -1), s.dropped+int64(drop)
	}
}

// mostBackgroundReads keeps a log that lists its GPUs without end from being slow.
const mostBackgroundReads = 2000

// consider applies a rule at one of its phrases, the cheap tests first.
func (s *scanner) consider(index int, at spot) {
	r, f := &rules[index], &s.findings[index]
	background := r.cause == "" && r.shows == 0
	if background && s.backgroundReads >= mostBackgroundReads {
		return
	}
	// Only where a rule can be cleared, or clears or revives another, does a repeat matter.
	if f.first != 0 && r.clearedBy == 0 && r.shows&^failed == 0 {
		return
	}
	var facts Facts
	if r.library != nil {
		if facts.Library = at.library(r.side); facts.Library == "" || !r.library(facts.Library) {
			return
		}
	}
	if r.beforeNumber && !at.isBeforeNumber() || !s.meets(at, s.phrases.conditions[index]) || r.notInWarning && at.isInWarning() ||
		r.cause != "" && at.isQuoted() || r.match != nil && !at.read(r.match, &facts, true) {
		return
	}
	if background {
		s.backgroundReads++
		at.read(r.facts, &facts, false)
		s.remember(facts)
		return
	}
	f.last = s.dropped + int64(at.start) + 1
	for signs := r.shows; signs != 0; signs &= signs - 1 {
		s.lastSign[bits.TrailingZeros8(uint8(signs))] = f.last
	}
	if f.first == 0 {
		at.read(r.facts, &facts, false)
		f.first, f.facts, f.evidence = f.last, facts, tidy(at.line(), " ")
	}
}

func (s *scanner) meets(at spot, conditions []condition) bool {
	for i, c := range conditions {
		switch {
		case i > 0 && c.onLine == conditions[i-1].onLine:
		case c.onLine:
			s.folded = fold(s.folded[:0], at.line())
		default:
			s.folded = fold(s.folded[:0], at.near())
		}
		if slices.ContainsFunc(c.phrases, func(p []byte) bool { return bytes.Contains(s.folded, p) }) != c.wanted {
			return false
		}
	}
	return true
}

func (s *scanner) remember(facts Facts) {
	known, disputed := s.background.all(), s.disputed.all()
	for i, fact := range facts.all() {
		switch {
		case *fact == "" || *fact == *known[i]:
		case *known[i] == "":
			*known[i] = *fact
		default:
			*disputed[i] = *fact
		}
	}
}
