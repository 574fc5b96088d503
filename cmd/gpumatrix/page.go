package main

import (
	"fmt"
	"strings"

	"github.com/gpumatrix/gpumatrix/results/table"
)

// page is text for a terminal, in which text from files and logs stays text.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(strings.TrimRight(table.Printable(fmt.Sprintf(format, args...)), " ") + "\n")
}

// field writes an indented line, unless it has no value.
func (p *page) field(name, value string) {
	if value != "" {
		p.line("  %-10s %s", name, value)
	}
}
