package api

import (
	"context"
	"io"

	"github.com/gpumatrix/gpumatrix/internal/blob"
	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/internal/source"
	"github.com/gpumatrix/gpumatrix/matrix"
)

// These verbs reach the handler's spool. Before protocol 6, chunks had another form and other verbs, so such a client is told to upgrade.
const (
	verbUpload   bus.Verb = "blob-put"
	verbDownload bus.Verb = "blob-get"
	verbRemove   bus.Verb = "blob-remove"
)

// maxUpload fits the largest folder, with the archive's headers for some millions of files.
const maxUpload = 4 * source.MaxBytes

// spool holds uploaded folders, and the replies and backups that wait to be downloaded.
func (h *Handler) spool() *blob.Spool {
	h.spoolOnce.Do(func() { h.blobs = blob.NewSpool(h.Store.Dir(), maxUpload) })
	return h.blobs
}

func transferRoutes() map[bus.Verb]route {
	return map[bus.Verb]route{
		verbUpload: servingChunks(func(h *Handler, request blob.Request[string]) (blob.Reply, error) {
			return h.spool().Upload(request)
		}),
		verbDownload: servingChunks(func(h *Handler, request blob.Request[string]) (blob.Reply, error) {
			return h.spool().Download(request)
		}),
		verbGetFile: servingChunks(func(h *Handler, request blob.Request[matrix.File]) (blob.Reply, error) {
			return h.Store.ReadFileChunk(request.Key, request.Offset)
		}),
		verbRemove: decoding(func(h *Handler, _ callerInfo, key string) (any, error) {
			h.spool().Remove(key)
			return None{}, nil
		}),
	}
}

func servingChunks[K comparable](serve func(*Handler, blob.Request[K]) (blob.Reply, error)) route {
	return decoding(func(h *Handler, _ callerInfo, request blob.Request[K]) (any, error) {
		reply, err := serve(h, request)
		return h.budget.Share(request.Key, request.Data, reply), err
	})
}

func (c *Client) remote(verb bus.Verb, key string) blob.Remote[string] {
	return blob.Remote[string]{Conn: c.conn, Subject: c.subject(verb), Key: key, RetryFor: c.retryChunksFor}
}

// download fetches a spooled blob, and then lets the server free it. If that message is lost, the blob expires.
func (c *Client) download(ctx context.Context, key string, to io.Writer) error {
	defer c.conn.Publish(c.subject(verbRemove), key)
	return c.remote(verbDownload, key).Download(ctx, to)
}

// upload spools what fill writes on the server, and returns the blob's key.
func (c *Client) upload(ctx context.Context, fill func(io.Writer) error) (key string, err error) {
	reader, writer := io.Pipe()
	filled := make(chan struct{})
	go func() {
		defer close(filled)
		_ = writer.CloseWithError(fill(writer))
	}()
	key = blob.NewKey()
	err = c.remote(verbUpload, key).Upload(ctx, reader)
	_ = reader.Close() // This stops fill, if the upload has failed.
	<-filled
	if err != nil {
		c.conn.Publish(c.subject(verbRemove), key)
		return "", err
	}
	return key, nil
}
