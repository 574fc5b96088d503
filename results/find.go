package results

import (
	"fmt"
	"slices"
	"strings"

	bolt "go.etcd.io/bbolt"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/yamlfile"
)

const mostSuggestions = 20

// NoSuchCellError means that a name fits no cell, or several.
type NoSuchCellError struct {
	name string
	// fitting is empty if none fits.
	fitting []string
	nearest string
}

func (e *NoSuchCellError) Error() string {
	if len(e.fitting) == 0 {
		return fmt.Sprintf("no cell is named %q; the nearest is %s", e.name, e.nearest)
	}
	shown := e.fitting[:min(len(e.fitting), mostSuggestions)]
	return fmt.Sprintf("%q fits %d cells; name one, such as:\n  %s", e.name, len(e.fitting), strings.Join(shown, "\n  "))
}

// Find returns the cell that has an ID, or the only one whose ID has all the parts of
// name. The table that was fed most recently comes first.
func (s *Store) Find(name string) (entry Entry, err error) {
	tables, err := s.Tables()
	if err != nil {
		return entry, err
	}
	err = s.view(func(tx *bolt.Tx) error {
		cellsOf := func(table string) *bolt.Bucket {
			return tx.Bucket(tablesBucket).Bucket([]byte(table)).Bucket(cellsBucket)
		}
		for _, table := range tables {
			if data := cellsOf(table).Get([]byte(name)); data != nil {
				entry, err = decode[Entry](data)
				return err
			}
		}
		var all []string
		for _, table := range tables {
			var fitting []string
			cursor := cellsOf(table).Cursor()
			for id, _ := cursor.First(); id != nil; id, _ = cursor.Next() {
				if all = append(all, string(id)); fits(name, string(id)) {
					fitting = append(fitting, string(id))
				}
			}
			if len(fitting) == 1 {
				entry, err = decode[Entry](cellsOf(table).Get([]byte(fitting[0])))
				return err
			}
			if len(fitting) > 1 {
				slices.SortFunc(fitting, matrix.CompareIDs)
				return &NoSuchCellError{name: name, fitting: fitting}
			}
		}
		nearest, _ := yamlfile.Nearest(name, all)
		return &NoSuchCellError{name: name, nearest: nearest}
	})
	return entry, err
}

// fits takes pytorch and pytorch-2 for pytorch-2.10, but not pytorch-2.1.
func fits(name, id string) bool {
	parts := strings.Split(id, "/")
	for wanted := range strings.SplitSeq(name, "/") {
		if !slices.ContainsFunc(parts, func(part string) bool {
			rest, ok := strings.CutPrefix(part, wanted)
			return ok && (rest == "" || strings.ContainsAny(rest[:1], "-.="))
		}) {
			return false
		}
	}
	return true
}
