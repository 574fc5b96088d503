package fastjson

import (
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// NewScanner reads anyone's JSON piece by piece, and checks its syntax as it goes. It does not copy a *bytes.Buffer.
func NewScanner(r io.Reader) *jsontext.Decoder { return jsontext.NewDecoder(r, lenient...) }

// EachMember reads a value. If that is an object, visit must read the value of each member, whose name it is given until then.
func EachMember(d *jsontext.Decoder, visit func(quoted jsontext.Value, start int64) error) error {
	if d.PeekKind() != '{' {
		_, err := d.ReadValue()
		return err
	}
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != '}' {
		var quoted jsontext.Value
		if quoted, err = d.ReadValue(); err == nil {
			err = visit(quoted, d.InputOffset()-int64(len(quoted)))
		}
	}
	if err != nil {
		return err
	}
	_, err = d.ReadToken()
	return err
}

// CheckEnd returns an error unless all has been read.
func CheckEnd(d *jsontext.Decoder) error {
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("something follows its end")
	}
	return nil
}

// Unquote returns "" for a value that is not a string.
func Unquote(value jsontext.Value) string {
	text, _ := jsontext.AppendUnquote(nil, value)
	return string(text)
}
