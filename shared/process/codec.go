package process

import (
	"slices"
	"strconv"

	"github.com/errand/errand/shared/internal/wire/canon"
)

// codec reads and writes one Go variable as JSON. The manifest is described
// once, as a tree of codecs, so its reading and its writing cannot disagree.
type codec struct {
	read func(*canon.Reader)
	// write appends the canonical spelling. It is nil for an optional value that is absent.
	write    func(dst []byte) []byte
	optional bool
}

// field is one field of a JSON object.
type field struct {
	name  string
	value codec
}

func text[T ~string](s *T) codec {
	return codec{
		read:  func(r *canon.Reader) { *s = T(r.Text()) },
		write: func(dst []byte) []byte { return canon.AppendString(dst, string(*s)) },
	}
}

func integer[T int | int64](n *T) codec {
	return codec{
		read:  func(r *canon.Reader) { *n = T(r.Int()) },
		write: func(dst []byte) []byte { return strconv.AppendInt(dst, int64(*n), 10) },
	}
}

func boolean(b *bool) codec {
	return codec{
		read:  func(r *canon.Reader) { *b = r.Bool() },
		write: func(dst []byte) []byte { return strconv.AppendBool(dst, *b) },
	}
}

// constant is a value that the format fixes. Reading any other is refused.
func constant[T comparable](codecOf func(*T) codec, only T) codec {
	read := func(r *canon.Reader) {
		var got T
		if codecOf(&got).read(r); got != only {
			r.Failf("only %#v is supported", only)
		}
	}
	return codec{read: read, write: codecOf(&only).write}
}

func list[T any](items *[]T, codecOf func(*T) codec) codec {
	read := func(r *canon.Reader) {
		for range r.Array() {
			var item T
			codecOf(&item).read(r)
			*items = append(*items, item)
		}
	}
	write := func(dst []byte) []byte {
		dst = append(dst, '[')
		for i := range *items {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = codecOf(&(*items)[i]).write(dst)
		}
		return append(dst, ']')
	}
	return codec{read: read, write: write}
}

// optional is a value that need not be read, and is written only if present is set. Reading it calls onRead first.
func optional(value codec, present bool, onRead func()) (c codec) {
	c.read = func(r *canon.Reader) {
		onRead()
		value.read(r)
	}
	c.optional = true
	if present {
		c.write = value.write
	}
	return c
}

// object reads its fields in any order and refuses others. It writes them in the order given.
func object(fields []field) codec {
	read := func(r *canon.Reader) {
		var required []string
		for _, f := range fields {
			if !f.value.optional {
				required = append(required, f.name)
			}
		}
		for name := range r.Object(required...) {
			if i := slices.IndexFunc(fields, func(f field) bool { return f.name == name }); i >= 0 {
				fields[i].value.read(r)
			} else {
				r.Unknown()
			}
		}
	}
	write := func(dst []byte) []byte {
		separator := byte('{')
		for _, f := range fields {
			if f.value.write != nil {
				dst = f.value.write(append(canon.AppendString(append(dst, separator), f.name), ':'))
				separator = ','
			}
		}
		return append(dst, '}')
	}
	return codec{read: read, write: write}
}
