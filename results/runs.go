package results

import (
	"encoding/json"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/gpumatrix/gpumatrix/matrix"
)

// Run is one execution of a matrix.
type Run struct {
	ID   uint64 `json:"id"`
	Name string `json:"name"`
	// Table names the table that the run feeds, or is empty if it feeds none.
	Table  string        `json:"table,omitempty"`
	Gate   matrix.Gate   `json:"gate"`
	Recipe matrix.Recipe `json:"recipe"`
	Test   matrix.Test   `json:"test"`
	// Platform is for the cells that name none.
	Platform string `json:"platform"`
	// Partial is whether cells of the matrix were left out.
	Partial   bool      `json:"partial,omitempty"`
	Cancelled bool      `json:"cancelled,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

// Plan is the work of a run. It is kept until the run ends.
type Plan struct {
	Cells []matrix.Cell `json:"cells"`
	// Source is the name that AddSource gave the user's folder.
	Source string `json:"source,omitempty"`
	// SourceDigest is equal for folders with the same content.
	SourceDigest string `json:"source_digest,omitempty"`
	NoReuse      bool   `json:"no_reuse,omitempty"`
	// ResolveOnly stops each cell once it has a lock.
	ResolveOnly bool `json:"resolve_only,omitempty"`
}

// Record is a result, with the names of its logs.
type Record struct {
	matrix.Result
	Logs []string `json:"logs,omitempty"`
}

// OpenRun is a run that has not ended, with all that is needed to go on with it.
type OpenRun struct {
	Run  Run
	Plan Plan
	// Tasks holds what the scheduler last saved of each task, by its ID.
	Tasks map[string]json.RawMessage
}

// Run returns a run that has been committed.
func (s *Store) Run(id uint64) (run Run, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		run, err = readRun(tx, id)
		return err
	})
	return run, err
}

func readRun(tx *bolt.Tx, id uint64) (Run, error) {
	return decode[Run](tx.Bucket(runsBucket).Get(number(id)))
}

// LastRunID is the highest ID that a run has had, or 0.
func (s *Store) LastRunID() (id uint64, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		id = tx.Bucket(runsBucket).Sequence()
		return nil
	})
	return id, err
}

// OpenRuns returns the runs that have not ended, oldest first.
func (s *Store) OpenRuns() (runs []OpenRun, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		return tx.Bucket(plansBucket).ForEach(func(key, plan []byte) (err error) {
			open := OpenRun{Tasks: map[string]json.RawMessage{}}
			if open.Run, err = decode[Run](tx.Bucket(runsBucket).Get(key)); err != nil {
				return err
			}
			if open.Plan, err = decode[Plan](plan); err != nil {
				return err
			}
			runs = append(runs, open)
			return tx.Bucket(tasksBucket).Bucket(key).ForEach(func(id, data []byte) (err error) {
				open.Tasks[string(id)], err = decode[json.RawMessage](data)
				return err
			})
		})
	})
	return runs, err
}

// Results returns a run's results in the order in which they settled, less the first skip.
func (s *Store) Results(run uint64, skip int) (results []matrix.Result, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		results, err = readResults(tx, run, skip)
		return err
	})
	return results, err
}

func readResults(tx *bolt.Tx, run uint64, skip int) (results []matrix.Result, err error) {
	cursor := tx.Bucket(resultsBucket).Bucket(number(run)).Cursor()
	for key, data := cursor.Seek(number(uint64(skip) + 1)); key != nil; key, data = cursor.Next() {
		result, err := decode[matrix.Result](data)
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}

// Lock returns a lock that a result names.
func (s *Store) Lock(id string) (lock matrix.Lock, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		lock, err = decode[matrix.Lock](tx.Bucket(locksBucket).Get([]byte(id)))
		return err
	})
	return lock, err
}

// Archs lists each architecture that a worker has had.
func (s *Store) Archs() (archs []string, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		return tx.Bucket(archsBucket).ForEach(func(arch, _ []byte) error {
			archs = append(archs, string(arch))
			return nil
		})
	})
	return archs, err
}

// ForgetArch removes an architecture from Archs, until a worker has it again.
func (s *Store) ForgetArch(arch string) error {
	return s.update(func(tx *bolt.Tx) error { return tx.Bucket(archsBucket).Delete([]byte(arch)) })
}
