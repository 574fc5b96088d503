package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// The results that judge no figure.
const (
	skipped = "skipped"
	failed  = "FAILED"
)

type line struct{ work, ours, peer, ratio, target, result string }

// report is the table, and the notes below it.
type report struct {
	lines []line
	notes []string
}

func (r *report) add(l line) { r.lines = append(r.lines, l) }

func (r *report) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// faster adds a line on which we should beat a peer by a factor. With 0 there is no target.
func (r *report) faster(work string, ours timings, peer string, theirs timings, factor float64) {
	ratio := float64(theirs.median()) / float64(ours.median())
	l := line{work: work, ours: ours.String(), peer: peer + ": " + theirs.String(), ratio: times(ratio)}
	if factor > 0 {
		l.target, l.result = fmt.Sprintf("≥ %g×", factor), met(ratio >= factor)
	}
	r.add(l)
}

func (r *report) print() {
	fmt.Println("| Work | Ours | Peer | Ratio | Target | Result |\n|---|---|---|---|---|---|")
	for _, l := range r.lines {
		fmt.Println("|", strings.Join([]string{l.work, l.ours, l.peer, l.ratio, l.target, l.result}, " | "), "|")
	}
	fmt.Println("\n- " + strings.Join(r.notes, "\n- "))
}

func met(yes bool) string {
	if yes {
		return "met"
	}
	return "MISSED"
}

func times(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) }

func number(n int) string { return humanize.Comma(int64(n)) }

func inBytes[N int64 | uint64](n N) string { return humanize.SIWithDigits(float64(n), 1, "B") }

func brief(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%.1f ms", 1000*d.Seconds())
	case d < 10*time.Minute:
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.1f min", d.Minutes())
}

// timings is how long the same work took each time.
type timings []time.Duration

// take times some work.
func (t *timings) take(work func() error) error {
	start := time.Now()
	err := work()
	*t = append(*t, time.Since(start))
	return err
}

func (t timings) quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(t))[int(q*float64(len(t)))]
}

func (t timings) median() time.Duration { return t.quantile(0.5) }

func (t timings) String() string { return brief(t.median()) }
