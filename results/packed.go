package results

import (
	"fmt"
	"maps"

	"github.com/klauspost/compress/s2"
	bolt "go.etcd.io/bbolt"

	"github.com/gpumatrix/gpumatrix/internal/fastjson"
	"github.com/gpumatrix/gpumatrix/internal/parallel"
	"github.com/gpumatrix/gpumatrix/matrix"
)

// blockRecords is how many records each block has, but for the last.
const blockRecords = 128

// packed is a bucket's records as they are stored. It outlasts its transaction and is small to send,
// so that a server can leave the decoding, which is most of the work, to the command that asked.
type packed struct {
	Records int `json:"records"`
	// Blocks are JSON lists, compressed with S2.
	Blocks [][]byte `json:"blocks"`
}

// pack checks each record's syntax, so that damage is found by the process that has the database.
func pack(bucket *bolt.Bucket) (p packed, err error) {
	var list, compressed []byte
	cursor := bucket.Cursor()
	for key, data := cursor.First(); key != nil; {
		list = append(list[:0], '[')
		for n := 0; key != nil && n < blockRecords; n++ {
			if !fastjson.Valid(data) {
				return packed{}, errUnreadable
			}
			list = append(append(list, data...), ',')
			if p.Records++; p.Records%recordsPerRelease == 0 {
				releasePages(bucket.Tx())
			}
			key, data = cursor.Next()
		}
		list[len(list)-1] = ']'
		compressed = s2.Encode(compressed[:cap(compressed)], list)
		p.Blocks = append(p.Blocks, append([]byte{}, compressed...))
	}
	return p, nil
}

// unpack decodes the records as values of type T, and returns the cell of each. Cells may share their maps, so none may be changed.
func unpack[T any](p packed, cellOf func(*T) matrix.Result) ([]matrix.Result, error) {
	if p.Records < 0 || len(p.Blocks) != (p.Records+blockRecords-1)/blockRecords {
		return nil, fmt.Errorf("%w: %d records cannot fill %d blocks", errUnreadable, p.Records, len(p.Blocks))
	}
	cells := make([]matrix.Result, p.Records)
	return cells, eachBlock(p, func(first int, records []T) {
		for i := range records {
			cells[first+i] = cellOf(&records[i])
			if i > 0 {
				shareVersions(&cells[first+i], &cells[first+i-1])
			}
		}
	})
}

// shareVersions keeps one copy of the versions that neighbours have in common, which would take nearly half of a table's memory.
func shareVersions(cell, previous *matrix.Result) {
	share := func(own *matrix.Versions, other matrix.Versions) {
		if len(other) > 0 && maps.Equal(*own, other) {
			*own = other
		}
	}
	share(&cell.Resolved, previous.Resolved)
	share(&cell.Built, previous.Built)
	share(&cell.Loaded, previous.Loaded)
}

// eachBlock visits several blocks at once, each with the index of its first record. It reuses the slices.
func eachBlock[T any](p packed, visit func(first int, records []T)) error {
	return parallel.Split(len(p.Blocks), func(start, end int) (err error) {
		var list []byte
		records := make([]T, 0, min(p.Records, blockRecords))
		for block := start; block < end; block++ {
			clear(records) // A decoder adds to the maps that it finds.
			list, err = s2.Decode(list[:cap(list)], p.Blocks[block])
			if err == nil {
				err = fastjson.Unmarshal(list, &records)
			}
			if err != nil {
				return fmt.Errorf("%w: %w", errUnreadable, err)
			}
			first := block * blockRecords
			if len(records) != min(p.Records-first, blockRecords) {
				return fmt.Errorf("%w: block %d has %d records", errUnreadable, block, len(records))
			}
			visit(first, records)
		}
		return nil
	})
}
