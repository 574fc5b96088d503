package table

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
)

func FuzzCellsAreCutAsEncodingJSONWould(f *testing.F) {
	for _, seed := range []string{
		`{"name": "cells", "cells": [ {"id": "]"} , 1,[] ], "gate": "passed"}`, `{"cells": []}`, `{"c\u0065lls": [1]}`, `{"a": {"cells": [1]}}`,
		`{"cells": null}`, `{"cells": [1], "cells": [2]}`, `{"cells": [1], "cells": null}`, `{"cells": [1,]}`, `{"cells": [1`, `{"cells": [1]} {}`, `[1]`, "",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		cells, rest, err := cutCells(data)
		if err == nil && (!json.Valid(data) || !json.Valid(rest)) {
			t.Fatalf("it was taken for JSON, and left %q", rest)
		}
		var members map[string]json.RawMessage
		var want []json.RawMessage
		if json.Unmarshal(data, &members) != nil || json.Unmarshal(members["cells"], &want) != nil {
			return
		}
		same := slices.EqualFunc(cells, want, func(got []byte, want json.RawMessage) bool { return bytes.Equal(got, want) })
		if !same && (err == nil || bytes.Count(data, []byte("cells")) == 1) {
			t.Fatalf("got %q, %v, want %q", cells, err, want)
		}
	})
}
