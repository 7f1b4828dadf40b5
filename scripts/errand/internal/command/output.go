package command

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/errand/errand/shared/worker"
)

const (
	// maxMessageBytes keeps a failure's message under the 2 KiB that the service stores.
	// The service would cut off the end of a longer one, which usually names the cause.
	maxMessageBytes = 1900
	maxLogLineBytes = 16 << 10
)

// output collects standard output, and stops a command that writes too much.
type output struct {
	text     []byte
	overflow func(error)
}

func (o *output) Write(text []byte) (int, error) {
	if len(o.text)+len(text) > maxOutputBytes {
		o.overflow(worker.Permanent(fmt.Errorf("the command wrote more than %d bytes to standard output", maxOutputBytes)))
	} else {
		o.text = append(o.text, text...)
	}
	return len(text), nil
}

// errorOutput logs standard error line by line and remembers its end.
type errorOutput struct {
	log  func(line string)
	line []byte
	tail []byte
}

func (e *errorOutput) Write(text []byte) (int, error) {
	e.tail = lastBytes(append(e.tail, text...), maxMessageBytes)
	for piece := range bytes.Lines(text) {
		e.line = append(e.line, piece...)
		if bytes.HasSuffix(piece, []byte("\n")) || len(e.line) >= maxLogLineBytes {
			e.flush()
		}
	}
	return len(text), nil
}

func (e *errorOutput) flush() {
	if line := bytes.TrimRight(e.line, "\r\n"); len(line) > 0 {
		e.log(string(line))
	}
	e.line = e.line[:0]
}

// end returns at most the last limit bytes. Bytes that are not UTF-8 become "?", which cannot make the text longer.
func (e *errorOutput) end(limit int) string {
	return strings.TrimSpace(strings.ToValidUTF8(string(lastBytes(e.tail, limit)), "?"))
}

func lastBytes(text []byte, limit int) []byte { return text[max(0, len(text)-max(0, limit)):] }
