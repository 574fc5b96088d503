package results

import (
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/gpumatrix/gpumatrix/matrix"
)

// Memory is something that one run found and a later one may reuse: findings, or a pass.
type Memory struct {
	Findings matrix.Findings `json:"findings,omitzero"`
	// Build is that of the gpumatrix that made the findings.
	Build string         `json:"build,omitempty"`
	Pass  matrix.Outcome `json:"pass,omitzero"`
	At    time.Time      `json:"at"`
	Logs  []string       `json:"logs,omitempty"`
}

// MemoryChange stores a memory or, if that is nil, removes one.
type MemoryChange struct {
	Key    string
	Memory *Memory
}

// Recall returns nil if there is no such memory, or it cannot be read. The work is then done again.
func (s *Store) Recall(key string) (memory *Memory) {
	err := s.view(func(tx *bolt.Tx) (err error) {
		if data := tx.Bucket(memoryBucket).Get([]byte(key)); data != nil {
			memory, err = decode[*Memory](data)
		}
		return err
	})
	if err != nil {
		return nil
	}
	return memory
}

func (c *commit) remember(change MemoryChange) error {
	if change.Memory == nil {
		return c.tx.Bucket(memoryBucket).Delete([]byte(change.Key))
	}
	return put(c.tx.Bucket(memoryBucket), []byte(change.Key), change.Memory)
}
