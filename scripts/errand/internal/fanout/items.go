package fanout

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/shared/task"
)

// maxItemsBytes is the service's limit for the items of one fan-out. Here it is
// applied to them as they are written, to bound what is read into memory.
const maxItemsBytes = 256 << 20

const nothingStarted = "No member was started."

// itemSource says where each item of a fan-out came from.
type itemSource struct {
	file string
	// lines holds each item's line number, by index.
	lines []int
}

func (s itemSource) fault(index int, err error) error { return cli.AtLine(s.file, s.lines[index], err) }

// readItems reads a whole JSON Lines file, and stops at its first fault.
func readItems(a *cli.App, path string) (items []json.RawMessage, source itemSource, err error) {
	file, err := input.Open(path, a.Stdin)
	if err != nil {
		return nil, source, err
	}
	defer file.Close()
	source.file = file.Name
	totalBytes := 0
	for line, err := range file.Lines(task.MaxBodyBytes) {
		if err != nil {
			return nil, source, cli.WithHint(err, nothingStarted)
		}
		totalBytes += len(line.Text)
		if err := checkItem(file.Name, line, len(items), totalBytes); err != nil {
			return nil, source, err
		}
		items, source.lines = append(items, line.Text), append(source.lines, line.Number)
	}
	if len(items) == 0 {
		return nil, source, fmt.Errorf("%s is empty, and a fan-out needs at least one item", file.Name)
	}
	if len(items) == 1 && bytes.HasPrefix(bytes.TrimSpace(items[0]), []byte("[")) {
		a.Warnf("%s is one array on one line, so it is one item. To run each element, put each on a line of its own.", file.Name)
	}
	return items, source, nil
}

func checkItem(file string, line input.Line, index, totalBytes int) error {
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
