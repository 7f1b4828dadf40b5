package rowfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/errand/errand/scripts/errand/internal/input"
)

// cell is one field of a CSV record. Only quotes keep the spaces around its text.
type cell struct {
	text   string
	quoted bool
}

// table reads CSV records. Unlike package csv, it reports which cells were quoted and limits a record's size.
type table struct {
	csv    *csv.Reader
	source io.Reader
	// unread is what csv has taken from source and not yet returned. It starts at offset, on line.
	unread bytes.Buffer
	offset int64
	line   int
	cells  []cell
}

func newTable(source io.Reader, separator rune) *table {
	t := &table{source: source, line: 1}
	t.csv = csv.NewReader(t)
	t.csv.Comma, t.csv.FieldsPerRecord, t.csv.ReuseRecord = separator, -1, true
	t.csv.TrimLeadingSpace = separator != '\t' // It would swallow empty cells.
	return t
}

// Read feeds t.csv, and keeps a copy of the raw text so that next can look for quotes.
func (t *table) Read(p []byte) (int, error) {
	if t.unread.Len() > maxRowBytes {
		return 0, fmt.Errorf("the row from line %d is %w: the limit is %d bytes; is a quote left open?", t.line, input.ErrTooLong, maxRowBytes)
	}
	n, err := t.source.Read(p)
	t.unread.Write(p[:n])
	return n, err
}

// next returns a record, which lasts until the next call, and the line that it starts on.
func (t *table) next() (cells []cell, line int, err error) {
	fields, err := t.csv.Read()
	raw, rawLine := t.unread.Next(int(t.csv.InputOffset()-t.offset)), t.line
	t.offset, t.line = t.csv.InputOffset(), t.line+bytes.Count(raw, []byte("\n"))
	if broken, ok := errors.AsType[*csv.ParseError](err); ok {
		return nil, broken.StartLine, err
	} else if err != nil {
		return nil, 0, err
	}
	t.cells = t.cells[:0]
	for i, field := range fields {
		fieldLine, column := t.csv.FieldPos(i)
		for ; rawLine < fieldLine; rawLine++ {
			_, raw, _ = bytes.Cut(raw, []byte("\n"))
		}
		if column <= len(raw) && raw[column-1] == '"' {
			t.cells = append(t.cells, cell{text: field, quoted: true})
		} else {
			t.cells = append(t.cells, cell{text: strings.TrimSpace(field)})
		}
	}
	line, _ = t.csv.FieldPos(0)
	return t.cells, line, nil
}

func isBlank(cells []cell) bool {
	return !slices.ContainsFunc(cells, func(c cell) bool { return c.text != "" })
}

// carriageReturns reads a file whose lines end in CR alone, which package csv does not.
type carriageReturns struct{ io.Reader }

func (r carriageReturns) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}
