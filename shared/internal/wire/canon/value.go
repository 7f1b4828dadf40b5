package canon

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// encoder holds the buffers in which a Reader builds a canonical value. They
// are reused, so the only allocation for a value is its final copy.
type encoder struct {
	out      []byte
	maxBytes int
	// fields and names are stacks, with the entries of every open object.
	fields []field
	names  []byte
	spare  []byte // an object's fields while they are put in order
}

// field locates an object field: its decoded name in names, and its
// canonical "name":value in out.
type field struct {
	nameStart, nameEnd int
	start, end         int
}

func (e *encoder) name(m field) []byte { return e.names[m.nameStart:m.nameEnd] }

func (e *encoder) compare(a, b field) int { return bytes.Compare(e.name(a), e.name(b)) }

func (e *encoder) full() bool { return len(e.out) > e.maxBytes }

// Value reads any value, at most MaxDepth deep, and returns a copy in canonical
// form. It stops reading once that passes maxBytes, with an error that calls
// the value by noun.
func (r *Reader) Value(noun string, maxBytes int) []byte {
	return bytes.Clone(r.BorrowValue(noun, maxBytes))
}

// BorrowValue is Value without the copy: the Reader's next call overwrites the result.
func (r *Reader) BorrowValue(noun string, maxBytes int) []byte {
	if r.err != nil {
		return nil
	}
	e := &r.encoder
	e.out, e.fields, e.names, e.maxBytes = e.out[:0], e.fields[:0], e.names[:0], maxBytes
	depth := r.decoder.StackDepth()
	r.value(0)
	if r.err == nil && e.full() {
		r.failAt(r.pointerAtDepth(depth), "%s is over the limit of %d canonical bytes", noun, maxBytes)
	}
	if r.err != nil {
		return nil
	}
	return e.out
}

// pointerAtDepth cuts the current pointer down to its first depth tokens.
func (r *Reader) pointerAtDepth(depth int) jsontext.Pointer {
	var pointer jsontext.Pointer
	for _, token := range slices.Collect(r.decoder.StackPointer().Tokens())[:depth] {
		pointer = pointer.AppendToken(token)
	}
	return pointer
}

func (r *Reader) stopped() bool { return r.err != nil || r.encoder.full() }

// value encodes a value that lies within depth containers.
func (r *Reader) value(depth int) {
	switch kind := r.decoder.PeekKind(); kind {
	case '{', '[':
		r.token()
		switch {
		case depth == MaxDepth:
			r.Failf("more than %d containers are nested", MaxDepth)
		case kind == '{':
			r.object(depth + 1)
		default:
			r.array(depth + 1)
		}
	case '"':
		r.string(r.Raw())
	case '0':
		r.number(r.Raw())
	default:
		r.encoder.out = append(r.encoder.out, r.Raw()...)
	}
}

// string encodes a string token and returns its text. Without an escape, a
// valid token is canonical already.
func (r *Reader) string(quoted []byte) []byte {
	e := &r.encoder
	text := r.unquote(quoted)
	if len(text)+len(`""`) == len(quoted) {
		e.out = append(e.out, quoted...)
	} else {
		e.out, _ = jsontext.AppendQuote(e.out, text) // the decoder has checked its UTF-8
	}
	return text
}

func (r *Reader) number(token []byte) {
	if r.err == nil {
		var err error
		r.encoder.out, err = appendNumber(r.encoder.out, token)
		r.Check(err)
	}
}

func (r *Reader) array(depth int) {
	e := &r.encoder
	e.out = append(e.out, '[')
	for first := true; r.more(']'); first = false {
		if !first {
			e.out = append(e.out, ',')
		}
		if r.value(depth); r.stopped() {
			return
		}
	}
	r.token()
	e.out = append(e.out, ']')
}

func (r *Reader) object(depth int) {
	e := &r.encoder
	e.out = append(e.out, '{')
	firstField, firstName := len(e.fields), len(e.names)
	ascending := true
	for r.more('}') {
		later := len(e.fields) > firstField
		if later {
			e.out = append(e.out, ',')
		}
		m := r.field(depth)
		if r.stopped() {
			return
		}
		ascending = ascending && (!later || e.compare(e.fields[len(e.fields)-1], m) < 0)
		e.fields = append(e.fields, m)
	}
	r.token()
	if !ascending {
		r.reorder(e.fields[firstField:])
	}
	e.fields, e.names = e.fields[:firstField], e.names[:firstName]
	e.out = append(e.out, '}')
}

func (r *Reader) field(depth int) field {
	e := &r.encoder
	m := field{nameStart: len(e.names), start: len(e.out)}
	e.names = append(e.names, r.string(r.name())...)
	m.nameEnd = len(e.names)
	e.out = append(e.out, ':')
	if r.err == nil {
		r.value(depth)
	}
	m.end = len(e.out)
	return m
}

// reorder sorts the fields of the object that has just been read, and refuses
// duplicates. A byte moves once for each object around it, so at most MaxDepth times.
func (r *Reader) reorder(fields []field) {
	e := &r.encoder
	start := fields[0].start
	slices.SortFunc(fields, e.compare)
	e.spare = append(e.spare[:0], e.out[start:]...)
	e.out = e.out[:start]
	for i, m := range fields {
		if i > 0 {
			if e.compare(fields[i-1], m) == 0 {
				name := string(e.name(m))
				r.failAt(r.decoder.StackPointer().AppendToken(name), "duplicate key %.64q", name)
				return
			}
			e.out = append(e.out, ',')
		}
		e.out = append(e.out, e.spare[m.start-start:m.end-start]...)
	}
}
