// Package input reads the files that users give to the command line.
package input

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// File is an open text file. It reads as UTF-8 without a byte-order mark; bad
// bytes are left as they are, for the reader of the format to refuse.
type File struct {
	io.Reader
	io.Closer
	// Name is what messages call the file.
	Name string
}

// Open opens the file at path, or stdin if path is "-".
func Open(path string, stdin io.Reader) (*File, error) {
	if path == "-" {
		return newFile("standard input", io.NopCloser(stdin)), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return newFile(path, file), nil
}

func newFile(name string, source io.ReadCloser) *File {
	return &File{Reader: transform.NewReader(source, unicode.BOMOverride(transform.Nop)), Closer: source, Name: name}
}

// ErrTooLong is the cause of the error for a file or a line past its limit.
var ErrTooLong = errors.New("too long")

// ReadAll returns the rest of the file, and stops as soon as that exceeds maxBytes.
func (f *File) ReadAll(maxBytes int) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(f, int64(maxBytes)+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxBytes {
		return nil, fmt.Errorf("%s is %w: the limit is %d bytes", f.Name, ErrTooLong, maxBytes)
	}
	return text, nil
}
