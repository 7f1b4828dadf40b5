package tasks

import (
	"context"
	"strconv"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// archive copies a task's last attempt to a history record, before a claim replaces it.
// Members keep no history. Nor does a suspension, which its steps show, so that a wait costs less.
func (s *Service) archive(ctx context.Context, t *rules.Task) error {
	if t.Last == nil || t.Member != nil || t.Last.Outcome == task.OutcomeSuspended {
		return nil
	}
	_, err := s.history.Create(ctx, historyKey(t.Owner(), t.Last.Sequence), t.Last)
	return err
}

// Attempts returns a task's attempts over all its runs, newest first.
func (s *Service) Attempts(ctx context.Context, scope Scope, id string, paging Paging) (page request.Page[task.Attempt], err error) {
	stored, err := s.find(ctx, scope, id)
	if err != nil {
		return page, err
	}
	attempts, err := s.attemptsFrom(ctx, stored.Value, paging)
	if err != nil {
		return page, err
	}
	room := pageRoom{limit: paging.limit()}
	page.Items = make([]task.Attempt, 0, len(attempts))
	for i, attempt := range attempts {
		if !room.take(0, attempt.Error) {
			page.NextCursor = new(strconv.FormatInt(attempts[i-1].Sequence, 10))
			break
		}
		page.Items = append(page.Items, task.Attempt{
			RunID:     attempt.RunID,
			Ordinal:   attempt.Ordinal,
			Attempt:   attempt.Number,
			StartedAt: attempt.Lease.StartedAt.UTC(),
			EndedAt:   attempt.EndedAt.UTC(),
			Outcome:   attempt.Outcome,
			Error:     attempt.Error.View(),
		})
	}
	return page, nil
}

// attemptsFrom reads past the end of the page, if there is more. A cursor is the
// sequence of the last attempt shown.
func (s *Service) attemptsFrom(ctx context.Context, t *rules.Task, paging Paging) (attempts []*rules.Attempt, err error) {
	var before int64
	if paging.Cursor != "" {
		if before, err = strconv.ParseInt(paging.Cursor, 10, 64); err != nil || before <= 0 {
			return nil, durable.BadCursor()
		}
	} else if t.Last != nil {
		attempts, before = append(attempts, t.Last), t.Last.Sequence
	}
	if before == 0 {
		return attempts, nil
	}
	span := ownedSpan(t.Owner(), historySection, paging.limit()+1)
	span.Before, span.Descending = historyKey(t.Owner(), before).Sort, true
	records, err := s.backend.Ports.Store.Range(ctx, span)
	for _, record := range records {
		if stored, err := s.history.Decode(record); err != nil {
			s.backend.Log.ErrorContext(ctx, "a history leaves out a record", "error", err)
		} else {
			attempts = append(attempts, stored.Value)
		}
	}
	return attempts, err
}
