package results

import (
	"maps"
	"slices"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/test/testbed"
)

func TestAPlansMatrixIsItsOwnOrThatOfItsCells(t *testing.T) {
	cells := []matrix.Cell{{ID: `a"<é`, AllowFailure: true}, {ID: "b", Axes: matrix.Axes{"id": "c", "allow_failure": "true"}}}
	for _, test := range []struct {
		plan Plan
		want map[string]bool
	}{
		{Plan{}, nil},
		{Plan{Cells: []matrix.Cell{}}, nil},
		{Plan{Cells: cells}, map[string]bool{`a"<é`: true, "b": false}},
		{Plan{Cells: cells[1:], Matrix: map[string]bool{"b": false, "c": true}}, map[string]bool{"b": false, "c": true}},
	} {
		plan, err := test.plan.encode()
		testbed.Must(t, err)
		encoded, err := matrixOf(plan)
		testbed.Must(t, err)
		if got, err := decode[map[string]bool](encoded); err != nil || !maps.Equal(got, test.want) {
			t.Errorf("%s gave %s, %v", plan, encoded, err)
		}
		for end := range plan {
			if _, err := matrixOf(plan[:end]); err == nil {
				t.Errorf("%s was taken for a whole plan", plan[:end])
			}
		}
	}
}

// Earlier releases kept an open run's matrix beside its table's cells.
func TestAMatrixInItsOlderPlaceIsReadAndThenRemoved(t *testing.T) {
	inTable := func(store *Store, do func(*bolt.Bucket) error) {
		testbed.Must(t, store.update(func(tx *bolt.Tx) error { return do(tx.Bucket([]byte("tables")).Bucket([]byte("t"))) }))
	}
	first, second := openRun(1), openRun(2)
	first.Plan.Cells = []matrix.Cell{{ID: "a", AllowFailure: true}, {ID: "b"}, {ID: "c", AllowFailure: true}}
	second.Plan.Cells = []matrix.Cell{{ID: "a"}, {ID: "d"}}
	for name, next := range map[string]struct {
		batch    Batch
		untested []string
	}{
		"its run ends":    {Batch{Completed: []Record{record(1, "b", "pass"), record(1, "c", "pass")}, Ended: []OpenRun{first}}, nil},
		"a new run comes": {Batch{Started: []OpenRun{second}, Completed: []Record{record(2, "a", "pass")}}, []string{"d"}},
	} {
		t.Run(name, func(t *testing.T) {
			earlier := openStore(t, t.TempDir())
			testbed.Must(t, earlier.Commit(&Batch{Started: []OpenRun{first}, Completed: []Record{record(1, "a", "fail ran")}}))
			inTable(earlier, func(bucket *bolt.Bucket) error {
				testbed.Must(t, bucket.DeleteBucket([]byte("planned")))
				return bucket.Put([]byte("matrix"), []byte(`{"a":true,"b":false,"c":true}`))
			})

			store := openStore(t, asIfKilled(t, earlier))
			table, err := store.Table("t", newYear)
			testbed.Must(t, err)
			if len(table.Cells) != 1 || !table.Cells[0].AllowFailure || !slices.Equal(table.Untested, []string{"b"}) {
				t.Errorf("the table has the cells %+v, and %q are untested", table.Cells, table.Untested)
			}
			if open, err := store.OpenRuns(); err != nil || len(open) != 1 || len(open[0].Plan.Cells) != 3 {
				t.Errorf("the open runs are %+v, %v", open, err)
			}

			testbed.Must(t, store.Commit(&next.batch))
			if table, err := store.Table("t", newYear); err != nil || !slices.Equal(table.Untested, next.untested) {
				t.Errorf("%q are untested, %v; want %q", table.Untested, err, next.untested)
			}
			inTable(store, func(bucket *bolt.Bucket) error {
				if left := bucket.Get([]byte("matrix")); left != nil {
					t.Errorf("%s is left", left)
				}
				return nil
			})
		})
	}
}
