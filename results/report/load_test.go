package report

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gpumatrix/gpumatrix/internal/badinput"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/test/testbed"
)

func TestAnyonesTableIsLoadedWithinLimits(t *testing.T) {
	good := Render(sample().WriteJSON)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/good":
			_, _ = w.Write(good)
		case "/page":
			_, _ = w.Write(Files(sample(), nil)[PageFile])
		case "/endless":
			for chunk, err := make([]byte, 1<<20), error(nil); err == nil; {
				_, err = w.Write(chunk)
			}
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/down":
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	secret := func(path string) string {
		return strings.Replace(server.URL, "//", "//ann:hunter@", 1) + path + "?token=hunter"
	}
	dir := t.TempDir()
	testbed.Write(t, dir+"/good", string(good))
	testbed.Write(t, dir+"/site/"+JSONFile, string(good))
	for from, want := range map[string]string{secret("/good"): server.URL + "/good", dir + "/good": dir + "/good", dir + "/site": dir + "/site/" + JSONFile} {
		if got, source, err := Load(t.Context(), from); err != nil || source != want || !bytes.Equal(Render(got.WriteJSON), good) {
			t.Errorf("%s gave %v from %s, %v", from, got, source, err)
		}
	}

	many := strings.Repeat(`{"id":"a","verdict":"pass"},`, matrix.MaxCells+1)
	for name, cells := range map[string]string{"many": "[" + many + "{}]", "empty": "[{}]", "object": "{}"} {
		testbed.Write(t, dir+"/"+name, `{"schema": 1, "gate": "passed", "cells": `+cells+"}")
	}
	for from, want := range map[string]string{
		secret("/page"): "is not a table", secret("/endless"): "over 100 MiB", secret("/loop"): "redirects too often", secret("/absent"): "404",
		secret("/down"): "503", "ftp://ann:hunter@127.0.0.1/t": "no HTTP or HTTPS URL", dir: "compatibility.json: no such file", dir + "/absent": "no such file",
		dir + "/many": "over 100000 cells", dir + "/empty": "lacks an ID", dir + "/object": "not a list",
	} {
		_, _, err := Load(t.Context(), from)
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "hunter") || badinput.Is(err) == (want == "503") {
			t.Errorf("%s gave %v, want %s", from, err, want)
		}
	}
}
