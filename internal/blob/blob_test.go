package blob

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/gpumatrix/gpumatrix/internal/badinput"
	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/test/testbed"
)

const testLimit = 4 * ChunkSize

// fixture serves a spool over an embedded NATS server.
type fixture struct {
	server *bus.Server
	spool  *Spool
	budget Budget
	client *bus.Conn

	mu sync.Mutex // guards the rest
	// offsets are those of the requests so far.
	offsets []int64
	// loseReply is called after each request is served, with its number from 1.
	loseReply func(n int) bool
}

func setup(t testing.TB) *fixture {
	server, err := bus.StartServer(nil, zerolog.Nop())
	testbed.Must(t, err)
	t.Cleanup(server.Close)
	connect := func() *bus.Conn {
		conn, err := server.Connect()
		testbed.Must(t, err)
		t.Cleanup(conn.Close)
		return conn
	}
	f := &fixture{server: server, spool: NewSpool(t.TempDir(), testLimit), client: connect()}
	_, err = connect().Subscribe(bus.RoleAdmin, f.serve)
	testbed.Must(t, err)
	return f
}

func (f *fixture) serve(_ string, verb bus.Verb, message *nats.Msg) {
	var request Request[string]
	if err := bus.Decode(message.Data, &request); err != nil {
		bus.Reply(message, nil, err)
		return
	}
	serve := f.spool.Download
	if verb == "upload" {
		serve = f.spool.Upload
	}
	reply, err := serve(request)

	f.mu.Lock()
	defer f.mu.Unlock()
	f.offsets = append(f.offsets, request.Offset)
	if f.loseReply != nil && f.loseReply(len(f.offsets)) {
		f.client.Interrupt() // A connection that drops does the same.
		return
	}
	bus.Reply(message, f.budget.Share(request.Key, request.Data, reply), err)
}

// afterRequest sets loseReply, and forgets the requests so far.
func (f *fixture) afterRequest(loseReply func(n int) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.loseReply, f.offsets = loseReply, nil
}

func (f *fixture) assertOffsets(t *testing.T, want ...int64) {
	t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(f.offsets, want) {
		t.Errorf("got requests for offsets %v, want %v", f.offsets, want)
	}
}

func (f *fixture) remote(verb bus.Verb) Remote[string] {
	return Remote[string]{Conn: f.client, Subject: bus.AdminSubject(bus.Owner, verb), Key: "key", RetryFor: Forever}
}

func (f *fixture) assertDownload(t testing.TB, want []byte) {
	t.Helper()
	var got bytes.Buffer
	got.Grow(len(want))
	testbed.Must(t, f.remote("download").Download(t.Context(), &got))
	if !bytes.Equal(got.Bytes(), want) {
		t.Errorf("got %d bytes that differ from the %d that were sent", got.Len(), len(want))
	}
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestRoundTrip(t *testing.T) {
	f := setup(t)
	for _, size := range []int{0, 1, ChunkSize - 1, ChunkSize, ChunkSize + 1, testLimit} {
		data := randomBytes(size)
		testbed.Must(t, f.remote("upload").Upload(t.Context(), iotest.HalfReader(bytes.NewReader(data))))
		f.assertDownload(t, data)
		f.spool.Remove("key")
	}
}

func TestTransferResumesAtTheChunkWhoseReplyWasLost(t *testing.T) {
	f := setup(t)
	data := randomBytes(ChunkSize + 1)
	loseTwo := func(n int) bool { return n == 1 || n == 3 }

	f.afterRequest(loseTwo)
	testbed.Must(t, f.remote("upload").Upload(t.Context(), bytes.NewReader(data)))
	f.assertOffsets(t, 0, 0, ChunkSize, ChunkSize)

	f.afterRequest(loseTwo)
	f.assertDownload(t, data)
	f.assertOffsets(t, 0, 0, ChunkSize, ChunkSize)
}

func TestChunksMayBeLostAndOvertakeEachOther(t *testing.T) {
	f := setup(t)
	data := randomBytes(3*maxWindow*ChunkSize + 1)
	f.spool.maxUpload = int64(len(data))
	// Each interruption has all that are under way sent again, in no set order.
	loseSome := func(n int) bool { return n%15 == 0 && n < 50 }
	f.afterRequest(loseSome)
	testbed.Must(t, f.remote("upload").Upload(t.Context(), bytes.NewReader(data)))
	f.afterRequest(loseSome)
	f.assertDownload(t, data)
}

func TestAWindowWidensOnlyWhileRepliesAreQuick(t *testing.T) {
	w := Remote[string]{}.openWindow(t.Context())
	defer w.close()
	allowed := budgetChunks
	sizeAfter := func(replies int, took time.Duration) int {
		for range replies {
			w.underWay = append(w.underWay, make(chan answer, 1))
			w.underWay[0] <- answer{reply: Reply{Window: allowed}, took: took}
			testbed.Must(t, w.receiveUntil(w.isEmpty))
		}
		return w.size
	}
	got := []int{sizeAfter(2, slowReply), sizeAfter(2, 0), sizeAfter(2*maxWindow, 0), sizeAfter(1, slowReply), sizeAfter(maxWindow, slowReply)}
	if want := []int{1, 3, maxWindow, maxWindow / 2, 1}; !slices.Equal(got, want) {
		t.Errorf("the window had the sizes %v, want %v", got, want)
	}
	for _, allowed = range []int{3, 0} {
		if size := sizeAfter(maxWindow, 0); size != max(1, allowed) {
			t.Errorf("a window that is allowed %d has the size %d", allowed, size)
		}
	}
}

func TestABudgetIsDividedAmongTheLargeTransfersOfLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var budget Budget
		full := make([]byte, ChunkSize)
		budget.Share("small", full[1:], Reply{})
		upload := func() int { return budget.Share("upload", full, Reply{}).Window }
		got := []int{upload(), upload(), budget.Share("download", nil, Reply{Data: full}).Window}
		for range 2 {
			time.Sleep(budgetPeriod)
			got = append(got, upload())
		}
		if want := []int{budgetChunks, budgetChunks, budgetChunks / 2, budgetChunks / 2, budgetChunks}; !slices.Equal(got, want) {
			t.Errorf("got the shares %v, want %v", got, want)
		}
	})
}

