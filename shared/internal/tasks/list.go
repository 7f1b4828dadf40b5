package tasks

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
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
	// clockSkew is more than the clocks of two processes differ by.
	clockSkew = time.Minute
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

// List returns tasks, newest first and by default without their payloads. The filter must not need scopes; see Filter.NeedsScopes.
func (s *Service) List(ctx context.Context, filter Filter, paging Paging) (page request.Page[task.Task], err error) {
	matches, next, err := s.Find(ctx, filter, paging)
	if err != nil {
		return page, err
	}
	page.Items, page.NextCursor = make([]task.Task, len(matches)), next
	for i, t := range matches {
		page.Items[i], err = s.view(ctx, t)
		if err == nil && filter.WithData {
			page.Items[i].Data, err = s.DataOf(ctx, t)
		}
		if err != nil {
			return page, err
		}
	}
	return page, nil
}

// Find is List for callers that want the records. next is nil at the end.
func (s *Service) Find(ctx context.Context, filter Filter, paging Paging) (matches []*rules.Task, next *string, err error) {
	if filter.IdempotencyKey != "" {
		return s.findByID(ctx, filter, identity.OfKey(filter.TenantID, filter.Namespace, filter.IdempotencyKey))
	}
	if identity.IsID(filter.IDPrefix) {
		return s.findByID(ctx, filter, filter.IDPrefix)
	}
	if filter.ParentID != "" {
		// Children are in their parent's scope, and are no older than it.
		parent, err := s.tasks.Get(ctx, taskKey(filter.ParentID))
		if err != nil || !s.visible(filter.Scope, parent.Value) {
			return nil, nil, err
		}
		filter.TenantID, filter.Namespace = parent.Value.TenantID, parent.Value.Namespace
		filter.Since = max(record.At(filter.Since), parent.Value.CreatedAt.Add(-clockSkew)).UTC()
	}
	room := pageRoom{limit: paging.limit()}
	span := filter.span(room.limit)
	span.Cursor = paging.Cursor
	entries, more, err := s.backend.ListWithin(ctx, span)
	if err != nil {
		return nil, nil, err
	}
	if more {
		next = new(entries[len(entries)-1].Sort)
	}
	entries = slices.DeleteFunc(entries, func(entry port.Entry) bool { return !strings.HasPrefix(durable.ListedID(entry), filter.IDPrefix) })
	records, err := s.backend.Records(ctx, entries)
	if err != nil {
		return nil, nil, err
	}
	for i, raw := range records {
		stored, err := s.tasks.Decode(raw)
		if err != nil {
			s.backend.Log.ErrorContext(ctx, "a list leaves out a record", "error", err)
		}
		// The index may lag, so the record says whether the entry is still its own.
		if raw.Indexes[span.Index].Sort != entries[i].Sort || !s.matches(filter, stored.Value) {
			continue
		}
		if !room.take(0, stored.Value.Failure()) {
			return matches, &entries[i-1].Sort, nil
		}
		matches = append(matches, stored.Value)
	}
	return matches, next, nil
}

// findByID reads the task itself and no index, so it finds a task that was submitted a moment ago.
func (s *Service) findByID(ctx context.Context, filter Filter, id string) (matches []*rules.Task, next *string, err error) {
	stored, err := s.tasks.Get(ctx, taskKey(id))
	if err != nil || !s.matches(filter, stored.Value) {
		return nil, nil, err
	}
	return []*rules.Task{stored.Value}, nil, nil
}
