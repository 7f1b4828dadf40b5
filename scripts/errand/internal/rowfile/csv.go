package rowfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/process"
)

// converter turns the records below a header into JSON objects.
type converter struct {
	header
	cells  cellReader
	schema []process.Column
	keys   []string
	notes  *Findings
	// ignored marks the unknown columns that have been noted.
	ignored []bool
	object  []byte
}

func csvRecords(
	text io.Reader, head []byte, d *process.ProcessFunctionDescriptor, format Format, notes *Findings, yield func(record, error) bool,
) error {
	if !bytes.Contains(head, []byte("\n")) {
		text, head = carriageReturns{text}, bytes.ReplaceAll(head, []byte("\r"), []byte("\n"))
	}
	h, err := findHeader(head, d.InputSchema)
	if err != nil {
		return err
	}
	c := converter{
		header: h, cells: cellReader{Format: format, commasLikely: h.separator == ';'},
		schema: d.InputSchema, keys: d.KeyColumns, notes: notes, ignored: make([]bool, len(h.names)),
	}
	for t := newTable(text, h.separator); ; {
		cells, line, err := t.next()
		broken, isBroken := errors.AsType[*csv.ParseError](err)
		r := record{line: line}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !isBroken:
			return err
		case line == h.line, err == nil && isBlank(cells):
			continue
		case line < h.line:
			notes.addf("line %d is above the header, and is left out", line)
			continue
		case isBroken:
			r.fault = broken.Err
		default:
			r.json, r.fault = c.convert(cells)
		}
		if !yield(r, nil) {
			return nil
		}
	}
}

func (c *converter) convert(cells []cell) ([]byte, error) {
	// Even a spare empty cell is refused: a comma in a number may have pushed it there.
	if len(cells) != len(c.names) {
		return nil, fmt.Errorf("it has %d cells, and the header on line %d has %d", len(cells), c.line, len(c.names))
	}
	object := append(c.object[:0], '{')
	for i, position := range c.columns {
		if position < 0 {
			c.ignore(i, cells[i])
			continue
		}
		column := &c.schema[position]
		object, _ = jsontext.AppendQuote(object, column.Name) // The name is valid UTF-8.
		var err error
		if object, err = c.cells.appendJSON(append(object, ':'), cells[i], column, slices.Contains(c.keys, column.Name)); err != nil {
			return nil, fmt.Errorf("column %q: %.48q %w", column.Name, cells[i].text, err)
		}
		object = append(object, ',')
	}
	object[len(object)-1] = '}'
	c.object = object
	return object, nil
}

func (c *converter) ignore(i int, value cell) {
	if value.text != "" && !c.ignored[i] {
		c.ignored[i] = true
		c.notes.addf("column %d, %.64q, is not in the input schema, and is left out", i+1, c.names[i])
	}
}
