package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/shared/task"
)

// lineError is a fault of one line of a file.
type lineError struct {
	File string
	Line int
	Err  error
}

// AtLine says which line of which file err is about.
func AtLine(file string, line int, err error) error { return lineError{file, line, err} }

func (e lineError) Error() string {
	if _, isSyntax := errors.AsType[*input.SyntaxError](e.Err); isSyntax {
		return fmt.Sprintf("%s, %v", e.File, e.Err) // it names the line itself
	}
	return fmt.Sprintf("%s, line %d: %v", e.File, e.Line, e.Err)
}

func (e lineError) Unwrap() error { return e.Err }

// itemPointer matches the start of a pointer into a batch or a fan-out.
var itemPointer = regexp.MustCompile(`^/items/(\d+)`)

// SplitItem returns the index of the item that a problem is about, and the
// problem with a pointer that starts at that item. ok is false if it is about none.
func SplitItem(problem *task.Problem) (index int, inner *task.Problem, ok bool) {
	match := itemPointer.FindStringSubmatch(problem.Pointer)
	if match == nil {
		return 0, problem, false
	}
	index, err := strconv.Atoi(match[1])
	inner = new(*problem)
	inner.Pointer = problem.Pointer[len(match[0]):]
	return index, inner, err == nil
}
