package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Documents yields the JSON texts of a file that is either JSON Lines or one
// value spread over many lines. It is the latter if its first line opens a
// value and leaves it open. The texts are not checked.
func (f *File) Documents(maxBytes int) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		var spread *Line
		previous := 0
		for line, err := range f.Lines(maxBytes) {
			switch {
			case err != nil:
				yield(Line{}, err)
				return
			case spread != nil:
				// Blank lines are put back, so that a fault keeps its line number.
				if len(spread.Text)+line.Number-previous+len(line.Text) > maxBytes {
					yield(Line{}, fmt.Errorf("%s, line %d opens a value that is %w: the limit is %d bytes",
						f.Name, spread.Number, ErrTooLong, maxBytes))
					return
				}
				spread.Text = append(spread.Text, bytes.Repeat([]byte("\n"), line.Number-previous)...)
				spread.Text = append(spread.Text, line.Text...)
			case previous == 0 && line.LeavesValueOpen():
				spread = &line
			case !yield(line, nil):
				return
			}
			previous = line.Number
		}
		if spread != nil {
			yield(*spread, nil)
		}
	}
}

// LeavesValueOpen reports whether the text starts a JSON value that a further
// line could continue.
func (l Line) LeavesValueOpen() bool {
	withEnd := io.MultiReader(bytes.NewReader(l.Text), bytes.NewReader([]byte("\n")))
	err := jsontext.NewDecoder(withEnd, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)).SkipValue()
	return errors.Is(err, io.ErrUnexpectedEOF)
}

// SyntaxError is the place where a text stops being one JSON value.
type SyntaxError struct {
	// Line and Column count from 1; Column counts characters.
	Line, Column int
	Cause        string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Cause)
}

// Syntax returns the first fault that keeps the text from being exactly one
// JSON value, or nil if it has none.
func (l Line) Syntax() *SyntaxError {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(l.Text))
	_, err := decoder.ReadValue()
	var syntax *jsontext.SyntacticError
	switch {
	case errors.Is(err, io.EOF):
		return l.faultAt(0, "there is no JSON value")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return l.faultAt(len(l.Text), "the JSON value is cut short")
	case errors.As(err, &syntax):
		return l.faultAt(int(syntax.ByteOffset), "not valid JSON: "+syntax.Err.Error())
	}
	if rest := bytes.TrimLeft(l.Text[decoder.InputOffset():], jsonSpace); len(rest) > 0 {
		return l.faultAt(len(l.Text)-len(rest), "more text follows the JSON value")
	}
	return nil
}

func (l Line) faultAt(offset int, cause string) *SyntaxError {
	before := l.Text[:min(offset, len(l.Text))]
	lineStart := bytes.LastIndexByte(before, '\n') + 1
	return &SyntaxError{
		Line:   l.Number + bytes.Count(before, []byte("\n")),
		Column: utf8.RuneCount(before[lineStart:]) + 1,
		Cause:  cause,
	}
}
