package blob

import (
	"sync"
	"time"
)

const (
	// budgetChunks is a quarter of the 64 MB that a NATS server lets wait for one connection, by default, before it cuts that connection.
	budgetChunks = 32
	budgetPeriod = time.Second
)

// Budget divides a number of chunks among the transfers of a serving side, for them to have under way.
// Each may always have one. Its zero value is ready, and it is safe for concurrent use.
type Budget struct {
	mu sync.Mutex // guards the rest
	// seen has the transfers of the period that began at since, and before counts those of the one before.
	seen   map[any]bool
	since  time.Time
	before int
}

// Share sets a reply's Window. The transfer is any comparable value that tells it from the others, and received is its request's Data.
func (b *Budget) Share(transfer any, received []byte, reply Reply) Reply {
	if max(len(received), len(reply.Data)) < ChunkSize {
		return reply // No chunk follows this one.
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.since) >= budgetPeriod {
		b.seen, b.since, b.before = map[any]bool{}, time.Now(), len(b.seen)
	}
	b.seen[transfer] = true
	reply.Window = budgetChunks / max(b.before, len(b.seen))
	return reply
}
