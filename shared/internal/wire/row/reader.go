package row

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

type schema struct {
	title     string
	columns   []column
	positions map[string]int
}

type column struct {
	process.Column
	// quoted is the name as JSON, and prefix is all that precedes the value in a canonical row.
	quoted, prefix []byte
}

func newSchema(title string, columns []process.Column) *schema {
	s := &schema{title: title, positions: make(map[string]int, len(columns))}
	opening := []byte("{")
	for position, c := range columns {
		quoted := canon.AppendString(nil, c.Name)
		s.columns = append(s.columns, column{Column: c, quoted: quoted, prefix: slices.Concat(opening, quoted, []byte(":"))})
		s.positions[c.Name] = position
		opening = []byte(",")
	}
	return s
}

// find locates a field's column. Rows mostly follow the schema's order, so it tries guess first.
func (s *schema) find(quoted []byte, guess int) (int, error) {
	if guess < len(s.columns) && bytes.Equal(quoted, s.columns[guess].quoted) {
		return guess, nil
	}
	name := unquote(quoted)
	position, found := s.positions[string(name)]
	if !found {
		return 0, refuse(string(name), "the %s has no column %s", s.title, excerpt(quoted))
	}
	return position, nil
}

// reader holds the canonical values of the row that it read last.
type reader struct {
	source  bytes.Buffer
	decoder jsontext.Decoder
	values  []byte
	// spans locate each column in values. No value is empty, so a zero end means not seen.
	spans   []span
	scratch []byte
}

type span struct{ start, end int }

var (
	readers = sync.Pool{New: func() any { return new(reader) }}
	// The spans already show a repeated column, which spares the decoder a set of names.
	allowDuplicateNames = jsontext.AllowDuplicateNames(true)
)

func newReader() *reader { return readers.Get().(*reader) }

func (r *reader) release() { readers.Put(r) }

func (r *reader) read(s *schema, src []byte) error {
	r.source = *bytes.NewBuffer(src)
	r.decoder.Reset(&r.source, allowDuplicateNames)
	r.values = r.values[:0]
	r.spans = append(r.spans[:0], make([]span, len(s.columns))...)

	opening, err := r.decoder.ReadToken()
	if err != nil {
		return r.malformed(err)
	}
	if opening.Kind() != '{' {
		return task.ErrInvalidInput.Problemf("must be a JSON object with the columns of the %s", s.title)
	}
	for position := 0; r.decoder.PeekKind() != '}'; position++ {
		if position, err = r.readField(s, position); err != nil {
			return err
		}
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		return r.malformed(err)
	}
	if len(bytes.TrimLeft(src[r.decoder.InputOffset():], " \t\r\n")) > 0 {
		return task.ErrInvalidInput.Problemf("more follows the end of the JSON object")
	}
	return r.fillAbsent(s)
}

func (r *reader) readField(s *schema, guess int) (position int, err error) {
	name, err := r.decoder.ReadValue()
	if err != nil {
		return 0, r.malformed(err)
	}
	if position, err = s.find(name, guess); err != nil {
		return 0, err
	}
	column := &s.columns[position]
	if r.spans[position].end != 0 {
		return 0, refuse(column.Name, "column %q is given twice", column.Name)
	}
	value, err := r.decoder.ReadValue()
	if err != nil {
		return 0, r.malformed(err)
	}
	values, err := appendValue(r.values, &column.Column, value)
	if err != nil {
		return 0, refuse(column.Name, "column %q: %s %v", column.Name, excerpt(value), err)
	}
	r.keep(position, values)
	return position, nil
}

func (r *reader) fillAbsent(s *schema) error {
	for position := range s.columns {
		if r.spans[position].end != 0 {
			continue
		}
		if column := &s.columns[position]; !column.Nullable {
			return refuse(column.Name, "column %q is missing", column.Name)
		}
		r.keep(position, append(r.values, "null"...))
	}
	return nil
}

// keep records what was appended to r.values as a column's value.
func (r *reader) keep(position int, values []byte) {
	r.spans[position] = span{len(r.values), len(values)}
	r.values = values
}

func (r *reader) value(position int) []byte {
	return r.values[r.spans[position].start:r.spans[position].end]
}

func (r *reader) appendRow(dst []byte, s *schema) []byte {
	for position := range s.columns {
		dst = append(append(dst, s.columns[position].prefix...), r.value(position)...)
	}
	return append(dst, '}')
}

func (r *reader) malformed(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return task.ErrInvalidInput.Problemf("not valid JSON: %v", syntax.Err).At(string(syntax.JSONPointer))
	}
	if errors.Is(err, io.EOF) {
		return task.ErrInvalidInput.Problemf("is empty, and must be a JSON object")
	}
	return task.ErrInvalidInput.Problemf("not valid JSON: %v", err)
}

func refuse(column, format string, args ...any) error {
	return task.ErrInvalidInput.Problemf(format, args...).At(string(jsontext.Pointer("").AppendToken(column)))
}
