package table

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"

	"github.com/gpumatrix/gpumatrix/matrix"
)

const foldedHeading = "Unavailable: no such build today, which does not mean incompatible"

var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Printable removes what a terminal would act on.
func Printable(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, colourCode.ReplaceAllString(text, ""))
}

func colourOf(verdict matrix.Verdict) string {
	switch verdict {
	case matrix.Pass:
		return "32"
	case matrix.Fail:
		return "1;31"
	case matrix.Unverified:
		return "33"
	case matrix.Error:
		return "1;35"
	}
	return "2"
}

// WriteText writes the table for a terminal.
func (t Table) WriteText(w io.Writer, colour bool) error {
	l := t.layout()
	out := bufio.NewWriter(w)
	line := func(text string) { _, _ = fmt.Fprintln(out, Printable(text)) } // Flush reports the fault.
	line(t.Name + ", " + t.summary())
	if len(l.rows) > 0 {
		line("")
		writeGrid(out, l.header, l.rows, colour)
	}
	if len(l.notes) > 0 {
		line("")
	}
	for i, note := range l.notes {
		line(fmt.Sprintf("[%d] %s", i+1, note))
	}
	if len(l.folded) > 0 {
		line("")
		line(foldedHeading)
	}
	for _, folded := range l.folded {
		line("  " + folded)
	}
	if len(l.changes) > 0 {
		line("")
		line(changesHeading)
	}
	for _, change := range l.changes {
		line("  " + change)
	}
	line("")
	for _, remark := range l.remarks {
		line(remark)
	}
	line(t.GateLine())
	return out.Flush()
}

func writeGrid(out *bufio.Writer, header []string, rows [][]box, colour bool) {
	headings := make([]box, len(header))
	for i, text := range header {
		headings[i].text = text
	}
	rows = append([][]box{headings}, rows...)
	widths := make([]int, len(header))
	for _, boxes := range rows {
		for i := range boxes {
			boxes[i].text = Printable(boxes[i].text)
			widths[i] = max(widths[i], runewidth.StringWidth(boxes[i].text))
		}
	}
	for _, boxes := range rows {
		var line strings.Builder
		for i, b := range boxes {
			text := b.text
			if colour && b.verdict != "" {
				text = "\x1b[" + colourOf(b.verdict) + "m" + text + "\x1b[0m"
			}
			line.WriteString(text + strings.Repeat(" ", widths[i]-runewidth.StringWidth(b.text)+2))
		}
		_, _ = fmt.Fprintln(out, strings.TrimRight(line.String(), " "))
	}
}
