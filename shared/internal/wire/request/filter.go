package request

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/field"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/task"
)

const (
	groupDigits      = 16
	shortestIDPrefix = 4
	// zeroID completes the start of an id, so that the whole can be checked.
	zeroID = "00000000-0000-0000-0000-000000000000"
)

// States holds every state of a task.
var States = []task.State{task.Queued, task.Running, task.Waiting, task.Succeeded, task.Failed, task.Cancelled}

// FilterFields names the fields of a filter. A query string and a JSON object have the same.
var FilterFields = []string{
	"tenant_id", "namespace", "state", "queue", "correlation_key", "idempotency_key", "program", "since", "until",
	"ended_since", "ended_until", "parent_id", "schedule", "group", "id_prefix", "failed_members",
}

// SetFilterField checks one of FilterFields, and sets it. Empty text is refused, so that a script's unset variable cannot widen a filter.
func SetFilterField(f *task.Filter, name, text string) error {
	return refusal(setFilterField(f, name, text))
}

func setFilterField(f *task.Filter, name, text string) (err error) {
	names := map[string]*string{"tenant_id": &f.TenantID, "namespace": &f.Namespace, "queue": &f.Queue, "schedule": &f.Schedule}
	times := map[string]*time.Time{"since": &f.Since, "until": &f.Until, "ended_since": &f.EndedSince, "ended_until": &f.EndedUntil}
	switch {
	case names[name] != nil:
		*names[name], err = text, field.Name("the name", text)
	case times[name] != nil:
		// Records keep "no time" as the Unix epoch, so this bound would select everything in place of nothing.
		if *times[name], err = parseTime(text); err == nil && strings.HasSuffix(name, "until") && times[name].UnixMilli() == 0 {
			err = fmt.Errorf("nothing is earlier than %s; for no bound, leave %s out", text, name)
		}
	case name == "correlation_key":
		f.CorrelationKey, err = &text, field.CorrelationKey(&text)
	case name == "idempotency_key":
		f.IdempotencyKey, err = text, field.IdempotencyKey(text)
	case name == "program":
		id, version, hasVersion := strings.Cut(text, "@")
		if f.Program, err = text, field.ProgramPart("a program's id", id); hasVersion {
			err = cmp.Or(err, field.ProgramPart("a version", version))
		}
	case name == "state":
		if f.State = task.State(text); !slices.Contains(States, f.State) {
			err = fmt.Errorf("state must be one of %v, not %.64q", States, text)
		}
	case name == "parent_id":
		if f.ParentID = strings.ToLower(text); !identity.IsID(f.ParentID) {
			err = fmt.Errorf("%.64q is not a task's id, which is a UUID", text)
		}
	case name == "group":
		if f.Group = strings.ToLower(text); len(text) != groupDigits || strings.Trim(f.Group, "0123456789abcdef") != "" {
			err = fmt.Errorf("%.64q is not a group of GET /v1/failures, which is %d hexadecimal digits", text, groupDigits)
		}
	case name == "id_prefix":
		if f.IDPrefix = strings.ToLower(text); len(text) < shortestIDPrefix || !identity.IsID(f.IDPrefix+zeroID[min(len(text), len(zeroID)):]) {
			err = fmt.Errorf("%.64q is not the first %d to %d characters of a task's id", text, shortestIDPrefix, len(zeroID))
		}
	default:
		if f.FailedMembers = text == "true"; !f.FailedMembers {
			err = fmt.Errorf("failed_members must be true or left out, not %.64q", text)
		}
	}
	return err
}

// CheckFilter checks that the fields of a filter make sense together.
func CheckFilter(f task.Filter) error { return refusal(checkFilter(f)) }

func checkFilter(f task.Filter) error {
	crosses := func(since, until time.Time) bool { return !until.IsZero() && !since.Before(until) }
	switch onlyScope := f == (task.Filter{TenantID: f.TenantID, Namespace: f.Namespace}); {
	case f.Namespace != "" && f.TenantID == "":
		return errors.New("a namespace needs its tenant: give both tenant_id and namespace")
	case f.Namespace == "" && onlyScope:
		return errors.New("a filter needs tenant_id and namespace, or some other condition to search for")
	case f.Namespace == "" && f.IdempotencyKey != "":
		return errors.New("an idempotency key belongs to one scope, so it needs tenant_id and namespace")
	case crosses(f.Since, f.Until):
		return errors.New("since must be before until")
	case crosses(f.EndedSince, f.EndedUntil):
		return errors.New("ended_since must be before ended_until")
	default:
		return nil
	}
}

func readFilter(r *canon.Reader) (filter task.Filter) {
	for name := range r.Object() {
		switch {
		case name == "failed_members":
			r.Check(setFilterField(&filter, name, strconv.FormatBool(r.Bool())))
		case slices.Contains(FilterFields, name):
			r.Check(setFilterField(&filter, name, r.Text()))
		default:
			r.Unknown()
		}
	}
	r.Check(checkFilter(filter))
	return filter
}
