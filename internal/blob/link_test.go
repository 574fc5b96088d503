package blob

import (
	"bytes"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/test/testbed"
)

// connectFromAfar connects through a proxy on loopback, which holds back each byte for half of the round trip.
func connectFromAfar(b *testing.B, server *bus.Server, roundTrip time.Duration) *bus.Conn {
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	testbed.Must(b, err)
	far, err := server.InProcessConn()
	testbed.Must(b, err)
	var proxy sync.WaitGroup
	b.Cleanup(proxy.Wait)
	proxy.Go(func() {
		near, err := listener.Accept()
		_ = listener.Close()
		if err != nil {
			b.Error(err)
			return
		}
		proxy.Go(func() { copyLate(far, near, roundTrip/2) })
		copyLate(near, far, roundTrip/2)
	})
	conn, err := bus.Dial(listener.Addr().String(), bus.Owner, zerolog.Nop(), nats.Token(server.Secret))
	testbed.Must(b, err)
	b.Cleanup(conn.Close)
	return conn
}

func copyLate(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 1<<14)
	go func() {
		defer close(pieces)
		buffer := make([]byte, 256<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			pieces <- piece{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	for p := range pieces {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // The transfer shows any error.
	}
	_ = to.Close()
}

func BenchmarkTransfer(b *testing.B) {
	data := randomBytes(64 << 20)
	for _, roundTrip := range []time.Duration{0, 20 * time.Millisecond, 100 * time.Millisecond} {
		f := setup(b)
		f.spool, f.client = NewSpool(b.TempDir(), int64(len(data))), connectFromAfar(b, f.server, roundTrip)
		b.Run("upload/"+roundTrip.String(), func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				f.spool.Remove("key")
				testbed.Must(b, f.remote("upload").Upload(b.Context(), bytes.NewReader(data)))
			}
		})
		b.Run("download/"+roundTrip.String(), func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				f.assertDownload(b, data)
			}
		})
		f.spool.Remove("key")
	}
}
