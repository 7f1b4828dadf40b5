// Package request reads the body of every route but a single submission's, with
// the same strictness, and applies the same rules to values built in Go. What it
// returns has its defaults filled in and its payloads in canonical form. Every
// error is a *task.Problem. It also has the replies' envelopes, which users never see.
package request

import (
	"fmt"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/field"
	"github.com/errand/errand/shared/task"
)

// CheckName checks a tenant, a namespace or a queue.
func CheckName(s string) error { return refusal(field.Name("the name", s)) }

// CheckIdempotencyKey checks an idempotency key.
func CheckIdempotencyKey(s string) error { return refusal(field.IdempotencyKey(s)) }

// Time reads an RFC 3339 time, and returns it in UTC and whole milliseconds.
func Time(s string) (time.Time, error) {
	t, err := parseTime(s)
	return t, refusal(err)
}

func parseTime(s string) (time.Time, error) {
	// The range of years excludes the zero time, which means absent, and years that RFC 3339 cannot write.
	const firstYear, lastYear = 1970, 9999
	t, err := time.Parse(time.RFC3339, strings.ToUpper(s))
	if err != nil {
		return time.Time{}, fmt.Errorf("%.64q is not an RFC 3339 time like 2030-01-31T09:00:00Z (in a URL, write + as %%2B)", s)
	}
	if t = t.UTC(); t.Year() < firstYear || t.Year() > lastYear {
		return time.Time{}, fmt.Errorf("the time %.64q is not in the years %d to %d", s, firstYear, lastYear)
	}
	return t.Truncate(time.Millisecond), nil
}

// readTime reads a time, or null for none.
func readTime(r *canon.Reader) time.Time {
	if r.Null() {
		return time.Time{}
	}
	t, err := parseTime(r.Text())
	r.Check(err)
	return t
}

func readName(r *canon.Reader, noun string) string {
	name := r.Text()
	r.Check(field.Name(noun, name))
	return name
}

// readList reads an array, and stops at the first element past the limit.
func readList[T any](r *canon.Reader, noun string, limit int, read func(*canon.Reader) T) []T {
	list := []T{}
	for index := range r.Array() {
		list = append(list, read(r))
		if index == limit {
			r.Failf("there may be at most %d %s", limit, noun)
		}
	}
	return list
}

// decode reads a whole body with read.
func decode[T any](body []byte, read func(*canon.Reader) T) (T, error) {
	var value, zero T
	if err := checkSize(body); err != nil {
		return zero, err
	}
	if err := canon.Read(body, func(r *canon.Reader) { value = read(r) }); err != nil {
		return zero, problem(err)
	}
	return value, nil
}

func checkSize(body []byte) error {
	if len(body) > task.MaxBodyBytes {
		return task.ErrTooLarge.Problemf("the body is %d bytes long, over the limit of %d", len(body), task.MaxBodyBytes)
	}
	return nil
}

// refusal turns an error into a *task.Problem. Nil stays nil.
func refusal(err error) error {
	if err == nil {
		return nil
	}
	return problem(err)
}

func problem(err error) *task.Problem {
	pointer, detail := canon.Explain(err)
	return task.ErrInvalidInput.Problemf("%s", detail).At(pointer)
}
