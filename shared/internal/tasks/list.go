package tasks

import (
	"cmp"
	"context"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// MaxPageLimit is the most items that one page of a list can hold.
const MaxPageLimit = 1000

const (
	defaultPageLimit = 100
	// maxPageBytes keeps a page, in base64, inside Lambda's 6 MB reply.
	maxPageBytes = 3 << 20
	// itemOverheadBytes is more than any item takes besides its payloads and its error.
	itemOverheadBytes = 2 << 10
	// minFilteredRead is how far a filter that no index serves looks for one page.
	minFilteredRead = 500
)

// Paging asks for one page. The zero value is the first, of the default size.
type Paging struct {
	Limit  int
	Cursor string
}

func (p Paging) limit() int { return min(cmp.Or(p.Limit, defaultPageLimit), MaxPageLimit) }

// pageRoom counts what a page holds, so that it ends at a number of items or of bytes.
type pageRoom struct{ limit, items, bytes int }

// take adds an item to the page and returns true if it fits. The first item always fits.
func (r *pageRoom) take(payloadBytes int, failure *work.Failure) bool {
	size := itemOverheadBytes + payloadBytes
	if failure != nil {
		size += len(failure.Message) * len(`\u0000`)
	}
	if r.items == r.limit || (r.items > 0 && r.bytes+size > maxPageBytes) {
		return false
	}
	r.items, r.bytes = r.items+1, r.bytes+size
	return true
}

// Filter selects tasks. Its Scope is whole, or for failed tasks it may be empty.
type Filter struct {
	Scope
	State          task.State
	Queue          string
	CorrelationKey *string
	// IdempotencyKey, if set, selects the one task that was submitted with it.
	IdempotencyKey string
}

// source returns the shortest list that holds every matching task. It is exact if it holds no other task.
func (f Filter) source() (index port.Index, name string, exact bool) {
	switch {
	case f.Scope == Scope{}:
		return port.IndexAllFailed, allFailedList, f.Queue == "" && f.CorrelationKey == nil
	case f.CorrelationKey != nil:
		return port.IndexCorrelation, correlationList(f.TenantID, f.Namespace, *f.CorrelationKey), f.Queue == "" && f.State == ""
	case f.State == task.Failed:
		return port.IndexFailed, scopeList(f.TenantID, f.Namespace), f.Queue == ""
	default:
		return port.IndexList, scopeList(f.TenantID, f.Namespace), f.Queue == "" && f.State == ""
	}
}

func (f Filter) matches(t *rules.Task, now record.Time) bool {
	return (f.State == "" || f.State == t.StateAt(now)) && (f.Queue == "" || f.Queue == t.Queue) &&
		(f.CorrelationKey == nil || (t.CorrelationKey != nil && *f.CorrelationKey == *t.CorrelationKey))
}

// List returns tasks without their payloads, newest first.
func (s *Service) List(ctx context.Context, filter Filter, paging Paging) (page request.Page[task.Task], err error) {
	if filter.IdempotencyKey != "" {
		return s.listByKey(ctx, filter)
	}
	index, name, exact := filter.source()
	room := pageRoom{limit: paging.limit()}
	read := room.limit
	if !exact {
		read = max(read, minFilteredRead)
	}
	entries, more, err := s.backend.List(ctx, index, name, paging.Cursor, read)
	if err != nil {
		return page, err
	}
	records, err := s.backend.Records(ctx, entries)
	if err != nil {
		return page, err
	}
	var matches []*rules.Task
	for i, raw := range records {
		stored, err := s.tasks.Decode(raw)
		if err != nil {
			s.backend.Log.ErrorContext(ctx, "a list leaves out a record", "error", err)
		}
		// The index may lag, so the record says whether the entry is still its own.
		if raw.Indexes[index].Sort != entries[i].Sort || !s.visible(filter.Scope, stored.Value) || !filter.matches(stored.Value, s.now()) {
			continue
		}
		if !room.take(0, stored.Value.Failure()) {
			entries, more = entries[:i], true
			break
		}
		matches = append(matches, stored.Value)
	}
	if more {
		page.NextCursor = &entries[len(entries)-1].Sort
	}
	page.Items = make([]task.Task, len(matches))
	for i, t := range matches {
		if page.Items[i], err = s.view(ctx, t); err != nil {
			return page, err
		}
	}
	return page, nil
}

// listByKey reads the task itself and no index, so it finds a task that was submitted a moment ago.
func (s *Service) listByKey(ctx context.Context, filter Filter) (page request.Page[task.Task], err error) {
	page.Items = []task.Task{}
	stored, err := s.tasks.Get(ctx, taskKey(identity.OfKey(filter.TenantID, filter.Namespace, filter.IdempotencyKey)))
	if err != nil || !s.visible(filter.Scope, stored.Value) || !filter.matches(stored.Value, s.now()) {
		return page, err
	}
	view, err := s.view(ctx, stored.Value)
	page.Items = append(page.Items, view)
	return page, err
}
