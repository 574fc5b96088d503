package results

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	bolt "go.etcd.io/bbolt"

	"github.com/gpumatrix/gpumatrix/internal/fastjson"
)

// noteMatrix keeps the cells that a run's matrix has, since the run may test only some, or never end.
func noteMatrix(tx *bolt.Tx, bucket *bolt.Bucket, run Run) error {
	plan := tx.Bucket(plansBucket).Get(number(run.ID))
	if plan == nil {
		return nil // A run that Seed made has no plan.
	}
	mayFail, err := matrixOf(plan)
	if err != nil {
		return fmt.Errorf("%w: %w", errUnreadable, err)
	}
	if err := forgetMatrix(bucket); err != nil {
		return err
	}
	planned, err := bucket.CreateBucket(plannedBucket)
	if err != nil {
		return err
	}
	return planned.Put(matrixKey, mayFail)
}

// matrixOf returns an encoded plan's Matrix or, if it has none, the same for its Cells.
// Decoding a large plan would be the peak of the server's memory.
func matrixOf(plan []byte) ([]byte, error) {
	var own, ofCells []byte
	d := fastjson.NewScanner(bytes.NewReader(plan))
	err := fastjson.EachMember(d, func(name jsontext.Value, _ int64) (err error) {
		switch member := string(name); {
		case member == `"matrix"` && d.PeekKind() == '{':
			own, err = copyValue(d, own)
		case member == `"cells"` && d.PeekKind() == '[':
			ofCells, err = matrixMembers(d)
		default:
			err = d.SkipValue()
		}
		return err
	})
	if own != nil {
		return own, err
	}
	return fmt.Appendf(nil, "{%s}", ofCells), err
}

// matrixMembers reads a list of cells, and writes "ID":MAY_FAIL for each, with commas between.
func matrixMembers(d *jsontext.Decoder) (members []byte, err error) {
	if _, err := d.ReadToken(); err != nil {
		return nil, err
	}
	var id, mayFail []byte
	readMember := func(name jsontext.Value, _ int64) (err error) {
		switch string(name) {
		case `"id"`:
			id, err = copyValue(d, id)
		case `"allow_failure"`:
			mayFail, err = copyValue(d, mayFail)
		default:
			err = d.SkipValue()
		}
		return err
	}
	for d.PeekKind() != ']' {
		mayFail = append(mayFail[:0], "false"...)
		if err := fastjson.EachMember(d, readMember); err != nil {
			return nil, err
		}
		members = fmt.Appendf(members, "%s:%s,", id, mayFail)
	}
	_, err = d.ReadToken()
	return bytes.TrimSuffix(members, []byte(",")), err
}

func copyValue(d *jsontext.Decoder, into []byte) ([]byte, error) {
	value, err := d.ReadValue()
	return append(into[:0], value...), err
}

func forgetMatrix(bucket *bolt.Bucket) error {
	if bucket.Bucket(plannedBucket) != nil {
		return bucket.DeleteBucket(plannedBucket)
	}
	return bucket.Delete(matrixKey)
}

// readMatrix returns what noteMatrix has stored, or nil.
func readMatrix(bucket *bolt.Bucket) (mayFail map[string]bool, err error) {
	data := cmp.Or(bucket.Bucket(plannedBucket), bucket).Get(matrixKey)
	if data == nil {
		return nil, nil
	}
	return decode[map[string]bool](data)
}
