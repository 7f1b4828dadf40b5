// Package canon reads JSON strictly and writes it in Errand's canonical form.
//
// The form is compact, with keys sorted by their decoded UTF-8 bytes, the
// fewest escapes, exact integers and floats in their shortest digits. It is not
// RFC 8785. Stored hashes depend on it, so it never changes.
package canon

import "github.com/go-json-experiment/json/jsontext"

// MaxDepth is the most containers that a value may nest.
const MaxDepth = 64

// Value reads src as one JSON value and returns its canonical bytes, of which
// there may be at most maxBytes. The error is an *Error.
func Value(src []byte, maxBytes int) ([]byte, error) {
	var value []byte
	if err := Read(src, func(r *Reader) { value = r.Value("the value", maxBytes) }); err != nil {
		return nil, err
	}
	return value, nil
}

// AppendString appends s as a canonical JSON string. The caller has checked
// that s is valid UTF-8; a byte that is not becomes U+FFFD.
func AppendString(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // its only error is invalid UTF-8
	return dst
}
