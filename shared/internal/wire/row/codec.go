// Package row checks rows against a process function's schemas and encodes their keys.
//
// A row's canonical bytes are compact JSON with every column, in the schema's
// order, and values spelled as in package canon. Refusals are *task.Problem,
// with a pointer relative to the row.
package row

import (
	"slices"

	"github.com/errand/errand/shared/process"
)

// Row is a checked input row.
type Row struct {
	// JSON is the row's canonical bytes.
	JSON []byte
	// Key sorts bytewise as the key columns' values do, and differs whenever they differ.
	Key    string
	TimeUS int64
}

// Codec holds one function's compiled schemas. It is safe for concurrent use.
type Codec struct {
	input, output, key *schema
	// The rest are positions in input, but for outputTime.
	keyColumns            []int
	inputTime, outputTime int
}

// Compile prepares the schemas of a valid descriptor.
func Compile(d *process.ProcessFunctionDescriptor) *Codec {
	c := &Codec{input: newSchema("input schema", d.InputSchema), output: newSchema("output schema", d.OutputSchema)}
	c.inputTime = c.input.positions[d.EventTimeColumn]
	c.outputTime = c.output.positions[d.OutputEventTimeColumn]
	var key []process.Column
	for _, name := range d.KeyColumns {
		position := c.input.positions[name]
		c.keyColumns = append(c.keyColumns, position)
		key = append(key, d.InputSchema[position])
	}
	c.key = newSchema("key", key)
	return c
}

// Input checks one input row. The result shares no memory with src.
func (c *Codec) Input(src []byte) (Row, error) {
	r := newReader()
	defer r.release()
	if err := r.read(c.input, src); err != nil {
		return Row{}, err
	}
	r.scratch = r.appendRow(r.scratch[:0], c.input)
	row := Row{JSON: slices.Clone(r.scratch), TimeUS: integer(r.value(c.inputTime))}
	r.scratch = r.scratch[:0]
	for _, position := range c.keyColumns {
		r.scratch = appendKey(r.scratch, c.input.columns[position].DataType, r.value(position))
	}
	row.Key = string(r.scratch)
	return row, nil
}

// AppendOutput checks one output row, appends its canonical bytes and gives its
// event time. On an error it returns dst as it was.
func (c *Codec) AppendOutput(dst, src []byte) (out []byte, timeUS int64, err error) {
	r := newReader()
	defer r.release()
	if err := r.read(c.output, src); err != nil {
		return dst, 0, err
	}
	return r.appendRow(dst, c.output), integer(r.value(c.outputTime)), nil
}

// ParseKey encodes a JSON object that has exactly the key columns.
func (c *Codec) ParseKey(object []byte) (string, error) {
	r := newReader()
	defer r.release()
	if err := r.read(c.key, object); err != nil {
		return "", err
	}
	var key []byte
	for position, column := range c.key.columns {
		key = appendKey(key, column.DataType, r.value(position))
	}
	return string(key), nil
}

// AppendKeyJSON appends an encoded key as a JSON object of the key columns. It
// fails if the key is damaged or was encoded for other columns.
func (c *Codec) AppendKeyJSON(dst []byte, key string) ([]byte, error) {
	for _, column := range c.key.columns {
		var ok bool
		if dst, key, ok = decodeKey(append(dst, column.prefix...), column.DataType, key); !ok {
			return nil, errDamagedKey
		}
	}
	if key != "" {
		return nil, errDamagedKey
	}
	return append(dst, '}'), nil
}
