package scheduler

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpumatrix/gpumatrix/internal/blob"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/protocol"
	"github.com/gpumatrix/gpumatrix/test/testbed"
)

func fileOf(t *testing.T, path, content string) matrix.File {
	sum, size, err := matrix.HashContent(strings.NewReader(content))
	testbed.Must(t, err)
	return matrix.File{Path: path, SHA256: sum, Size: size, Mode: 0o644}
}

func fileChunk(lease protocol.Lease, file matrix.File, offset int64, data string) protocol.FileChunk {
	return protocol.FileChunk{Key: protocol.FileKey{Lease: lease, File: file}, Offset: offset, Data: []byte(data)}
}

func TestAnUploadIsStoredOnlyUnderItsTrueHash(t *testing.T) {
	s, lease := leaseTest(t)
	file := fileOf(t, "report.xml", "first, second")
	s.assertRefused("other", protocol.VerbPutFile, fileChunk(lease, file, 0, "first, second"))
	s.assertRefused("w", protocol.VerbPutFile, fileChunk(lease, file, 0, "something new"))
	s.assertRefused("w", protocol.VerbPutFile, fileChunk(lease, file, 0, "first, second, third"))
	s.assertRefused("w", protocol.VerbPutFile, fileChunk(lease, fileOf(t, "../up", "x"), 0, "x"))
	s.assertRefused("w", protocol.VerbPutFile, fileChunk(lease, matrix.File{Path: "a", SHA256: "../../gpumatrix.db", Size: 1}, 0, "x"))
	s.assertRefused("w", protocol.VerbPutFile, fileChunk(lease, matrix.File{Path: "a", SHA256: file.SHA256, Size: 1 << 40}, 0, "x"))
	if left, _ := filepath.Glob(s.store.Dir() + "/files/*/*"); len(left) > 0 {
		t.Errorf("refused uploads left %q", left)
	}
	if reply := request[blob.Reply](s, "w", protocol.VerbPutFile, fileChunk(lease, file, 7, "second")); !reply.Lost {
		t.Error("a chunk after a gap was taken")
	}
	for _, chunk := range []protocol.FileChunk{fileChunk(lease, file, 0, "first, "), fileChunk(lease, file, 7, "second"), fileChunk(lease, file, 7, "again!")} {
		request[blob.Reply](s, "w", protocol.VerbPutFile, chunk)
	}
	file.Run = 1
	content, err := s.store.OpenFile(file)
	testbed.Must(t, err)
	defer func() { testbed.Must(t, content.Close()) }()
	if stored, err := io.ReadAll(content); string(stored) != "first, second" {
		t.Errorf("stored %q, %v", stored, err)
	}
}

func TestAnUploadIsCheckedOnlyOnceNoChunkIsUnderWay(t *testing.T) {
	s, lease := leaseTest(t)
	file := fileOf(t, "report.xml", "first, second")
	early := fileChunk(lease, file, 7, "second")
	early.Unconfirmed = 7
	for _, chunk := range []protocol.FileChunk{early, fileChunk(lease, file, 0, "first, "), fileChunk(lease, file, file.Size, "")} {
		request[blob.Reply](s, "w", protocol.VerbPutFile, chunk)
	}
	file.Run = 1
	if !s.store.HasFile(file) {
		t.Error("the file was not stored")
	}
}

func TestATaskCanNameNoFileOfAnotherRun(t *testing.T) {
	s, lease := leaseTest(t)
	foreign := fileOf(t, "dist/a.whl", "wheel")
	foreign.Run = 7
	_, err := s.store.WriteFileChunk(foreign, blob.Request[string]{Key: "key", Data: []byte("wheel")})
	testbed.Must(t, err)
	s.assertRefused("w", protocol.VerbGetFile, fileChunk(lease, foreign, 0, ""))

	report := protocol.Report{Lease: lease, Result: protocol.TaskResult{Outcome: matrix.Outcome{Verdict: matrix.Pass}, Files: []matrix.File{foreign}}}
	s.reportPass("w", report)
	if results, err := s.store.Results(1, 0, 1); len(results) > 0 || err != nil {
		t.Errorf("got %v, %v; want the task to be tried again", results, err)
	}
}
