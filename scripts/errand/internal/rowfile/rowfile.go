// Package rowfile reads a pipeline's input from JSON Lines or CSV, and makes a
// plan for sending it: the batches, and all that is wrong or doubtful in them.
package rowfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"strings"
	"time"

	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// maxRowBytes bounds a row as it is in the file. A longer one could hardly fit a request.
const maxRowBytes = task.MaxBodyBytes

// Format holds the user's options for values that can be read in several ways.
type Format struct {
	Unit Unit
	// Zone is the zone of CSV times that name none. If it is nil, they are refused.
	Zone        *time.Location
	DecimalMark Mark
}

// Mark is what stands before a number's fraction.
type Mark string

// The decimal marks.
const (
	Point Mark = "point"
	Comma Mark = "comma"
)

// record is a row as JSON, not yet checked, or the reason why it could not be made into one.
type record struct {
	line  int
	json  []byte
	fault error
}

// records yields a file's rows, each valid until the next. An error ends them.
func records(file *input.File, d *process.ProcessFunctionDescriptor, format Format, notes *Findings) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		buffered := bufio.NewReaderSize(file, headBytes)
		head, err := buffered.Peek(headBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			yield(record{}, err)
			return
		}
		text := &input.File{Reader: buffered, Name: file.Name}
		if isJSON(file.Name, bytes.TrimSpace(head)) {
			jsonRecords(text, d, format.Unit, yield)
		} else if err := csvRecords(text, head, d, format, notes, yield); err != nil {
			yield(record{}, fmt.Errorf("%s: %w", file.Name, err))
		}
	}
}

func isJSON(name string, head []byte) bool {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".jsonl", ".ndjson", ".json":
		return true
	default:
		return len(head) == 0 || head[0] == '{' || head[0] == '['
	}
}

func jsonRecords(file *input.File, d *process.ProcessFunctionDescriptor, unit Unit, yield func(record, error) bool) {
	for line, err := range file.Documents(maxRowBytes) {
		if err == nil && bytes.HasPrefix(bytes.TrimSpace(line.Text), []byte("[")) {
			err = fmt.Errorf(`%s, line %d starts a JSON array; give one object a line, as "jq -c '.[]'" writes them`, file.Name, line.Number)
		}
		row, fault := unit.convertTimes(line.Text, d.InputSchema)
		if !yield(record{line.Number, row, fault}, err) || err != nil {
			return
		}
	}
}

// maxExamples bounds the findings of one kind that are spelled out.
const maxExamples = 10

// Findings counts things of one kind, and keeps the first few.
type Findings struct {
	Count    int
	Examples []string
}

// add counts a finding. It calls describe only for the first few, since a file may have millions.
func (f *Findings) add(describe func() string) {
	if f.Count++; len(f.Examples) < maxExamples {
		f.Examples = append(f.Examples, describe())
	}
}

func (f *Findings) addf(format string, args ...any) {
	f.add(func() string { return fmt.Sprintf(format, args...) })
}

func (f *Findings) merge(other Findings) {
	f.Count += other.Count
	f.Examples = append(f.Examples, other.Examples[:min(len(other.Examples), maxExamples-len(f.Examples))]...)
}
