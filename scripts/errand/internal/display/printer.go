package display

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"text/tabwriter"

	"golang.org/x/term"
)

// Printer writes lines to one stream, and is safe for concurrent use. It keeps
// its first error for Err, so that callers need not check each line.
type Printer struct {
	stream io.Writer

	mu           sync.Mutex
	err          error
	ignoreErrors bool
}

// NewPrinter returns a Printer that writes to stream.
func NewPrinter(stream io.Writer) *Printer { return &Printer{stream: stream} }

// IsTerminal reports whether the printer writes to a terminal.
func (p *Printer) IsTerminal() bool { return IsTerminal(p.stream) }

// IsTerminal reports whether a reader or a writer is a terminal.
func IsTerminal(stream any) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// Write writes text as it is. It is for text that is known to be safe.
func (p *Printer) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return 0, p.err
	}
	if _, err := p.stream.Write(text); err != nil && !p.ignoreErrors {
		p.err = err
		return 0, err
	}
	return len(text), nil
}

// IgnoreErrors makes the printer drop text that it cannot write, and go on with the next. That suits a log.
func (p *Printer) IgnoreErrors() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ignoreErrors = true
}

// Err returns the first error that the printer met.
func (p *Printer) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// Linef writes one line, passed through Text.
func (p *Printer) Linef(format string, args ...any) {
	_, _ = io.WriteString(p, Text(fmt.Sprintf(format, args...))+"\n") // kept for Err
}

// JSON writes value as one line of JSON. A json.RawMessage keeps every digit.
func (p *Printer) JSON(value any) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.err = cmp.Or(p.err, err)
		return
	}
	p.Linef("%s", bytes.TrimSpace(line.Bytes()))
}

// Table lines up rows in columns. Nothing is written before Flush.
type Table struct {
	printer *Printer
	header  []string
	rows    [][]string
}

// Table starts a table. Its header is left out if it is empty or gets no rows.
func (p *Printer) Table(header ...string) *Table { return &Table{printer: p, header: header} }

// Row adds a row. An empty cell is shown as "-".
func (t *Table) Row(cells ...string) { t.rows = append(t.rows, cells) }

// Field adds a row of a name and a value, unless the value is empty.
func (t *Table) Field(name, value string) {
	if value != "" {
		t.Row(name, value)
	}
}

// Full reports whether the table holds so many rows that the caller should Flush it.
func (t *Table) Full() bool {
	const blockRows = 1000
	return len(t.rows) >= blockRows
}

// Flush writes the rows so far, lined up with each other, and the header only once.
func (t *Table) Flush() {
	const gapColumns = 2
	if len(t.rows) > 0 && len(t.header) > 0 {
		t.rows, t.header = append([][]string{t.header}, t.rows...), nil
	}
	// Writes to a buffer cannot fail, and the printer keeps its own error.
	var text bytes.Buffer
	columns := tabwriter.NewWriter(&text, 0, 0, gapColumns, ' ', 0)
	for _, row := range t.rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(Text(cell), "-")
		}
		_, _ = io.WriteString(columns, strings.Join(cells, "\t")+"\n")
	}
	_ = columns.Flush()
	_, _ = text.WriteTo(t.printer)
	t.rows = nil
}
