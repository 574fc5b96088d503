package conda

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gpumatrix/gpumatrix/internal/fastjson"
)

// recordSections are the members of a repodata.json that hold records.
var recordSections = []string{"packages", "packages.conda"}

// layout describes one repodata.json.
type layout struct {
	// stem is as in repodata.
	stem string
	// members is those of its top level, in order.
	members []member
	// records holds each package's, by its name in lower case.
	records map[string][]span
	// unfamiliar is set if it may have records that were not found.
	unfamiliar bool
}

type member struct {
	span
	// section is its name if it is one of recordSections.
	section string
}

// span is the bytes of an object's member, from its name to the end of its value.
type span struct{ start, end int64 }

func (l *layout) withFile(use func(*os.File) error) error {
	file, err := os.Open(l.stem + ".json")
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

func (l *layout) scan(content io.Reader) error {
	l.records = map[string][]span{}
	d := fastjson.NewScanner(content)
	err := fastjson.EachMember(d, func(quoted jsontext.Value, start int64) (err error) {
		var section string
		if name := fastjson.Unquote(quoted); slices.Contains(recordSections, name) && d.PeekKind() == '{' {
			section, err = name, fastjson.EachMember(d, func(_ jsontext.Value, start int64) error { return l.scanRecord(d, start) })
		} else {
			var value jsontext.Value
			value, err = d.ReadValue()
			l.unfamiliar = l.unfamiliar || bytes.Contains(value, []byte(`"depends"`))
		}
		l.members = append(l.members, member{span{start, d.InputOffset()}, section})
		return err
	})
	if err != nil && !errors.Is(err, io.EOF) { // An empty file is a channel with no packages.
		return err
	}
	return fastjson.CheckEnd(d)
}

func (l *layout) scanRecord(d *jsontext.Decoder, start int64) error {
	var name string
	err := fastjson.EachMember(d, func(quoted jsontext.Value, _ int64) error {
		isName := string(quoted) == `"name"`
		value, err := d.ReadValue()
		if isName {
			name = strings.ToLower(fastjson.Unquote(value))
		}
		return err
	})
	l.unfamiliar = l.unfamiliar || name == ""
	l.records[name] = append(l.records[name], span{start, d.InputOffset()})
	return err
}

// extract returns the repodata with only some packages' records, in their order, since that breaks the solver's ties.
func (l *layout) extract(content io.ReaderAt, names nameSet) ([]byte, error) {
	var kept []span
	for name := range names {
		kept = append(kept, l.records[name]...)
	}
	slices.SortFunc(kept, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	text := bytes.NewBufferString("{")
	var err error
	for i, m := range l.members {
		if i > 0 {
			text.WriteByte(',')
		}
		if m.section == "" {
			err = errors.Join(err, m.copy(text, content))
			continue
		}
		text.WriteString(`"` + m.section + `":`)
		within := slices.DeleteFunc(slices.Clone(kept), func(s span) bool { return s.start < m.start || s.end > m.end })
		err = errors.Join(err, copyObject(text, content, within))
	}
	return append(text.Bytes(), '}'), err
}

func copyObject(text *bytes.Buffer, content io.ReaderAt, members []span) error {
	text.WriteByte('{')
	for i, s := range members {
		if i > 0 {
			text.WriteByte(',')
		}
		if err := s.copy(text, content); err != nil {
			return err
		}
	}
	return text.WriteByte('}')
}

func (s span) copy(text *bytes.Buffer, content io.ReaderAt) error {
	_, err := io.CopyN(text, io.NewSectionReader(content, s.start, s.end-s.start), s.end-s.start)
	return err
}
