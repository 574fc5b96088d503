package dashboard

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/results"
	"github.com/gpumatrix/gpumatrix/results/publish"
	"github.com/gpumatrix/gpumatrix/results/table"
)

// guard finds out who is asking. A wrong token is refused even for a public page, so that a browser asks anew.
func (d *dashboard) guard(serve func(http.ResponseWriter, *visit)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Content-Security-Policy", "frame-ancestors 'none'") // A page's own policy cannot say this.
		token := tokenOf(request)
		v := &visit{dashboard: d, request: request, stranger: !onLoopback(request) && !d.Token.Is(token)}
		if v.stranger && (token != "" || !slices.ContainsFunc(d.Projects, func(p Project) bool { return p.Public })) {
			askForToken(w)
			return
		}
		serve(w, v)
	})
}

func tokenOf(request *http.Request) string {
	if scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	_, password, _ := request.BasicAuth()
	return password
}

// onLoopback is false for another site's name that resolves to loopback, and for what a proxy on this machine passes on.
func onLoopback(request *http.Request) bool {
	for name := range request.Header {
		if name == "Forwarded" || name == "Via" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			return false
		}
	}
	peer, _, _ := net.SplitHostPort(request.RemoteAddr)
	host := (&url.URL{Host: request.Host}).Hostname()
	// No browser speaks HTTP/1.0, but a proxy that adds no header may.
	return request.ProtoAtLeast(1, 1) && net.ParseIP(peer).IsLoopback() && (strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback())
}

func askForToken(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", `Basic realm="gpumatrix"`)
	http.Error(w, "Give the dashboard's token as the password, with any user name, or as a Bearer token.", http.StatusUnauthorized)
}

// login makes a browser ask for the token, which a public page would not.
func login(w http.ResponseWriter, v *visit) {
	if v.stranger {
		askForToken(w)
		return
	}
	w.Header().Set("Location", v.url(""))
	w.WriteHeader(http.StatusSeeOther)
}

// sees reports whether there is such a project for this reader.
func (v *visit) sees(project string) bool {
	return slices.ContainsFunc(v.Projects, func(p Project) bool { return p.Name == project && (p.Public || !v.stranger) })
}

func (v *visit) seesRun(run results.Run) bool { return !v.stranger || v.sees(projectOf(run)) }

// projectOf is "" for a folder that was sent, whose name and baseline are whatever its sender chose.
func projectOf(run results.Run) string {
	if run.Origin == results.OriginPullRequest || run.Origin == results.OriginMergeGroup {
		return run.Baseline
	}
	return run.Table
}

// shown is as much of a table as the reader may see.
func (v *visit) shown(t table.Table) table.Table {
	if v.stranger {
		return publish.Public(t)
	}
	return t
}
