// Package web writes gpumatrix's HTML pages. Each is one file that asks for nothing else, and
// whose Content-Security-Policy admits its own stylesheet and script alone.
//
// It trusts no text of a table: templates escape it, and scripts put it into text nodes. It hides
// nothing either, so a table for strangers goes through publish.Public first. All is safe for concurrent use.
package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
)

//go:embed *.html *.css *.js
var assets embed.FS

// Link is an entry of a page's navigation.
type Link struct {
	Text, URL string
	// Current marks the page itself.
	Current bool
}

// page is layout.html around a template "main".
type page struct {
	template *template.Template
	Style    template.CSS
	Script   template.JS
	Policy   string
}

// newPage takes the file that defines "main", and the page's own stylesheets and scripts, which are joined in order.
func newPage(main string, own ...string) page {
	var style, script strings.Builder
	for _, name := range append([]string{"layout.css"}, own...) {
		text, err := assets.ReadFile(name)
		if err != nil {
			panic(err)
		}
		if strings.HasSuffix(name, ".css") {
			style.Write(text)
		} else {
			script.Write(text)
		}
	}
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	functions := template.FuncMap{"mark": markOf, "legend": legend}
	return page{
		template: template.Must(template.New("layout.html").Funcs(functions).ParseFS(assets, "layout.html", main)),
		Style:    template.CSS(style.String()),
		Script:   template.JS(script.String()),
		// The image is the icon, without which a browser would ask for one.
		Policy: fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; img-src data:; base-uri 'none'; form-action 'none'; "+
			"require-trusted-types-for 'script'", hash(style.String()), hash(script.String())),
	}
}

// write gives content to "main".
func (p page) write(w io.Writer, title string, nav []Link, content any) error {
	return p.template.Execute(w, struct {
		page
		Title   string
		Nav     []Link
		Content any
	}{p, title, nav, content})
}
