package blob

import (
	"context"
	"time"
)

const (
	// maxWindow is how many chunks of one transfer may be under way. It fills a gigabit link whose round trip takes 30 ms.
	maxWindow = 8
	// A reply that takes longer than slowReply shows a full link. More chunks would
	// then only hold up the heartbeats that share their connection.
	slowReply = 250 * time.Millisecond
)

// window is the requests of a transfer that are under way. It starts with room for one, and
// widens while replies come quickly, as far as the serving side allows.
type window[K any] struct {
	remote   Remote[K]
	ctx      context.Context
	cancel   context.CancelFunc
	size     int
	underWay []chan answer
}

type answer struct {
	reply Reply
	err   error
	took  time.Duration
}

func (r Remote[K]) openWindow(ctx context.Context) *window[K] {
	ctx, cancel := context.WithCancel(ctx)
	return &window[K]{remote: r, ctx: ctx, cancel: cancel, size: 1}
}

func (w *window[K]) hasRoom() bool { return len(w.underWay) < w.size }

func (w *window[K]) send(request Request[K]) {
	answered := make(chan answer, 1)
	w.underWay = append(w.underWay, answered)
	go func() {
		start := time.Now()
		reply, err := w.remote.request(w.ctx, request)
		answered <- answer{reply, err, time.Since(start)}
	}()
}

// receive waits for the reply to the oldest request.
func (w *window[K]) receive() (Reply, error) {
	oldest := <-w.underWay[0]
	w.underWay = w.underWay[1:]
	wanted := w.size + 1
	if oldest.took >= slowReply {
		wanted = w.size / 2
	}
	w.size = max(1, min(wanted, oldest.reply.Window, maxWindow))
	return oldest.reply, oldest.err
}

// receiveUntil waits for replies that carry nothing, until done reports true.
func (w *window[K]) receiveUntil(done func() bool) error {
	for !done() {
		if _, err := w.receive(); err != nil {
			return err
		}
	}
	return nil
}

func (w *window[K]) isEmpty() bool { return len(w.underWay) == 0 }

// close gives up the requests that are left.
func (w *window[K]) close() {
	w.cancel()
	for _, answered := range w.underWay {
		<-answered
	}
}
