package results

import (
	"encoding/json"

	bolt "go.etcd.io/bbolt"

	"github.com/gpumatrix/gpumatrix/matrix"
)

// recordsPerRelease is some megabytes of them. See releasePages.
const recordsPerRelease = 2048

// Batch is the changes of one commit. They are applied in the order of its fields.
type Batch struct {
	Archs []string
	// Hosts are those of workers that have joined.
	Hosts   []string
	Starts  []StartChange
	Started []OpenRun
	// Narrowed is the runs that have had cells taken out of their plans.
	Narrowed []OpenRun
	// Cancelled is the runs that were cancelled, which may end only in a later batch.
	Cancelled    []Run
	Tasks        []TaskState
	Locks        []matrix.Lock
	ReuseChanges []ReuseChange
	Completed    []Record
	Ended        []OpenRun
	// GoneWorkers replaces the scheduler's list of the workers that are gone, unless it is nil.
	GoneWorkers json.RawMessage
	// Logs are those that the batch's tasks and results are the first to name. The live logs that they replace are then dropped.
	Logs []string
}

// TaskState is what the scheduler wants back of a task after a restart. A nil State deletes what was stored.
type TaskState struct {
	Run   uint64
	ID    string
	State any
}

// Empty reports whether there is nothing to commit.
func (b *Batch) Empty() bool {
	runs := len(b.Started) + len(b.Narrowed) + len(b.Cancelled) + len(b.Ended)
	workers := len(b.Archs) + len(b.Hosts) + len(b.GoneWorkers) + len(b.Starts)
	return runs+workers+len(b.Tasks)+len(b.Locks)+len(b.ReuseChanges)+len(b.Completed) == 0
}

// Commit writes all of a batch or, if it fails, none.
func (s *Store) Commit(batch *Batch) error {
	err := s.update(func(tx *bolt.Tx) error {
		c := newCommit(tx, s.summaries)
		each(&c, batch.Archs, func(arch string) error { return tx.Bucket(archsBucket).Put([]byte(arch), []byte{}) })
		each(&c, batch.Hosts, func(host string) error { return s.Hosts().put(tx, host, true) })
		each(&c, batch.Starts, func(change StartChange) error { return s.changeStart(tx, change) })
		each(&c, batch.Started, c.start)
		each(&c, batch.Narrowed, c.putPlan)
		each(&c, batch.Cancelled, c.putRun)
		each(&c, batch.Tasks, c.putTask)
		each(&c, batch.Locks, c.putLock)
		each(&c, batch.ReuseChanges, c.putReuseEntry)
		each(&c, batch.Completed, c.addRecord)
		each(&c, batch.Ended, c.end)
		if c.err != nil || batch.GoneWorkers == nil {
			return c.err
		}
		return s.workers().put(tx, goneWorkersKey, batch.GoneWorkers)
	})
	if err != nil {
		return err
	}
	for _, name := range batch.Logs {
		s.logs.short.forget(replacedLiveLog(name))
	}
	for _, ended := range batch.Ended {
		s.RemoveSource(ended.Plan.Source)
		s.CloseLog(ended.Run.ID)
	}
	return nil
}

type commit struct {
	tx *bolt.Tx
	// runs and tables are by the ID of a run, so that each is read once.
	runs      map[uint64]Run
	tables    map[uint64]fedTable
	summaries summaries
	err       error
}

func newCommit(tx *bolt.Tx, kept summaries) commit {
	return commit{tx: tx, runs: map[uint64]Run{}, tables: map[uint64]fedTable{}, summaries: kept}
}

// each applies changes until the commit has failed.
func each[T any](c *commit, changes []T, apply func(T) error) {
	for i := 0; i < len(changes) && c.err == nil; i++ {
		c.err = apply(changes[i])
	}
}

func (c *commit) start(open OpenRun) error {
	key := number(open.Run.ID)
	for _, parent := range [][]byte{tasksBucket, resultsBucket} {
		if _, err := c.tx.Bucket(parent).CreateBucket(key); err != nil {
			return err
		}
	}
	if open.Run.Key != "" {
		if err := c.tx.Bucket(keysBucket).Put([]byte(open.Run.Key), key); err != nil {
			return err
		}
	}
	if err := c.putPlan(open); err != nil {
		return err
	}
	return c.tx.Bucket(runsBucket).SetSequence(open.Run.ID)
}

func (c *commit) putPlan(open OpenRun) error {
	key := number(open.Run.ID)
	plan, err := open.Plan.encode()
	if err != nil {
		return err
	}
	if err := c.tx.Bucket(plansBucket).Put(key, plan); err != nil {
		return err
	}
	return c.putRun(open.Run)
}

func (c *commit) putRun(run Run) error { return put(c.tx.Bucket(runsBucket), number(run.ID), run) }

func (c *commit) putTask(task TaskState) error {
	bucket := c.tx.Bucket(tasksBucket).Bucket(number(task.Run))
	if task.State == nil {
		return bucket.Delete([]byte(task.ID))
	}
	return put(bucket, []byte(task.ID), task.State)
}

// run reads each run once in a commit.
func (c *commit) run(id uint64) (Run, error) {
	if run, ok := c.runs[id]; ok {
		return run, nil
	}
	run, err := readRun(c.tx, id)
	if err != nil {
		return Run{}, err
	}
	c.runs[id] = run
	return run, nil
}

func (c *commit) addRecord(record Record) error {
	run, err := c.run(record.Run)
	if err != nil {
		return err
	}
	if err := c.updateTable(run, &record); err != nil {
		return err
	}
	bucket := c.tx.Bucket(resultsBucket).Bucket(number(run.ID))
	bucket.FillPercent = 1 // Keys only ever grow.
	sequence, err := bucket.NextSequence()
	if err != nil {
		return err
	}
	if sequence%recordsPerRelease == 0 {
		releasePages(c.tx)
	}
	c.summaries.add(run.ID, sequence, record.Result)
	return put(bucket, number(sequence), &record)
}

func (c *commit) end(open OpenRun) error {
	run := open.Run
	ids, err := c.summaries.end(c.tx, &run)
	if err != nil {
		return err
	}
	if err := putCellIndex(c.tx, run.ID, ids); err != nil {
		return err
	}
	if run.Table != "" && run.NoCells == "" {
		if err := closeTable(c.tx, &run); err != nil {
			return err
		}
	}
	key := number(run.ID)
	if err := c.tx.Bucket(plansBucket).Delete(key); err != nil {
		return err
	}
	if err := c.tx.Bucket(tasksBucket).DeleteBucket(key); err != nil {
		return err
	}
	return c.putRun(run)
}
