package testbed

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/gpumatrix/gpumatrix/matrix"
)

// Package is a conda package to build.
type Package struct {
	Name, Version, Build string
	BuildNumber          int
	Depends              []string
	// Files maps a path to its content, and Links to its target.
	Files, Links map[string]string
}

// Channel is a conda channel in a folder, served on loopback.
type Channel struct {
	Dir, URL string

	t       testing.TB
	records map[string]any

	mu        sync.Mutex // guards the rest
	intercept func(http.ResponseWriter, *http.Request) bool
	downloads map[string]int
}

// NewChannel builds a channel named test.
func NewChannel(t testing.TB, packages ...Package) *Channel {
	t.Helper()
	Need(t, "micromamba")
	root := t.TempDir()
	c := &Channel{Dir: filepath.Join(root, "test"), t: t, records: map[string]any{}, downloads: map[string]int{}}
	Write(t, filepath.Join(c.Dir, "noarch", "repodata.json"), `{"info": {"subdir": "noarch"}, "packages": {}}`)
	c.Add(packages...)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		intercept := c.intercept
		if strings.HasSuffix(r.URL.Path, ".conda") && r.Method == http.MethodGet {
			c.downloads[path.Base(r.URL.Path)]++
		}
		c.mu.Unlock()
		if intercept == nil || !intercept(w, r) {
			// Times of a second's grain would hide a change that a test has just made.
			r.Header.Del("If-Modified-Since")
			http.FileServer(http.Dir(root)).ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	c.URL = server.URL + "/test"
	return c
}

// Intercept shows each request to a function first, which returns whether it has answered.
func (c *Channel) Intercept(intercept func(http.ResponseWriter, *http.Request) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.intercept = intercept
}

// Refuse answers with a status each request whose path holds a text.
func (c *Channel) Refuse(text string, status int) {
	c.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		refused := strings.Contains(r.URL.Path, text)
		if refused {
			w.WriteHeader(status)
		}
		return refused
	})
}

// Downloads counts the requests for each archive.
func (c *Channel) Downloads() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.downloads)
}

// Add builds packages into the channel.
func (c *Channel) Add(packages ...Package) {
	c.t.Helper()
	subdir := matrix.OwnPlatform()
	for _, p := range packages {
		build := cmp.Or(p.Build, "0")
		stem := fmt.Sprintf("%s-%s-%s", p.Name, p.Version, build)
		record := map[string]any{
			"name": p.Name, "version": p.Version, "build": build, "build_number": p.BuildNumber,
			"depends": append([]string{}, p.Depends...), "subdir": subdir,
		}
		archive := c.pack(stem, record, p)
		record["size"], record["sha256"] = len(archive), fmt.Sprintf("%x", sha256.Sum256(archive))
		c.records[stem+".conda"] = record
		Write(c.t, filepath.Join(c.Dir, subdir, stem+".conda"), string(archive))
	}
	index := map[string]any{"info": map[string]string{"subdir": subdir}, "packages.conda": c.records}
	Write(c.t, filepath.Join(c.Dir, subdir, "repodata.json"), c.encode(index))
}

func (c *Channel) encode(value any) string {
	data, err := json.Marshal(value)
	Must(c.t, err)
	return string(data)
}

func (c *Channel) pack(stem string, record map[string]any, p Package) []byte {
	paths := []map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(p.Files)) {
		paths = append(paths, map[string]any{"_path": name, "path_type": "hardlink", "size_in_bytes": len(p.Files[name])})
	}
	for _, name := range slices.Sorted(maps.Keys(p.Links)) {
		paths = append(paths, map[string]any{"_path": name, "path_type": "softlink", "size_in_bytes": 0})
	}
	info := map[string]string{
		"info/index.json": c.encode(record),
		"info/paths.json": c.encode(map[string]any{"paths_version": 1, "paths": paths}),
	}

	var archive bytes.Buffer
	outer := zip.NewWriter(&archive)
	add := func(name string, content []byte) {
		w, err := outer.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		Must(c.t, err)
		_, err = w.Write(content)
		Must(c.t, err)
	}
	add("metadata.json", []byte(`{"conda_pkg_format_version": 2}`))
	add("info-"+stem+".tar.zst", c.tarball(info, nil))
	add("pkg-"+stem+".tar.zst", c.tarball(p.Files, p.Links))
	Must(c.t, outer.Close())
	return archive.Bytes()
}

func (c *Channel) tarball(files, links map[string]string) []byte {
	var plain bytes.Buffer
	w := tar.NewWriter(&plain)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		Must(c.t, w.WriteHeader(&tar.Header{Name: name, Mode: int64(modeOf(files[name])), Size: int64(len(files[name]))}))
		_, err := w.Write([]byte(files[name]))
		Must(c.t, err)
	}
	for _, name := range slices.Sorted(maps.Keys(links)) {
		Must(c.t, w.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: links[name]}))
	}
	Must(c.t, w.Close())
	return zstd.EncodeTo(nil, plain.Bytes())
}

// Host is the server's address.
func (c *Channel) Host() string { return strings.Split(c.URL, "/")[2] }

// Require refuses each request that has the secret neither as a conda token nor as a password.
func (c *Channel) Require(secret string) {
	c.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		var hasToken bool
		if r.URL.Path, hasToken = strings.CutPrefix(r.URL.Path, "/t/"+secret); hasToken || password == secret {
			return false
		}
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
}
