package row

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Filter selects the output rows whose columns have given values.
type Filter struct {
	schema *schema
	wanted []wantedValue
	// impossible is set if a column is not in the schema, or could not hold its value.
	impossible bool
}

type wantedValue struct {
	position int
	// value is canonical, and field is the value together with its column's name, as a canonical row spells them.
	value, field []byte
}

// OutputFilter returns the filter for these JSON values, by column. They are read as the column's type,
// so 1 equals 1.0 in a float column. Without values it selects every row.
func (c *Codec) OutputFilter(values map[string]json.RawMessage) *Filter {
	f := &Filter{schema: c.output}
	for name, raw := range values {
		position, found := c.output.positions[name]
		if !found {
			return &Filter{impossible: true}
		}
		column := &c.output.columns[position]
		value, err := appendValue(nil, &column.Column, []byte(raw))
		if err != nil {
			return &Filter{impossible: true}
		}
		f.wanted = append(f.wanted, wantedValue{position, value, slices.Concat(column.prefix, value)})
	}
	return f
}

// MayMatch is false if no row in text matches. text is one or more canonical output rows. It only searches for bytes, so it is fast.
func (f *Filter) MayMatch(text []byte) bool {
	return !f.impossible && !slices.ContainsFunc(f.wanted, func(w wantedValue) bool { return !bytes.Contains(text, w.field) })
}

// Matches reports whether one canonical output row has the values.
func (f *Filter) Matches(row []byte) bool {
	if may := f.MayMatch(row); !may || len(f.wanted) == 0 {
		return may
	}
	r := newReader()
	defer r.release()
	return r.read(f.schema, row) == nil &&
		!slices.ContainsFunc(f.wanted, func(w wantedValue) bool { return !bytes.Equal(r.value(w.position), w.value) })
}
