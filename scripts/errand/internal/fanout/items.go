package fanout

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/shared/task"
)

// maxItemsBytes is the service's limit for the items of one fan-out. It is also
// checked here, on the text as written, so that a huge file is refused early.
const maxItemsBytes = 256 << 20

const nothingStarted = "No member was started."

// itemFile is the items of a fan-out, with the line that each came from.
type itemFile struct {
	name string
	// lines holds each item's line number, by index.
	lines []int
	spool input.Spool
	size  int64
}

func (f *itemFile) fault(index int, err error) error { return cli.AtLine(f.name, f.lines[index], err) }

// read spools a whole JSON Lines file, and stops at its first fault.
func (f *itemFile) read(a *cli.App, path string) error {
	file, err := input.Open(path, a.Stdin)
	if err != nil {
		return err
	}
	defer file.Close()
	f.name = file.Name
	isArray := false
	for line, err := range file.Lines(task.MaxBodyBytes) {
		if err != nil {
			return cli.WithHint(err, nothingStarted)
		}
		f.size += int64(len(line.Text))
		if err := checkItem(f.name, line, len(f.lines), f.size); err != nil {
			return err
		}
		f.lines, isArray = append(f.lines, line.Number), bytes.HasPrefix(bytes.TrimSpace(line.Text), []byte("["))
		if _, err := f.spool.Write(append(line.Text, '\n')); err != nil {
			return cli.WithHint(err, nothingStarted+" A large file needs as much room in TMPDIR.")
		}
	}
	if len(f.lines) == 0 {
		return fmt.Errorf("%s is empty, and a fan-out needs at least one item", f.name)
	}
	if len(f.lines) == 1 && isArray {
		a.Warnf("%s is one array on one line, so it is one item. To run each element, put each on a line of its own.", f.name)
	}
	return nil
}

// items yields the spooled items from the start.
func (f *itemFile) items(yield func(json.RawMessage, error) bool) {
	spooled := input.File{Reader: io.NewSectionReader(&f.spool, 0, f.size+int64(len(f.lines))), Name: f.name}
	for line, err := range spooled.Lines(task.MaxBodyBytes) {
		if !yield(line.Text, err) {
			return
		}
	}
}

func checkItem(file string, line input.Line, index int, totalBytes int64) error {
	const split = nothingStarted + " Split the file."
	if index == task.MaxFanOutItems {
		return cli.WithHint(cli.AtLine(file, line.Number, fmt.Errorf("a fan-out has at most %d items", task.MaxFanOutItems)), split)
	}
	if totalBytes > maxItemsBytes {
		return cli.WithHint(cli.AtLine(file, line.Number, fmt.Errorf("the items of a fan-out are at most %d bytes in all", maxItemsBytes)), split)
	}
	syntax := line.Syntax()
	switch {
	case syntax == nil:
		return nil
	case index == 0 && line.LeavesValueOpen():
		return cli.WithHint(cli.AtLine(file, line.Number, syntax),
			nothingStarted+" The file must be JSON Lines, not an array or indented JSON: put each item whole on a line of its own.")
	default:
		return cli.WithHint(cli.AtLine(file, line.Number, syntax),
			nothingStarted+" Each line must be one JSON value, with text in double quotes and no comma after it.")
	}
}
