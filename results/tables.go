package results

import (
	"cmp"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/gpumatrix/gpumatrix/matrix"
)

// head records which runs have fed a table.
type head struct {
	// Newest is the newest run to have fed it, and Whole the newest whole one to have ended.
	Newest uint64 `json:"newest"`
	Whole  uint64 `json:"whole,omitempty"`
	// WholeAt is when that whole run was created.
	WholeAt time.Time `json:"whole_at,omitzero"`
	// RetiredArchs are those of the cells that whole runs have retired.
	RetiredArchs []string `json:"retired_archs,omitempty"`
}

// openTable returns a table's bucket and head, and makes the table if need be.
func openTable(tx *bolt.Tx, name string) (*bolt.Bucket, head, error) {
	bucket, err := tx.Bucket(tablesBucket).CreateBucketIfNotExists([]byte(name))
	if err != nil {
		return nil, head{}, err
	}
	data := bucket.Get(headKey)
	if data == nil {
		_, err := bucket.CreateBucket(cellsBucket)
		return bucket, head{}, err
	}
	h, err := decode[head](data)
	return bucket, h, err
}

// touchTable returns a run's table, and notes that the run has fed it.
func touchTable(tx *bolt.Tx, run Run) (*bolt.Bucket, head, error) {
	bucket, h, err := openTable(tx, run.Table)
	if err != nil || run.ID <= h.Newest {
		return bucket, h, err
	}
	h.Newest = run.ID
	if err := noteMatrix(tx, bucket, run); err != nil {
		return nil, h, err
	}
	return bucket, h, put(bucket, headKey, h)
}

// fedTable is the table that a run feeds, or else its baseline. The bucket is nil if it has neither.
type fedTable struct {
	bucket *bolt.Bucket
	head   head
}

func (c *commit) tableOf(run Run) (t fedTable, err error) {
	if t, ok := c.tables[run.ID]; ok {
		return t, nil
	}
	if run.Table == "" {
		return fedTable{bucket: c.tx.Bucket(tablesBucket).Bucket([]byte(run.Baseline))}, nil
	}
	t.bucket, t.head, err = touchTable(c.tx, run)
	c.tables[run.ID] = t
	return t, err
}

// updateTable compares a result with its cell's current one, and offers it to the table that the run feeds.
// Runs count in the order of their creation, not of their ending.
func (c *commit) updateTable(run Run, record *Record) error {
	t, err := c.tableOf(run)
	bucket := t.bucket
	if err != nil || bucket == nil {
		return err
	}
	cells, key := bucket.Bucket(cellsBucket), []byte(record.ID)
	cells.FillPercent = 0.9 // Cells come roughly in order.
	if record.Reused {
		record.ReusedAt = run.CreatedAt
	}
	data := cells.Get(key)
	if data == nil {
		if run.Table == "" || run.ID < t.head.Whole {
			return nil // The run feeds no table, or a newer run has retired the cell.
		}
		entry, err := firstEntry(c.tx, bucket, run, record)
		if err != nil {
			return err
		}
		return put(cells, key, &entry)
	}
	entry, err := decode[Entry](data)
	if err != nil {
		return err
	}
	if err := compare(c.tx, run, entry, &record.Result); err != nil {
		return err
	}
	if run.Table == "" {
		return nil
	}
	return put(cells, key, entry.with(*record))
}

// closeTable retires the cells that a whole run no longer had, and notes them in the run.
func closeTable(tx *bolt.Tx, run *Run) error {
	bucket, h, err := touchTable(tx, *run)
	if err != nil || run.Partial || run.Cancelled {
		return err
	}
	retired, err := retireCells(bucket, *run)
	if err != nil {
		return err
	}
	run.Retired = summarizeRetired(retired)
	for _, entry := range retired {
		if arch := entry.Current.Axes[matrix.AxisArch]; !slices.Contains(h.RetiredArchs, arch) {
			h.RetiredArchs = append(h.RetiredArchs, arch)
		}
	}
	if run.ID == h.Newest {
		if err := forgetMatrix(bucket); err != nil {
			return err
		}
	}
	if run.ID > h.Whole {
		h.Whole, h.WholeAt = run.ID, run.CreatedAt
	}
	return put(bucket, headKey, h)
}

// Tables lists the tables, the one most recently fed first.
func (s *Store) Tables() (names []string, err error) {
	newest := map[string]uint64{}
	err = s.view(func(tx *bolt.Tx) error {
		return tx.Bucket(tablesBucket).ForEachBucket(func(name []byte) error {
			h, err := decode[head](tx.Bucket(tablesBucket).Bucket(name).Get(headKey))
			names = append(names, string(name))
			newest[string(name)] = h.Newest
			return err
		})
	})
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(newest[b], newest[a]) })
	return names, err
}
