// Package fastjson is encoding/json for the places where thousands of values pass, as a table's cells do.
// It gives the same bytes and the same values, several times faster. Its functions are safe for concurrent use.
// It also scans large files that may come from anyone, without decoding them.
package fastjson

import (
	standard "encoding/json"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-json"
)

// lenient makes jsontext accept what encoding/json does.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// Marshal is json.Marshal.
func Marshal(value any) ([]byte, error) { return json.Marshal(value) }

// Unmarshal is json.Unmarshal, for what gpumatrix wrote itself.
func Unmarshal(data []byte, value any) error { return json.Unmarshal(data, value) }

// UnmarshalUntrusted is Unmarshal for anyone's bytes. The fast decoder reads without checking bounds,
// so it is given only what jsontext has found to be well formed.
func UnmarshalUntrusted(data []byte, value any) error {
	if !jsontext.Value(data).IsValid(lenient...) {
		return standard.Unmarshal(data, value) // It says what is wrong.
	}
	return json.Unmarshal(data, value)
}

// Valid is json.Valid, for what gpumatrix wrote itself.
func Valid(data []byte) bool { return json.Valid(data) }

// NewEncoder is json.NewEncoder.
func NewEncoder(w io.Writer) *json.Encoder { return json.NewEncoder(w) }
