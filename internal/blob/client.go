package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/internal/wait"
)

const (
	// Forever is the RetryFor of a client that waits out any outage, until its context ends.
	Forever time.Duration = math.MaxInt64

	chunkTimeout = time.Minute
	retryPause   = 200 * time.Millisecond
)

// Remote is one blob on the other side of a connection.
type Remote[K any] struct {
	Conn    *bus.Conn
	Subject string
	Key     K
	// RetryFor is how long a chunk that gets no reply is requested again.
	RetryFor time.Duration
}

// Download writes each byte of the blob once, in order.
func (r Remote[K]) Download(ctx context.Context, to io.Writer) error {
	w := r.openWindow(ctx)
	defer w.close()
	var written, asked int64
	size := int64(1) // The first reply tells it.
	for written < size {
		for ; asked < size && w.hasRoom(); asked += ChunkSize {
			w.send(Request[K]{Key: r.Key, Offset: asked})
		}
		reply, err := w.receive()
		if err != nil {
			return err
		}
		size = reply.Size
		if int64(len(reply.Data)) != min(ChunkSize, size-written) {
			return fmt.Errorf("the file changed during its transfer: %d bytes have arrived, and it now has %d", written, size)
		}
		if _, err := to.Write(reply.Data); err != nil {
			return err
		}
		written += int64(len(reply.Data))
	}
	return nil
}

// Upload returns once the other side has stored all that from holds.
func (r Remote[K]) Upload(ctx context.Context, from io.Reader) error {
	w := r.openWindow(ctx)
	defer w.close()
	for offset := int64(0); ; offset += ChunkSize {
		chunk, err := io.ReadAll(io.LimitReader(from, ChunkSize))
		if err != nil {
			return err
		}
		request := Request[K]{Key: r.Key, Offset: offset, Data: chunk}
		if len(chunk) < ChunkSize {
			return r.sendLast(ctx, w, request)
		}
		if err := w.receiveUntil(w.hasRoom); err != nil {
			return err
		}
		request.Unconfirmed = int64(len(w.underWay)) * ChunkSize
		w.send(request)
	}
}

// sendLast waits for the other chunks first, so the serving side knows with this one that the blob is whole.
func (r Remote[K]) sendLast(ctx context.Context, w *window[K], last Request[K]) error {
	if err := w.receiveUntil(w.isEmpty); err != nil {
		return err
	}
	_, err := r.request(ctx, last)
	return err
}

func (r Remote[K]) request(ctx context.Context, request Request[K]) (Reply, error) {
	start := time.Now()
	for {
		reply, err := bus.Request[Reply](ctx, r.Conn, r.Subject, request, chunkTimeout)
		if reply.Lost {
			return reply, ErrLost
		}
		if !errors.Is(err, bus.ErrNoReply) || time.Since(start) >= r.RetryFor || !wait.Sleep(ctx, retryPause) {
			return reply, err
		}
	}
}
