package request_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const (
	program = `"program":{"id":"echo","version":"1"}`
	scope   = `"tenant_id":"acme","namespace":"billing","queue":"default",`
	runID   = "a1d0c6e8-3f02-4b7c-8d19-5e6f7a8b9c0d"
)

var echo = task.Program{ID: "echo", Version: "1"}

// verdict is what a body must give. Without a cause, it is accepted.
type verdict struct{ body, pointer, cause string }

func wantVerdicts[T any](t *testing.T, read func([]byte) (T, error), verdicts []verdict) {
	t.Helper()
	for _, v := range verdicts {
		if _, err := read([]byte(v.body)); v.cause != "" {
			wantRefusal(t, err, v.pointer, v.cause)
		} else if err != nil {
			t.Errorf("%.200s: %v", v.body, err)
		}
	}
}

func wantRefusal(t *testing.T, err error, pointer, cause string) {
	t.Helper()
	problem, ok := errors.AsType[*task.Problem](err)
	if !ok || problem == nil || problem.Code != task.ErrInvalidInput ||
		problem.Pointer != pointer || !strings.Contains(problem.Detail, cause) {
		t.Errorf("got %.300v, want %q at %q", err, cause, pointer)
	}
}

func wantValue[T any](t *testing.T, read func([]byte) (T, error), body string, want T) {
	t.Helper()
	if got, err := read([]byte(body)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s gave\n%+v, %v; want\n%+v", body, got, err, want)
	}
}

// list is a JSON array of n equal elements.
func list(element string, n int) string {
	return "[" + strings.Repeat(element+",", n-1) + element + "]"
}

// text is a JSON string of exactly size bytes.
func text(size int) string { return `"` + strings.Repeat("x", size-len(`""`)) + `"` }

func raw(values ...string) (items []json.RawMessage) {
	for _, value := range values {
		items = append(items, json.RawMessage(value))
	}
	return items
}

func errorOf[T any](read func([]byte) (T, error)) func([]byte) error {
	return func(body []byte) error {
		_, err := read(body)
		return err
	}
}

func TestEveryBodyGetsTheSameStrictReading(t *testing.T) {
	for name, route := range map[string]struct {
		read   func([]byte) error
		fields string // the last one takes the two million brackets
	}{
		"batch":     {errorOf(request.Batch), `"items":[]`},
		"fan-out":   {errorOf(request.FanOut), scope + program + `,"items":[1]`},
		"page":      {errorOf(request.Items), `"items":[1]`},
		"claim":     {errorOf(request.Claim), `"queue":"q","programs":[]`},
		"heartbeat": {errorOf(request.Heartbeat), `"lease":"l","checkpoint":1`},
		"settle":    {errorOf(request.Settle), `"lease":"l","outcome":{"kind":"succeeded","result":1}`},
		"retry":     {errorOf(request.Retry), `"run_id":"` + runID + `"`},
		"grant":     {errorOf(request.Grant), `"role":"worker","queues":["q"]`},
	} {
		t.Run(name, func(t *testing.T) {
			body := "{" + route.fields + "}"
			padded := body + strings.Repeat(" ", task.MaxBodyBytes-len(body))
			if err := route.read([]byte(padded)); err != nil {
				t.Errorf("a body of 2 MiB: %v", err)
			}
			if err := route.read([]byte(padded + " ")); !errors.Is(err, task.ErrTooLarge) {
				t.Errorf("one byte more: got %v, want too_large", err)
			}
			first, _, _ := strings.Cut(route.fields[1:], `"`)
			wantRefusal(t, route.read([]byte("{"+route.fields+","+route.fields+"}")), "/"+first, "duplicate key")
			wantRefusal(t, route.read([]byte("{"+route.fields+`,"extra":[]}`)), "/extra", "unknown field")
			wantRefusal(t, route.read([]byte(body+"{}")), "", "trailing bytes")
			wantRefusal(t, route.read(nil), "", "empty")

			deep := []byte(body[:strings.LastIndex(body, ":")+1] + strings.Repeat("[", 2_000_000))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err := route.read(deep)
			runtime.ReadMemStats(&after)
			if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, task.ErrInvalidInput) || allocated > 1<<20 {
				t.Errorf("two million brackets: allocated %d bytes and got %.200v", allocated, err)
			}
		})
	}
}

func TestATimeIsRFC3339AndComesBackInUTCMilliseconds(t *testing.T) {
	want := time.Date(2030, 1, 31, 9, 0, 0, 123e6, time.UTC)
	for _, spelling := range []string{"2030-01-31T09:00:00.123Z", "2030-01-31t09:00:00.123999z", "2030-01-31T10:00:00.123+01:00"} {
		if got, err := request.Time(spelling); err != nil || !got.Equal(want) || got.Location() != time.UTC {
			t.Errorf("%s gave %v, %v", spelling, got, err)
		}
	}
	wantVerdicts(t, func(s []byte) (time.Time, error) { return request.Time(string(s)) }, []verdict{
		{body: "1970-01-01T00:00:00Z"},
		{body: "9999-12-31T23:59:59Z"},
		{body: "1969-12-31T23:59:59Z", cause: "years 1970 to 9999"},
		{body: "9999-12-31T23:59:59-01:00", cause: "years 1970 to 9999"},
		{body: "2030-01-31T09:00:00", cause: "not an RFC 3339 time"},
		{body: "2030-01-31T10:00:00 01:00", cause: "write + as %2B"},
	})
}

func TestARetryNamesARun(t *testing.T) {
	wantValue(t, request.Retry, `{"run_id":"`+runID+`","program_version":"2","fresh":true}`,
		task.Retry{RunID: runID, ProgramVersion: "2", Fresh: true})
	wantVerdicts(t, request.Retry, []verdict{
		{`{}`, "/run_id", "required"},
		{`{"run_id":"latest"}`, "/run_id", "a UUID"},
		{`{"run_id":"` + runID + `","program_version":""}`, "/program_version", "must not be empty"},
	})
}

func TestAGrantIsRefusedIfItWouldGiveMoreThanItSeemsTo(t *testing.T) {
	wantValue(t, request.Grant, `{"role":"reader","tenant_id":"t","namespace":"n","name":"ci","expires_at":"2030-01-31T00:00:00Z"}`,
		task.Grant{Role: task.RoleReader, TenantID: "t", Namespace: "n", Name: "ci", ExpiresAt: time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)})
	wantVerdicts(t, request.Grant, []verdict{
		{body: `{"role":"admin"}`},
		{body: `{"role":"client"}`},
		{body: `{"role":"worker","queues":` + list(`"q"`, 100) + `}`},
		{`{"role":"worker","queues":` + list(`"q"`, 101) + `}`, "/queues/100", "at most 100 queues"},
		{`{"role":"owner"}`, "/role", "client, reader, worker or admin"},
		{`{"role":"client","tenant_id":""}`, "/tenant_id", "must not be empty"},
		{`{"role":"client","tenant_id":null}`, "/tenant_id", "expected a string"},
		{`{"role":"client","namespace":"n"}`, "/namespace", "needs a tenant_id"},
		{`{"role":"admin","tenant_id":"t"}`, "/tenant_id", "covers all tenants"},
		{`{"role":"worker"}`, "/queues", "at least one queue"},
		{`{"role":"client","queues":["q"]}`, "/queues", "for the role worker"},
	})
}
