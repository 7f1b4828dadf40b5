package machine

import (
	"encoding/binary"
	"errors"
)

// ErrDamaged reports stored bytes that this package did not write.
var ErrDamaged = errors.New("damaged batch or state")

func appendBytes[T string | []byte](dst []byte, value T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

func appendOptional(dst []byte, value *int64) []byte {
	if value == nil {
		return append(dst, 0)
	}
	return binary.AppendVarint(append(dst, 1), *value)
}

// reader takes varints and byte strings apart. Once damaged, it returns zeros.
type reader struct {
	rest    []byte
	damaged bool
}

func (r *reader) fail() { r.rest, r.damaged = nil, true }

func (r *reader) skip(n int) {
	if n <= 0 {
		r.fail()
		return
	}
	r.rest = r.rest[n:]
}

func (r *reader) signed() int64 {
	value, n := binary.Varint(r.rest)
	r.skip(n)
	return value
}

func (r *reader) unsigned() uint64 {
	value, n := binary.Uvarint(r.rest)
	r.skip(n)
	return value
}

// count reads a number of things that each take a byte or more, so it is safe to allocate by.
func (r *reader) count() int {
	n := r.unsigned()
	if n > uint64(len(r.rest)) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *reader) bytes() []byte {
	n := r.count()
	value := r.rest[:n:n]
	r.rest = r.rest[n:]
	return value
}

func (r *reader) optional() *int64 {
	if r.unsigned() == 0 {
		return nil
	}
	return new(r.signed())
}
