package results

import (
	"cmp"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results/table"
)

// OriginPublished marks a run that tested nothing: it holds the cells that Seed took.
const OriginPublished Origin = "published"

// Seed is what a record from a published table has. Its packages and logs are not in the store.
type Seed struct {
	// Lock is kept apart from the result's, which only ever names a lock that can be read.
	Lock string `json:"lock,omitempty"`
}

// Seed offers the cells of a published table to a table of the store's, which it makes if need be.
// A newer published verdict stands. An older one does where it would have outlasted the store's own.
// No scheduler may be using the store.
func (s *Store) Seed(name string, published table.Table, gate matrix.Gate) error {
	if len(published.Cells) == 0 {
		return nil
	}
	return s.update(func(tx *bolt.Tx) (err error) {
		now := time.Now().UTC()
		run := Run{ID: tx.Bucket(runsBucket).Sequence() + 1, Name: published.Name, Origin: OriginPublished, Gate: gate, CreatedAt: now, EndedAt: now}
		bucket := tx.Bucket(tablesBucket).Bucket([]byte(name))
		if bucket == nil { // Otherwise the table keeps the gate of its own newest run.
			if bucket, _, err = touchTable(tx, Run{ID: run.ID, Table: name}); err != nil {
				return err
			}
		}
		taken, err := offer(bucket.Bucket(cellsBucket), published.Cells, run.ID)
		if err != nil || len(taken) == 0 {
			return err
		}
		c, open := commit{tx: tx, runs: map[uint64]Run{}}, []OpenRun{{Run: run}}
		each(&c, open, c.start)
		each(&c, taken, c.settle)
		each(&c, open, c.end)
		return c.err
	})
}

// offer returns the cells that have come to stand.
func offer(cells *bolt.Bucket, published []matrix.Result, run uint64) (taken []Record, err error) {
	for _, cell := range published {
		record := Record{Result: cell, Seed: &Seed{cell.Lock}}
		record.Run, record.Lock = run, ""
		entry := Entry{Standing: record}
		if data := cells.Get([]byte(cell.ID)); data != nil {
			if entry, err = decode[Entry](data); err != nil {
				return nil, err
			}
			entry = entry.withPublished(record)
		}
		if entry.Standing.Run == run {
			taken = append(taken, record)
		}
		if err := put(cells, []byte(cell.ID), entry); err != nil {
			return nil, err
		}
	}
	return taken, nil
}

func (e Entry) withPublished(record Record) Entry {
	switch own := e.Standing; {
	case record.CheckedAt.Equal(own.CheckedAt): // It is the same result, of which another machine may have seen the packages change.
		e.Standing.Stale = record.Stale
	case record.CheckedAt.After(own.CheckedAt) && (own.Verdict.SaysNothing() || !record.Verdict.SaysNothing()):
		// Even a GPU's verdict gives way, since a night in between may have undone it.
		return Entry{Standing: record, LastPass: e.lastPass(), History: e.remembering(record.Result)}
	case record.CheckedAt.Before(own.CheckedAt) && table.Keeps(record.Result, own.Result):
		return Entry{Standing: record, Later: cmp.Or(e.Later, &own)}
	}
	return e
}
