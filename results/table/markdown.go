package table

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/gpumatrix/gpumatrix/matrix"
)

var (
	// An underscore within a word, as in sm_86, means nothing to Markdown.
	markup = regexp.MustCompile("[\\\\`*\\[\\]<>|&~$#]|\\b_+|_+\\b")
	// GitHub makes mentions and links of these even when they are escaped.
	linking = strings.NewReplacer("@", "@&#8203;", "://", ":&#8203;//", "www.", "www&#8203;.")
)

// Escape makes one line of Markdown that shows a text as it is.
func Escape(text string) string {
	return linking.Replace(markup.ReplaceAllStringFunc(Printable(text), func(marks string) string {
		return `\` + strings.Join(strings.Split(marks, ""), `\`)
	}))
}

func symbolOf(verdict matrix.Verdict) string {
	switch verdict {
	case matrix.Pass:
		return "✅ "
	case matrix.Fail:
		return "❌ "
	case matrix.Unverified:
		return "❔ "
	case matrix.Error:
		return "⚠️ "
	}
	return ""
}

// WriteMarkdown writes the table as a page for GitHub.
func (t Table) WriteMarkdown(w io.Writer) error {
	l := t.layout()
	out := bufio.NewWriter(w)
	write := func(format string, args ...any) { _, _ = fmt.Fprintf(out, format, args...) } // Flush reports the fault.
	write("# Compatibility of %s\n\n%s.\n", Escape(t.Name), t.summary())
	if len(l.rows) > 0 {
		write("\n|")
		for _, heading := range l.header {
			write(" %s |", Escape(heading))
		}
		write("\n|%s\n", strings.Repeat("---|", len(l.header)))
	}
	for _, boxes := range l.rows {
		write("|")
		for _, b := range boxes {
			write(" %s%s |", symbolOf(b.verdict), Escape(b.text))
		}
		write("\n")
	}
	if len(l.notes) > 0 {
		write("\n")
	}
	for i, note := range l.notes {
		write("- \\[%d\\] %s\n", i+1, Escape(note))
	}
	if len(l.folded) > 0 {
		write("\n## %s\n\n", foldedHeading)
	}
	for _, folded := range l.folded {
		write("- %s\n", Escape(folded))
	}
	if len(l.changes) > 0 {
		write("\n## %s\n\n", changesHeading)
	}
	for _, change := range l.changes {
		write("- %s\n", Escape(change))
	}
	write("\n%s\n\n", Escape(strings.Join(l.remarks, " ")))
	write("A *pass* ran on that hardware with those versions. An *unverified* cell has nothing against it, but no proof. " +
		"An *error* is the test system's fault, and says nothing of the cell.\n")
	return out.Flush()
}
