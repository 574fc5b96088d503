package results

import (
	"cmp"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results/table"
)

// Entry is a cell in a table.
type Entry struct {
	Standing Record `json:"standing"`
	// Later is the newest result, where the table did not take it.
	Later *Record `json:"later,omitempty"`
}

func (e Entry) lastRun() uint64 {
	if e.Later != nil {
		return e.Later.Run
	}
	return e.Standing.Run
}

// head is which runs have fed a table.
type head struct {
	// Newest is the newest run to have fed it, and Whole the newest whole one to have ended.
	Newest uint64 `json:"newest"`
	Whole  uint64 `json:"whole,omitempty"`
}

// touchTable returns a run's table, and notes that the run has fed it.
func touchTable(tx *bolt.Tx, run Run) (bucket *bolt.Bucket, h head, err error) {
	if bucket, err = tx.Bucket(tablesBucket).CreateBucketIfNotExists([]byte(run.Table)); err != nil {
		return nil, h, err
	}
	if data := bucket.Get(headKey); data == nil {
		_, err = bucket.CreateBucket(cellsBucket)
	} else {
		h, err = decode[head](data)
	}
	if err == nil && run.ID > h.Newest {
		h.Newest = run.ID
		err = put(bucket, headKey, h)
	}
	return bucket, h, err
}

// feedTable offers a result to the run's table, and sets the result's baseline.
// Runs count in the order of their creation, not of their ending.
func feedTable(tx *bolt.Tx, run Run, record *Record) error {
	bucket, h, err := touchTable(tx, run)
	if err != nil {
		return err
	}
	cells, key := bucket.Bucket(cellsBucket), []byte(record.ID)
	data := cells.Get(key)
	if data == nil {
		if run.ID < h.Whole {
			return nil // A newer run has retired the cell.
		}
		return put(cells, key, Entry{Standing: *record})
	}
	entry, err := decode[Entry](data)
	if err != nil {
		return err
	}
	record.Baseline = entry.Standing.Verdict
	return put(cells, key, entry.with(*record))
}

func (e Entry) with(record Record) Entry {
	older, newer := e.Standing, record
	if newer.Run < older.Run {
		older, newer = newer, older
	}
	if e.Later == nil || e.Later.Run < newer.Run {
		e.Later = &newer
	}
	if e.Standing = newer; table.Keeps(older.Result, newer.Result) {
		e.Standing = older
	}
	if e.Later.Run == e.Standing.Run {
		e.Later = nil
	} else {
		e.Standing.Stale = table.Outdates(e.Standing.Result, e.Later.Result)
	}
	return e
}

// closeTable retires the cells that a whole run no longer had.
func closeTable(tx *bolt.Tx, run Run) error {
	bucket, h, err := touchTable(tx, run)
	if err != nil || run.Partial || run.Cancelled {
		return err
	}
	entries, err := readEntries(bucket)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.lastRun() < run.ID {
			if err := bucket.Bucket(cellsBucket).Delete([]byte(entry.Standing.ID)); err != nil {
				return err
			}
		}
	}
	h.Whole = max(h.Whole, run.ID)
	return put(bucket, headKey, h)
}

func readEntries(bucket *bolt.Bucket) (entries []Entry, err error) {
	err = bucket.Bucket(cellsBucket).ForEach(func(_, data []byte) error {
		entry, err := decode[Entry](data)
		entries = append(entries, entry)
		return err
	})
	return entries, err
}

// Tables lists the tables, the one most recently fed first.
func (s *Store) Tables() (names []string, err error) {
	newest := map[string]uint64{}
	err = s.view(func(tx *bolt.Tx) error {
		return tx.Bucket(tablesBucket).ForEachBucket(func(name []byte) error {
			h, err := decode[head](tx.Bucket(tablesBucket).Bucket(name).Get(headKey))
			names, newest[string(name)] = append(names, string(name)), h.Newest
			return err
		})
	})
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(newest[b], newest[a]) })
	return names, err
}

// Table returns a table that Tables lists, with the gate of its newest run.
func (s *Store) Table(name string, now time.Time) (t table.Table, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		bucket := tx.Bucket(tablesBucket).Bucket([]byte(name))
		h, err := decode[head](bucket.Get(headKey))
		if err != nil {
			return err
		}
		run, err := readRun(tx, h.Newest)
		if err != nil {
			return err
		}
		entries, err := readEntries(bucket)
		if err != nil {
			return err
		}
		var cells, newest []matrix.Result
		for _, entry := range entries {
			cell := entry.Standing.Result
			cell.Stale = cell.Stale || table.TooOld(cell, now)
			last := cmp.Or(entry.Later, &entry.Standing).Result
			cell.AllowFailure = last.AllowFailure
			if cells = append(cells, cell); last.Run == run.ID {
				newest = append(newest, last)
			}
		}
		decision := run.Gate.Decide(newest)
		if run.EndedAt.IsZero() {
			decision.Reasons = append(decision.Reasons, "the run did not finish")
		}
		t = table.New(run.Name, cells, decision)
		return nil
	})
	return t, err
}
