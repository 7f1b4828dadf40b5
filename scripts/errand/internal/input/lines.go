package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"iter"
)

// jsonSpace is the white space that JSON allows around a value.
const jsonSpace = " \t\r\n"

// Line is a piece of a file and the place where it starts.
type Line struct {
	// Number counts from 1, blank lines included, as an editor does.
	Number int
	Text   []byte
}

// Lines yields the lines that are not blank, without their ends: LF, CRLF or
// CR. The caller may keep them. An error, such as a line of more than
// maxBytes, is the last thing yielded.
func (f *File) Lines(maxBytes int) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		scanner := bufio.NewScanner(f)
		scanner.Buffer(nil, maxBytes+len("\r\n"))
		scanner.Split(lineSplitter(maxBytes))
		number := 1
		for ; scanner.Scan(); number++ {
			if !isBlank(scanner.Bytes()) && !yield(Line{number, bytes.Clone(scanner.Bytes())}, nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Line{}, fmt.Errorf("%s, line %d is %w: the limit is %d bytes", f.Name, number, ErrTooLong, maxBytes))
		} else if err != nil {
			yield(Line{}, err)
		}
	}
}

func isBlank(text []byte) bool { return len(bytes.TrimLeft(text, jsonSpace)) == 0 }

// lineSplitter splits at LF, CRLF or CR. It remembers how far it has searched, so that a long line that
// arrives in small reads is searched only once.
func lineSplitter(maxBytes int) bufio.SplitFunc {
	end := 0
	return func(data []byte, atEOF bool) (advance int, line []byte, err error) {
		for end < len(data) && data[end] != '\n' && data[end] != '\r' {
			end++
		}
		rest := data[end:]
		switch {
		case end > maxBytes:
			return 0, nil, bufio.ErrTooLong
		case len(data) == 0, !atEOF && (len(rest) == 0 || string(rest) == "\r"):
			return 0, nil, nil
		case bytes.HasPrefix(rest, []byte("\r\n")):
			advance = end + 2
		default:
			advance = min(end+1, len(data))
		}
		line, end = data[:end], 0
		return advance, line, nil
	}
}
