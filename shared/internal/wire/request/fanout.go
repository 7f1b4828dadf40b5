package request

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/field"
	"github.com/errand/errand/shared/task"
)

// MaxFanOutBytes bounds the canonical bytes of all the items of a fan-out.
const MaxFanOutBytes = 256 << 20

const (
	defaultConcurrency = 1000
	maxConcurrency     = 10_000
	maxPages           = 512
)

// FanOut reads a request for a task that is only a fan-out.
func FanOut(body []byte) (*task.SubmitFanOut, error) {
	return decode(body, func(r *canon.Reader) *task.SubmitFanOut {
		envelope := field.Envelope{Execution: field.Execution{}.WithDefaults()}
		fanOut := task.FanOut{Mode: task.All, MaxConcurrency: defaultConcurrency}
		for name := range r.Object("tenant_id", "namespace", "queue", "program") {
			if !readFanOutField(r, name, &fanOut) {
				envelope.ReadField(r, name)
			}
		}
		fanOut.Queue = envelope.Queue
		setExecution(&fanOut, envelope.Execution)
		r.Check(cmp.Or(envelope.Check(), checkFanOut(&fanOut)))
		return &task.SubmitFanOut{
			TenantID:       envelope.TenantID,
			Namespace:      envelope.Namespace,
			CorrelationKey: envelope.CorrelationKey,
			FanOut:         fanOut,
		}
	})
}

// Items reads a page of a fan-out's items.
func Items(body []byte) ([]json.RawMessage, error) {
	return decode(body, func(r *canon.Reader) (items []json.RawMessage) {
		for name := range r.Object("items") {
			if name != "items" {
				r.Unknown()
			}
			if items = readItems(r); len(items) == 0 {
				r.Failf("a page needs at least one item")
			}
		}
		return items
	})
}

// CheckFanOut checks and normalises a fan-out built in Go as FanOut does, but with
// no limit on the body size. It does not write to the caller's items.
func CheckFanOut(submission *task.SubmitFanOut) error {
	envelope := field.Envelope{
		TenantID:       submission.TenantID,
		Namespace:      submission.Namespace,
		Queue:          submission.Queue,
		CorrelationKey: submission.CorrelationKey,
		Execution:      executionOf(&submission.FanOut).WithDefaults(),
	}
	if err := envelope.Check(); err != nil {
		return problem(err)
	}
	fanOut, err := normalFanOut(submission.FanOut)
	if err != nil {
		return problem(err)
	}
	submission.FanOut = *fanOut
	return nil
}

// readHandlerFanOut reads the fan-out of an outcome.
func readHandlerFanOut(r *canon.Reader) *task.FanOut {
	execution := field.Execution{}.WithDefaults()
	fanOut := &task.FanOut{Mode: task.All, MaxConcurrency: defaultConcurrency}
	for name := range r.Object("program") {
		if name == "queue" {
			fanOut.Queue = readName(r, name)
		} else if !readFanOutField(r, name, fanOut) {
			execution.ReadField(r, name)
		}
	}
	setExecution(fanOut, execution)
	r.Check(checkFanOut(fanOut))
	return fanOut
}

// readFanOutField reads a field that only fan-outs have, and reports whether name is one.
func readFanOutField(r *canon.Reader, name string, fanOut *task.FanOut) bool {
	switch name {
	case "items":
		fanOut.Items = readItems(r)
	case "pages":
		fanOut.Pages = readList(r, "pages", maxPages, (*canon.Reader).Text)
	case "max_concurrency":
		fanOut.MaxConcurrency = int(r.Int())
	case "mode":
		fanOut.Mode = task.Mode(r.Text())
	case "max_failures":
		fanOut.MaxFailures = int(r.Int())
	default:
		return false
	}
	return true
}

func readItems(r *canon.Reader) []json.RawMessage {
	return readList(r, "items", task.MaxFanOutItems, func(r *canon.Reader) json.RawMessage {
		return r.Value("the item", task.MaxDataBytes)
	})
}

// normalFanOut checks a fan-out built in Go, and returns a copy with its
// defaults filled in and its items canonical.
func normalFanOut(fanOut task.FanOut) (*task.FanOut, error) {
	setExecution(&fanOut, executionOf(&fanOut).WithDefaults())
	fanOut.Mode = cmp.Or(fanOut.Mode, task.All)
	fanOut.MaxConcurrency = cmp.Or(fanOut.MaxConcurrency, defaultConcurrency)
	if err := checkFanOut(&fanOut); err != nil {
		return nil, err
	}
	var items []json.RawMessage
	var checker ItemChecker
	for _, raw := range fanOut.Items {
		item, err := checker.next(raw)
		if err != nil {
			return nil, err
		}
		items = append(items, bytes.Clone(item))
	}
	fanOut.Items = items
	return &fanOut, nil
}

