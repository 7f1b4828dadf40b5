package main

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/shared/task"
)

// lineError is a fault of one line of a file.
type lineError struct {
	file string
	line int
	err  error
}

func (e lineError) Error() string {
	if _, isSyntax := errors.AsType[*input.SyntaxError](e.err); isSyntax {
		return fmt.Sprintf("%s, %v", e.file, e.err) // it names the line itself
	}
	return fmt.Sprintf("%s, line %d: %v", e.file, e.line, e.err)
}

func (e lineError) Unwrap() error { return e.err }

// decodeSubmission reads one submission, and fails with a lineError.
func decodeSubmission(file string, document input.Line) (submission task.SubmitTask, err error) {
	if err = submission.Decode(document.Text); err == nil {
		return submission, nil
	}
	text := bytes.TrimSpace(document.Text)
	if syntax := document.Syntax(); syntax != nil {
		err = lineError{file, syntax.Line, syntax}
		if bytes.Contains(text, []byte("\n")) && !bytes.HasPrefix(text, []byte("[")) {
			err = withHint(err, fmt.Sprintf(
				"The file was read as one submission that starts on line %d. If it holds several, each must be whole on a line of its own.",
				document.Number))
		}
	} else {
		err = lineError{file, document.Number, err}
	}
	if bytes.HasPrefix(text, []byte("[")) {
		err = withHint(err, "Give several submissions as JSON Lines: each on a line of its own, with no brackets around or commas between them.")
	}
	return submission, err
}

// itemPointer matches the start of a pointer into a batch or a fan-out.
var itemPointer = regexp.MustCompile(`^/items/(\d+)`)

// splitItem returns the index of the item that a problem is about, and the
// problem with a pointer that starts at that item. ok is false if it is about none.
func splitItem(problem *task.Problem) (index int, inner *task.Problem, ok bool) {
	match := itemPointer.FindStringSubmatch(problem.Pointer)
	if match == nil {
		return 0, problem, false
	}
	index, err := strconv.Atoi(match[1])
	inner = new(*problem)
	inner.Pointer = problem.Pointer[len(match[0]):]
	return index, inner, err == nil
}
