package canon

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

const byteOrderMark = "\xef\xbb\xbf"

// Reader reads one JSON document in a single pass, without building a tree.
// Each method reads the next value. After the first error,
// methods return zero values and loops end, and Read reports it.
type Reader struct {
	source  bytes.Buffer // the one io.Reader that jsontext reads without copying
	decoder jsontext.Decoder
	err     *Error
	encoder encoder
	text    []byte // the latest string that had to be unescaped
}

var readers = sync.Pool{New: func() any { return new(Reader) }}

// Read calls read, which must consume exactly one value, and refuses anything
// after it. The Reader is only valid during the call. The error is an *Error.
func Read(src []byte, read func(*Reader)) error {
	return run(src, read, jsontext.AllowInvalidUTF8(false))
}

// Split is Read for a wrapper whose parts are taken with Raw and then each given
// to Read. It leaves checking UTF-8 to those calls, so one bad part does not fail the others.
func Split(src []byte, read func(*Reader)) error {
	return run(src, read, jsontext.AllowInvalidUTF8(true))
}

func run(src []byte, read func(*Reader), utf8Option jsontext.Options) error {
	if bytes.HasPrefix(src, []byte(byteOrderMark)) {
		return &Error{Detail: "invalid JSON: the input starts with a byte order mark"}
	}
	r := readers.Get().(*Reader)
	defer r.release()
	r.source = *bytes.NewBuffer(src)
	// Object and Value find duplicate names themselves, so the decoder need not look for them.
	r.decoder.Reset(&r.source, jsontext.AllowDuplicateNames(true), utf8Option)
	read(r)
	if r.err != nil {
		return r.err
	}
	end := r.decoder.InputOffset()
	if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return &Error{Detail: fmt.Sprintf("invalid JSON: trailing bytes after the value, which ends at byte %d", end)}
	}
	return nil
}

// release drops every reference to the input, so that the pool does not keep it alive.
func (r *Reader) release() {
	r.source, r.err = bytes.Buffer{}, nil
	r.decoder.Reset(&r.source)
	readers.Put(r)
}

// Failf refuses the value, or the field name, that was read last.
func (r *Reader) Failf(format string, args ...any) {
	r.failAt(r.decoder.StackPointer(), format, args...)
}

// Check refuses the value that was read last if err is not nil.
func (r *Reader) Check(err error) {
	if err != nil {
		pointer, detail := Explain(err)
		r.failAt(r.decoder.StackPointer()+jsontext.Pointer(pointer), "%s", detail)
	}
}

// Unknown refuses the field whose name Object has just yielded.
func (r *Reader) Unknown() {
	r.Failf("unknown field %.64q (names are case-sensitive)", r.decoder.StackPointer().LastToken())
}

func (r *Reader) failAt(pointer jsontext.Pointer, format string, args ...any) {
	if r.err == nil {
		r.err = &Error{Pointer: string(pointer), Detail: fmt.Sprintf(format, args...)}
	}
}

// Object yields the name of each field, and the loop's body reads its value.
// It refuses a repeated name, and the absence of a required one.
func (r *Reader) Object(required ...string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if !r.expect('{', "an object") {
			return
		}
		r.token()
		seen := map[string]bool{}
		for r.more('}') {
			name := string(r.unquote(r.name()))
			if seen[name] {
				r.Failf("duplicate key %.64q", name)
			}
			seen[name] = true
			if r.err != nil || !yield(name) {
				return
			}
		}
		r.token()
		for _, name := range required {
			if !seen[name] {
				r.failAt(r.decoder.StackPointer().AppendToken(name), "%s is required", name)
			}
		}
	}
}

// Array yields the index of each element, and the loop's body reads the element.
func (r *Reader) Array() iter.Seq[int] {
	return func(yield func(int) bool) {
		if !r.expect('[', "an array") {
			return
		}
		r.token()
		for index := 0; r.more(']'); index++ {
			if !yield(index) {
				return
			}
		}
		r.token()
	}
}

// Null reads the next value only if it is null, and reports whether it was.
func (r *Reader) Null() bool {
	return r.err == nil && r.decoder.PeekKind() == 'n' && r.token() == 'n'
}

// Text reads a string.
func (r *Reader) Text() string {
	if !r.expect('"', "a string") {
		return ""
	}
	return string(r.unquote(r.Raw()))
}

// Bool reads true or false.
func (r *Reader) Bool() bool {
	kind := r.token()
	if kind != 't' && kind != 'f' {
		r.Failf("expected true or false, not %s", describe(kind))
	}
	return kind == 't'
}

// Int reads an integer token that fits an int64.
func (r *Reader) Int() int64 {
	token := r.integer()
	n, err := strconv.ParseInt(string(token), 10, 64)
	if err != nil {
		r.Failf("the integer %.64s is out of range", token)
	}
	return n
}

// Uint reads an integer token that fits a uint64.
func (r *Reader) Uint() uint64 {
	token := r.integer()
	n, err := strconv.ParseUint(string(token), 10, 64)
	if err != nil {
		r.Failf("the integer %.64s is negative or too large", token)
	}
	return n
}

func (r *Reader) integer() []byte {
	if !r.expect('0', "an integer") {
		return nil
	}
	token := r.Raw()
	if isFloat(token) {
		r.Failf("expected an integer, not the float %.64s", token)
	}
	return token
}

// Raw returns the next value as it was written, checking only its syntax. The
// bytes are part of the input.
func (r *Reader) Raw() []byte {
	if r.err != nil {
		return nil
	}
	value, err := r.decoder.ReadValue()
	if err != nil {
		r.err = syntaxError(err)
	}
	return value
}

// name reads a field's name, still quoted.
func (r *Reader) name() []byte {
	if r.decoder.PeekKind() != '"' {
		r.token() // a syntax error, found without reading a whole container first
	}
	return r.Raw()
}

func (r *Reader) token() jsontext.Kind {
	if r.err != nil {
		return 0
	}
	token, err := r.decoder.ReadToken()
	if err != nil {
		r.err = syntaxError(err)
	}
	return token.Kind()
}

// more reports whether anything comes before the end of the container.
func (r *Reader) more(end jsontext.Kind) bool {
	return r.err == nil && r.decoder.PeekKind() != end
}

func (r *Reader) expect(kind jsontext.Kind, description string) bool {
	if r.err == nil && r.decoder.PeekKind() != kind {
		r.Failf("expected %s, not %s", description, describe(r.token()))
	}
	return r.err == nil
}

// unquote returns the text of a string token, valid until the next call.
func (r *Reader) unquote(quoted []byte) []byte {
	if r.err != nil {
		return nil
	}
	if !hasEscape(quoted) {
		return quoted[1 : len(quoted)-1]
	}
	r.text, _ = jsontext.AppendUnquote(r.text[:0], quoted) // the decoder has checked it
	return r.text
}

func hasEscape(quoted []byte) bool { return bytes.IndexByte(quoted, '\\') >= 0 }