// ItemChecker checks the items of one fan-out in turn, and allocates nothing for each. Its zero value is ready.
type ItemChecker struct {
	count, totalBytes int
	item              []byte
}

// Next returns the next item in canonical form, which the following call overwrites. The error is a *task.Problem.
func (c *ItemChecker) Next(raw json.RawMessage) (json.RawMessage, error) {
	item, err := c.next(raw)
	if err != nil {
		return nil, problem(err)
	}
	return item, nil
}

func (c *ItemChecker) next(raw json.RawMessage) (json.RawMessage, error) {
	err := canon.Read(raw, func(r *canon.Reader) { c.item = append(c.item[:0], r.BorrowValue("the item", task.MaxDataBytes)...) })
	switch c.totalBytes += len(c.item); {
	case len(raw) == 0:
		err = errors.New("the item is required; JSON null stands for nothing")
	case c.count == task.MaxFanOutItems:
		err = fmt.Errorf("there may be at most %d items", task.MaxFanOutItems)
	case err == nil && c.totalBytes > MaxFanOutBytes:
		err = fmt.Errorf("the items up to this one are over the limit of %d canonical bytes in all", MaxFanOutBytes)
	}
	if c.count++; err != nil {
		return nil, canon.At(itemPointer(c.count-1), err)
	}
	return c.item, nil
}

// checkFanOut applies every rule but those for a single item.
func checkFanOut(fanOut *task.FanOut) error {
	var queueErr error
	if fanOut.Queue != "" {
		queueErr = canon.At("/queue", field.Name("queue", fanOut.Queue))
	}
	return cmp.Or(
		queueErr,
		executionOf(fanOut).Check(),
		field.Range("max_concurrency", int64(fanOut.MaxConcurrency), 1, maxConcurrency),
		field.Range("max_failures", int64(fanOut.MaxFailures), 0, task.MaxFanOutItems),
		checkMode(fanOut),
		checkSource(fanOut),
	)
}

func checkMode(fanOut *task.FanOut) error {
	switch fanOut.Mode {
	case task.All:
		return nil
	case task.AllSettled, task.Race:
		if fanOut.MaxFailures != 0 {
			return canon.At("/max_failures", fmt.Errorf("max_failures is for the mode all, not %s", fanOut.Mode))
		}
		return nil
	default:
		return canon.At("/mode", fmt.Errorf("mode must be all, all_settled or race, not %.64q", fanOut.Mode))
	}
}

func checkSource(fanOut *task.FanOut) error {
	switch items, pages := len(fanOut.Items), len(fanOut.Pages); {
	case items == 0 && pages == 0:
		return canon.At("/items", errors.New("a fan-out needs at least one item"))
	case items > 0 && pages > 0:
		return canon.At("/pages", errors.New("a fan-out has items or pages, not both"))
	case items > task.MaxFanOutItems:
		return canon.At(itemPointer(task.MaxFanOutItems), fmt.Errorf("there may be at most %d items", task.MaxFanOutItems))
	case pages > maxPages:
		return canon.At("/pages/"+strconv.Itoa(maxPages), fmt.Errorf("there may be at most %d pages", maxPages))
	}
	for index, page := range fanOut.Pages {
		if err := field.Name("a page's id", page); err != nil {
			return canon.At("/pages/"+strconv.Itoa(index), err)
		}
	}
	return nil
}

func executionOf(fanOut *task.FanOut) field.Execution {
	return field.Execution{
		Program:          field.Program(fanOut.Program),
		RetryPolicy:      field.RetryPolicy(fanOut.RetryPolicy),
		AttemptTimeoutMS: fanOut.AttemptTimeoutMS,
	}
}

func setExecution(fanOut *task.FanOut, execution field.Execution) {
	fanOut.Program = task.Program(execution.Program)
	fanOut.RetryPolicy = task.RetryPolicy(execution.RetryPolicy)
	fanOut.AttemptTimeoutMS = execution.AttemptTimeoutMS
}

func itemPointer(index int) string { return "/items/" + strconv.Itoa(index) }
