// Package blob moves bytes that are too many for one NATS message.
//
// A blob travels in chunks, and each request names its offset. A request is therefore safe
// to repeat, and a transfer goes on where it stopped after an outage. The client makes every
// request, for uploads and downloads alike, and keeps several under way. The serving side keeps nothing but a file.
//
// The package does not know what a blob holds, or who may have it. Each request carries a
// key of the caller's type, by which the serving side authorizes it and finds the file.
package blob

import (
	"fmt"

	"github.com/gpumatrix/gpumatrix/internal/bus"
)

// ChunkSize is how much travels in one message. With its request, it fits NATS's default limit of 1 MiB.
const ChunkSize = 512 << 10

// ErrLost means that the serving side no longer has the blob, or the part of it that was
// sent. It wraps bus.ErrNoReply, since the remedy is the same: repeat the whole operation.
var ErrLost = fmt.Errorf("%w (it was restarted during a transfer)", bus.ErrNoReply)

// Request asks for the chunk at an offset or, in an upload, carries it.
type Request[K any] struct {
	Key    K     `json:"key"`
	Offset int64 `json:"offset,omitempty"`
	// Unconfirmed is how many of the bytes before Offset are still under way, and so may arrive later than these.
	Unconfirmed int64  `json:"unconfirmed,omitempty"`
	Data        []byte `json:"-"`
}

// Attachment has package bus send Data as it is.
func (r Request[K]) Attachment() []byte { return r.Data }

// Attach takes it from package bus.
func (r *Request[K]) Attach(data []byte) { r.Data = data }

// Reply answers a Request.
type Reply struct {
	// Data is a chunk of a download, and Size is the length of the whole blob.
	Data []byte `json:"-"`
	Size int64  `json:"size,omitempty"`
	// Window is how many chunks the transfer may have under way. It may always have one.
	Window int `json:"window,omitempty"`
	// Lost becomes ErrLost at the client.
	Lost bool `json:"lost,omitempty"`
}

// Attachment has package bus send Data as it is.
func (r Reply) Attachment() []byte { return r.Data }

// Attach takes it from package bus.
func (r *Reply) Attach(data []byte) { r.Data = data }
