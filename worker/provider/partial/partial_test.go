package partial

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/test/testbed"
	"github.com/gpumatrix/gpumatrix/worker/provider"
)

func randomPackage() ([]byte, matrix.Package) {
	content := make([]byte, 5*minRange+17)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return content, matrix.Package{Size: int64(len(content)), SHA256: fmt.Sprintf("%x", sha256.Sum256(content))}
}

func serve(content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
}

func open(t *testing.T, pkg matrix.Package, handler http.HandlerFunc) (*io.SectionReader, error) {
	server, files := httptest.NewServer(handler), NewFiles(t.TempDir())
	t.Cleanup(server.Close)
	t.Cleanup(files.Close)
	return files.Open(t.Context(), provider.Archive{Package: pkg, URL: server.URL + "/token/a.whl"})
}

func TestAnyPartReadsAlikeWithAndWithoutRanges(t *testing.T) {
	content, pkg := randomPackage()
	for _, handler := range []http.HandlerFunc{serve(content), func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) }} {
		data, err := open(t, pkg, handler)
		testbed.Must(t, err)
		random := rand.New(rand.NewPCG(1, 2))
		for range 40 {
			offset := random.IntN(len(content))
			part := make([]byte, 1+random.IntN(len(content)-offset))
			if _, err := data.ReadAt(part, int64(offset)); err != nil || !bytes.HasPrefix(content[offset:], part) {
				t.Fatalf("%d bytes at %d differ: %v", len(part), offset, err)
			}
		}
	}
}

func TestAServerThatSendsAnotherPackageIsRefused(t *testing.T) {
	content, pkg := randomPackage()
	var requests atomic.Int32
	for want, handler := range map[string]http.HandlerFunc{
		"the index gives": serve(content[1:]),
		"checksum":        func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, len(content))) },
		"404":             http.NotFound,
		"other bytes":     func(w http.ResponseWriter, r *http.Request) { serve(content[requests.Add(1)-1:])(w, r) },
		"EOF":             func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		data, err := open(t, pkg, handler)
		if err == nil {
			_, err = io.Copy(io.Discard, data)
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "token") {
			t.Errorf("got %v, want %q and no address", err, want)
		}
	}
}

func TestReadingAnArchiveTakesFewRequests(t *testing.T) {
	content, pkg := randomPackage()
	var requests atomic.Int32
	data, err := open(t, pkg, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		serve(content)(w, r)
	})
	testbed.Must(t, err)
	// A zip archive is opened once to be listed, and again to be read.
	for _, offset := range []int64{pkg.Size - 100, pkg.Size - 2000, 0, pkg.Size - 9000, pkg.Size - 100, 74} {
		_, err := data.ReadAt(make([]byte, 100), offset)
		testbed.Must(t, err)
	}
	if got := requests.Load(); got != 2 {
		t.Errorf("its ends took %d requests", got)
	}
	_, err = io.Copy(io.Discard, data)
	testbed.Must(t, err)
	if got := requests.Load(); got != 4 {
		t.Errorf("all of it took %d requests", got)
	}
}
