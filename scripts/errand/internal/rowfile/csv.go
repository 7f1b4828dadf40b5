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
	cells      cellReader
	descriptor *process.ProcessFunctionDescriptor
	notes      *Findings
	// noted marks the columns that have a note already. Each gets at most one.
	noted  []bool
	object []byte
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
		descriptor: d, notes: notes, noted: make([]bool, len(h.names)),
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
		return nil, fmt.Errorf("the header on line %d has %d cells, and this row has %d", c.line, len(c.names), len(cells))
	}
	c.object = append(c.object[:0], '{')
	object := c.object
	for i, position := range c.columns {
		if position < 0 {
			if cells[i].text != "" {
				c.note(i, "is not in the input schema, and is left out")
			}
			continue
		}
		column := &c.descriptor.InputSchema[position]
		object, _ = jsontext.AppendQuote(object, column.Name) // The name is valid UTF-8.
		value, isKey := c.interpret(cells, i, column), slices.Contains(c.descriptor.KeyColumns, column.Name)
		var err error
		if object, err = c.cells.appendJSON(append(object, ':'), value, column, isKey); err != nil {
			return nil, fmt.Errorf("column %q: %.48q %w", column.Name, cells[i].text, err)
		}
		object = append(object, ',')
	}
	object[len(object)-1] = '}'
	c.object = object
	return object, nil
}

// interpret returns the cell at i, and adds a note if its writer may have meant something else.
func (c *converter) interpret(cells []cell, i int, column *process.Column) cell {
	switch value := cells[i]; {
	case column.DataType.Type == process.TypeTimestamp && column.Name != c.descriptor.EventTimeColumn:
		// Seconds, milliseconds and a spreadsheet's days all land in 1970.
		if us, err := c.cells.Unit.toMicroseconds(value.text); err == nil && us > 0 && us < (365*day).Microseconds() {
			c.note(i, "has integers that are read as "+c.cells.Unit.name()+", which puts them in 1970; see --time-unit")
		}
	case column.DataType.Type == process.TypeUTF8 && column.Nullable && value == cell{quoted: true}:
		if !slices.ContainsFunc(cells, func(other cell) bool { return !other.quoted }) {
			c.note(i, `has "" in a row where every cell is quoted, and there it is read as null`)
			return cell{}
		}
	}
	return cells[i]
}

func (c *converter) note(i int, text string) {
	if !c.noted[i] {
		c.noted[i] = true
		c.notes.addf("column %d, %.64q, %s", i+1, c.names[i], text)
	}
}
