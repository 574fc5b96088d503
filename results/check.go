package results

import (
	"encoding/json"
	"fmt"

	bolt "go.etcd.io/bbolt"
)

// Check reads the whole database, so that damage is found before anything is written over it.
func (s *Store) Check() error {
	return s.view(func(tx *bolt.Tx) (err error) {
		// This comes first, since bbolt's own check runs where a fault in the map would end the process.
		for _, name := range [][]byte{runsBucket, plansBucket, tasksBucket, resultsBucket, locksBucket, tablesBucket, memoryBucket, notesBucket} {
			if err := checkRecords(tx.Bucket(name)); err != nil {
				return fmt.Errorf("%w in %s", err, name)
			}
		}
		for fault := range tx.Check() {
			if err == nil {
				err = s.damaged(fault)
			}
		}
		return err
	})
}

func checkRecords(bucket *bolt.Bucket) error {
	if bucket == nil {
		return nil // An older format has fewer.
	}
	return bucket.ForEach(func(key, value []byte) error {
		switch {
		case value == nil:
			return checkRecords(bucket.Bucket(key))
		case !json.Valid(value):
			return errUnreadable
		}
		return nil
	})
}