func TestAChunkMayLeaveAGapOnlyForThoseUnderWay(t *testing.T) {
	file, err := os.Create(t.TempDir() + "/blob")
	testbed.Must(t, err)
	defer func() { _ = file.Close() }()
	for _, unconfirmed := range []int64{-1, 1, 3, math.MaxInt64} {
		reply, err := WriteChunk(file, Request[string]{Offset: 2, Unconfirmed: unconfirmed, Data: []byte("x")}, testLimit)
		if err == nil && !reply.Lost {
			t.Errorf("a chunk at 2 was accepted with %d bytes under way", unconfirmed)
		}
	}
	for _, chunk := range []Request[string]{{Offset: 2, Unconfirmed: 2, Data: []byte("c")}, {Data: []byte("ab")}} {
		_, err := WriteChunk(file, chunk, testLimit)
		testbed.Must(t, err)
	}
	if content := testbed.Read(t, file.Name()); content != "abc" {
		t.Errorf("the file holds %q", content)
	}
}

func TestTransferGivesUpWithoutRetryForOrWithItsContext(t *testing.T) {
	f := setup(t)
	f.afterRequest(func(int) bool { return true })
	once := f.remote("upload")
	once.RetryFor = 0
	if err := once.Upload(t.Context(), strings.NewReader("x")); !errors.Is(err, bus.ErrNoReply) {
		t.Errorf("got %v, want no reply", err)
	}
	f.assertOffsets(t, 0)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.afterRequest(func(int) bool { cancel(); return true })
	if err := f.remote("download").Download(ctx, io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want it cancelled", err)
	}
}

func TestBlobThatVanishesIsReportedLost(t *testing.T) {
	f := setup(t)
	data := randomBytes(ChunkSize + 1)
	testbed.Must(t, f.remote("upload").Upload(t.Context(), bytes.NewReader(data)))
	f.afterRequest(func(int) bool { f.spool.Remove("key"); return false })
	if err := f.remote("download").Download(t.Context(), io.Discard); !errors.Is(err, ErrLost) {
		t.Errorf("the download gave %v, want ErrLost", err)
	}
	if err := f.remote("upload").Upload(t.Context(), bytes.NewReader(data)); !errors.Is(err, ErrLost) {
		t.Errorf("the upload gave %v, want ErrLost", err)
	}
}

func TestDownloadOfAFileThatShrinksFails(t *testing.T) {
	f := setup(t)
	testbed.Must(t, f.remote("upload").Upload(t.Context(), bytes.NewReader(randomBytes(2*ChunkSize))))
	f.afterRequest(func(int) bool { _ = f.spool.find("key").Truncate(1); return false })
	if err := f.remote("download").Download(t.Context(), io.Discard); err == nil {
		t.Error("half a file was taken for the whole")
	}
}

func TestUploadPastTheLimitIsBadInput(t *testing.T) {
	f := setup(t)
	err := f.remote("upload").Upload(t.Context(), bytes.NewReader(randomBytes(testLimit+1)))
	if !badinput.Is(err) || !strings.Contains(err.Error(), "limit of 2.0 MiB") {
		t.Errorf("got %v, want bad input that names the limit", err)
	}
}

func TestUploadReturnsItsReadersError(t *testing.T) {
	want := errors.New("unreadable")
	if err := setup(t).remote("upload").Upload(t.Context(), iotest.ErrReader(want)); !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestChunksOutsideTheFileAreRefused(t *testing.T) {
	file, err := os.Create(t.TempDir() + "/blob")
	testbed.Must(t, err)
	defer func() { _ = file.Close() }()
	for _, offset := range []int64{math.MinInt64, -1, 1, testLimit, math.MaxInt64} {
		if reply, err := WriteChunk(file, Request[string]{Offset: offset, Data: []byte("x")}, testLimit); err == nil && !reply.Lost {
			t.Errorf("a write at %d was accepted", offset)
		}
		if _, err := ReadChunk(file, offset); err == nil {
			t.Errorf("a read at %d was accepted", offset)
		}
	}
	if content := testbed.Read(t, file.Name()); content != "" {
		t.Errorf("the file holds %d bytes, want none", len(content))
	}
}

func TestSpoolKeepsABlobOnlyWhileItIsUsed(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		spool := NewSpool(dir, testLimit)
		key, err := spool.Add(func(io.Writer) error { return nil })
		testbed.Must(t, err)
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			t.Errorf("a crash would leave %v behind", entries)
		}
		for range 3 {
			time.Sleep(spoolLifetime - time.Second)
			if spool.Open(key) == nil {
				t.Fatal("a blob in use has expired")
			}
		}
		time.Sleep(spoolLifetime + time.Second)
		if spool.Open(key) != nil {
			t.Error("an unused blob was kept")
		}
	})
}

func TestSpoolBoundsItsBlobs(t *testing.T) {
	spool := NewSpool(t.TempDir(), testLimit)
	empty := func(io.Writer) error { return nil }
	for range maxSpooled {
		key, err := spool.Add(empty)
		testbed.Must(t, err)
		defer spool.Remove(key)
	}
	if _, err := spool.Add(empty); err == nil {
		t.Error("the spool took one blob too many")
	}
}
