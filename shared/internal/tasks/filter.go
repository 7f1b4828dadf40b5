package tasks

import (
	"cmp"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/task"
)

// How many entries a filter that no index serves looks through for one page.
// The start of an id is in the entry itself, so it reads no records.
const (
	minFilteredRead = 500
	idPrefixRead    = 20_000
)

// Filter selects tasks. The fields are those of task.Filter.
type Filter struct {
	Scope
	State          task.State
	Queue          string
	CorrelationKey *string
	IdempotencyKey string

	Program                              string
	Since, Until, EndedSince, EndedUntil time.Time
	ParentID, Schedule, Group, IDPrefix  string
	FailedMembers                        bool

	// Within lists the scopes to search, each with a tenant and a namespace. It is needed if NeedsScopes is true.
	Within []Scope
	// WithData makes List return each task's data. A page's size does not count it, so set it only where the data is small.
	WithData bool
}

// FilterOf converts a filter that package request has checked.
func FilterOf(f task.Filter) Filter {
	return Filter{
		Scope: Scope{TenantID: f.TenantID, Namespace: f.Namespace},
		State: f.State, Queue: f.Queue, CorrelationKey: f.CorrelationKey, IdempotencyKey: f.IdempotencyKey, Program: f.Program,
		Since: f.Since, Until: f.Until, EndedSince: f.EndedSince, EndedUntil: f.EndedUntil,
		ParentID: f.ParentID, Schedule: f.Schedule, Group: f.Group, IDPrefix: f.IDPrefix, FailedMembers: f.FailedMembers,
	}
}

// NeedsScopes reports whether the filter spans scopes, and no one list holds its tasks. The caller must then set Within.
func (f Filter) NeedsScopes() bool {
	return f.Namespace == "" && f.ParentID == "" && !identity.IsID(f.IDPrefix) && !f.usesListOfAllScopes()
}

func (f Filter) onlyFailed() bool { return f.State == task.Failed || f.Group != "" }

func (f Filter) usesListOfAllScopes() bool {
	return f.TenantID == "" && (f.onlyFailed() || f.FailedMembers)
}

// span returns the shortest lists that hold every matching task, and how much of them to read for a page of limit tasks.
func (f Filter) span(limit int) durable.ListSpan {
	span := durable.ListSpan{Since: f.Since, Until: record.Earliest(record.At(f.Until), record.At(f.EndedUntil)).UTC(), Limit: limit}
	scopes := f.Within
	if !f.NeedsScopes() {
		scopes = []Scope{f.Scope}
	}
	rest := f // The conditions that the lists do not apply.
	for _, scope := range scopes {
		name := scopeList(scope.TenantID, scope.Namespace)
		switch {
		case f.usesListOfAllScopes() && f.FailedMembers:
			span.Index, name = port.IndexAllFailed, failedMembersList
		case f.usesListOfAllScopes():
			span.Index, name, rest.State = port.IndexAllFailed, allFailedList, ""
		case f.FailedMembers:
			span.Index, name = port.IndexFailed, failedMembersList+name
		case f.CorrelationKey != nil:
			span.Index, name, rest.CorrelationKey = port.IndexCorrelation, correlationList(scope.TenantID, scope.Namespace, *f.CorrelationKey), nil
		case f.onlyFailed():
			span.Index, rest.State = port.IndexFailed, ""
		default:
			span.Index = port.IndexList
		}
		span.Names = append(span.Names, name)
	}
	switch {
	case f.IDPrefix != "":
		span.Limit = idPrefixRead
	case cmp.Or(string(rest.State), f.Queue, f.Program, f.ParentID, f.Schedule, f.Group) != "",
		rest.CorrelationKey != nil, !f.EndedSince.IsZero(), !f.EndedUntil.IsZero():
		span.Limit = max(limit, minFilteredRead)
	}
	return span
}

// matches reports whether a task, which may be nil, is still kept and meets every condition of the filter.
func (s *Service) matches(f Filter, t *rules.Task) bool {
	if !s.visible(f.Scope, t) {
		return false
	}
	is := func(wanted, actual string) bool { return wanted == "" || wanted == actual }
	id, version, _ := strings.Cut(f.Program, "@")
	return is(string(f.State), string(t.StateAt(s.now()))) && is(f.Queue, t.Queue) && is(id, t.ProgramID) && is(version, t.Version) &&
		(f.CorrelationKey == nil || (t.CorrelationKey != nil && *f.CorrelationKey == *t.CorrelationKey)) &&
		within(t.CreatedAt, f.Since, f.Until) && within(t.EndedAt, f.EndedSince, f.EndedUntil) &&
		(f.ParentID == "" || (t.Parent != nil && t.Parent.TaskID == f.ParentID)) &&
		is(f.Schedule, t.Labels[task.LabelSchedule]) && strings.HasPrefix(t.TaskID, f.IDPrefix) &&
		(!f.FailedMembers || t.HasFailedMembers()) && (f.Group == "" || f.Group == t.FailureGroup().ID)
}

// within reports whether at is from since to just before until. A zero bound is none, and a zero at is within no bound.
func within(at record.Time, since, until time.Time) bool {
	return (since.IsZero() || (at != 0 && at >= record.At(since))) && (until.IsZero() || (at != 0 && at < record.At(until)))
}
