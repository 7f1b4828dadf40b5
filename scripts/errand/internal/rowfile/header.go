package rowfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/shared/process"
)

// The header must be among the first headRecords records, within headBytes.
const (
	headRecords = 50
	headBytes   = 2 * process.MaxManifestBytes
	separators  = ",;\t|"
)

// header is the record that names the columns.
type header struct {
	separator rune
	line      int
	names     []string
	// columns has the position in the schema for each name, or -1.
	columns []int
	matches int
}

// findHeader tries each separator on the first records, and picks the record that names the most
// columns of the schema. So it also finds a header below a title.
func findHeader(head []byte, schema []process.Column) (header, error) {
	var best header
	for _, separator := range separators {
		t := newTable(bytes.NewReader(head), separator)
		for range headRecords {
			// Under a wrong separator, or in a title, errors are to be expected.
			cells, line, err := t.next()
			if err != nil {
				continue
			}
			h := matchHeader(cells, schema)
			h.separator, h.line = separator, line
			if best.names == nil || h.matches > best.matches {
				best = h
			}
			if len(h.missing(schema, false)) == 0 {
				break
			}
		}
	}
	return best, best.check(schema)
}

func matchHeader(cells []cell, schema []process.Column) header {
	var h header
	for _, c := range cells {
		position := findColumn(c.text, schema)
		if position >= 0 && !slices.Contains(h.columns, position) {
			h.matches++
		}
		h.names, h.columns = append(h.names, c.text), append(h.columns, position)
	}
	return h
}

// findColumn ignores letter case and outer spaces, unless two columns would then match.
func findColumn(name string, schema []process.Column) int {
	found, loose, trimmed := -1, 0, strings.TrimSpace(name)
	for i, column := range schema {
		if column.Name == name {
			return i
		}
		if strings.EqualFold(column.Name, trimmed) {
			found, loose = i, loose+1
		}
	}
	if loose != 1 {
		return -1
	}
	return found
}

// missing returns the schema's nullable columns, or its required ones, that the header lacks.
func (h header) missing(schema []process.Column, nullable bool) (names []string) {
	for i, column := range schema {
		if column.Nullable == nullable && !slices.Contains(h.columns, i) {
			names = append(names, column.Name)
		}
	}
	return names
}

func (h header) check(schema []process.Column) error {
	if h.names == nil {
		return errors.New("it is neither JSON Lines nor CSV")
	}
	if required := h.missing(schema, false); len(required) > 0 {
		return fmt.Errorf("no header row names the columns %q; line %d has %.200s", required, h.line, fmt.Sprintf("%q", h.names))
	}
	optional := h.missing(schema, true)
	for i, position := range h.columns {
		if position >= 0 && slices.Index(h.columns, position) < i {
			return fmt.Errorf("line %d names the column %q twice", h.line, schema[position].Name)
		}
		if position < 0 && h.names[i] != "" && len(optional) > 0 {
			return fmt.Errorf("line %d has the unknown column %.64q and lacks %q; rename or remove it, or add what is lacking",
				h.line, h.names[i], optional)
		}
	}
	return nil
}
