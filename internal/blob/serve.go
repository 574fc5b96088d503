package blob

import (
	"fmt"
	"os"

	"github.com/dustin/go-humanize"

	"github.com/gpumatrix/gpumatrix/internal/badinput"
)

// ReadChunk answers a request of a download.
func ReadChunk(file *os.File, offset int64) (Reply, error) {
	info, err := file.Stat()
	if err != nil {
		return Reply{}, err
	}
	if offset < 0 || offset > info.Size() {
		return Reply{}, fmt.Errorf("offset %d lies outside a file of %d bytes", offset, info.Size())
	}
	data := make([]byte, min(ChunkSize, info.Size()-offset))
	if _, err := file.ReadAt(data, offset); err != nil {
		return Reply{}, err
	}
	return Reply{Data: data, Size: info.Size()}, nil
}

// WriteChunk answers a request of an upload. It leaves no gap in the file but for the chunks that are still under way,
// and does not let it grow past maxSize.
func WriteChunk[K any](file *os.File, chunk Request[K], maxSize int64) (Reply, error) {
	offset, data := chunk.Offset, chunk.Data
	if offset < 0 {
		return Reply{}, fmt.Errorf("offset %d is negative", offset)
	}
	if chunk.Unconfirmed < 0 || chunk.Unconfirmed > min(offset, maxWindow*ChunkSize) {
		return Reply{}, fmt.Errorf("%d bytes before offset %d cannot be under way", chunk.Unconfirmed, offset)
	}
	if offset > maxSize-int64(len(data)) {
		return Reply{}, badinput.Errorf("the upload is larger than the limit of %s", humanize.IBytes(uint64(maxSize)))
	}
	info, err := file.Stat()
	if err != nil {
		return Reply{}, err
	}
	if offset-chunk.Unconfirmed > info.Size() {
		return Reply{Lost: true}, nil
	}
	_, err = file.WriteAt(data, offset)
	return Reply{}, err
}
