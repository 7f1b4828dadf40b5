package stats

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const (
	exampleBytes = 240
	// defaultGroups is the size of a page of groups, and maxGroups keeps one within Lambda's 6 MB reply.
	defaultGroups = 100
	maxGroups     = 500
)

// failureCell is the tasks of one subject that failed in one period and have not been retried since.
type failureCell struct {
	Subject
	Count   int64            `json:"n"`
	First   record.Time      `json:"first"`
	Last    record.Time      `json:"last"`
	Code    task.FailureCode `json:"code,omitzero"`
	Pattern string           `json:"pattern,omitzero"`
	// TaskID and Message are those of the latest failure.
	TaskID  string `json:"id,omitzero"`
	Message string `json:"msg,omitzero"`
}

// failureEvent is the cell of one task. Its Count is -1 if the task is no longer failed.
type failureEvent = failureCell

func startOf(message string) string {
	return strings.ToValidUTF8(message[:min(len(message), exampleBytes)], "")
}

func (c failureCell) weight() int64 { return c.Count }

// bytes counts the texts as Go would quote them, which is no shorter than JSON but for controls: \x01 against \u0001.
func (c failureCell) bytes() int {
	return len(c.Code) + len(c.TaskID) + len(strconv.Quote(c.Pattern+c.Message))*3/2
}

// merge returns the sum of two cells, with the example of the later one. c may be the zero value.
func (c failureCell) merge(other failureCell) failureCell {
	sum := c
	if other.Last >= c.Last {
		sum = other
	}
	sum.Count, sum.First = c.Count+other.Count, record.Earliest(c.First, other.First)
	return sum
}

// addFailures is the rule that adds events to the period's record.
func (id periodID) addFailures(p *period[failureCell], events []failureEvent) error {
	cells := map[Subject]failureCell{}
	for _, c := range p.Cells {
		cells[c.Subject] = c
	}
	for _, event := range events {
		if event.Count > 0 {
			cells[event.Subject] = cells[event.Subject].merge(event)
			continue
		}
		// The task is in no cell if it failed before the feed began.
		for _, subject := range []Subject{event.Subject, event.onlyScope(), {}} {
			if c := cells[subject]; c.Count > 0 {
				c.Count--
				cells[subject] = c
				break
			}
		}
	}
	maps.DeleteFunc(cells, func(_ Subject, c failureCell) bool { return c.Count == 0 })
	fit(cells, func(into, from failureCell) failureCell {
		sum := into.merge(from)
		return failureCell{Count: sum.Count, First: sum.First, Last: sum.Last}
	})
	p.Start, p.ExpiresAt, p.Cells = id.start, id.expiry(), nil
	for _, subject := range slices.SortedFunc(maps.Keys(cells), compareSubjects) {
		c := cells[subject]
		c.Subject = subject
		p.Cells = append(p.Cells, c)
	}
	return nil
}

// coverFailures returns the fewest periods that cover the time from since to until: whole hours, and the minutes at each end.
func coverFailures(since, until, now record.Time) []stretch {
	since, until = floor(since, time.Minute), ceil(until, time.Minute)
	if now.Sub(since) > minutes.keep {
		since = floor(since, time.Hour)
	}
	if until > now || now.Sub(until) > minutes.keep {
		until = ceil(min(until, now+1), time.Hour)
	}
	firstHour, lastHour := ceil(since, time.Hour), floor(until, time.Hour)
	if firstHour >= lastHour {
		return []stretch{{minutes, since, until}}
	}
	return []stretch{{minutes, since, firstHour}, {hours, firstHour, lastHour}, {minutes, lastHour, until}}
}

// Failures returns the groups of the tasks that failed in a period and are still failed, largest first. The default period is the last day.
func (s *Service) Failures(ctx context.Context, q Selection, paging tasks.Paging) (page request.Page[task.FailureGroup], err error) {
	now := s.backend.Moment().Now
	since, until, err := q.bounds(now, day)
	if err != nil {
		return page, err
	}
	skip, err := strconv.Atoi(cmp.Or(paging.Cursor, "0"))
	if err != nil || skip < 0 {
		return page, durable.BadCursor()
	}
	if err := s.Require(ctx, "failure groups"); err != nil {
		return page, err
	}
	kept := now.Add(-min(s.backend.Retention, hours.keep))
	groups := map[string]failureCell{}
	periods := coverFailures(max(since, kept), until, now)
	err = readPeriods(ctx, s.backend, s.failures, kindFailures, q.Scope, periods, func(p *period[failureCell]) error {
		for _, c := range p.Cells {
			if q.covers(c.Subject) && c.Last > kept {
				groups[c.Group] = groups[c.Group].merge(c)
			}
		}
		return nil
	})
	largest := slices.SortedFunc(maps.Values(groups), func(a, b failureCell) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Group, b.Group))
	})
	largest = largest[min(skip, len(largest)):]
	if limit := min(cmp.Or(paging.Limit, defaultGroups), maxGroups); len(largest) > limit {
		largest, page.NextCursor = largest[:limit], new(strconv.Itoa(skip+limit))
	}
	for _, c := range largest {
		page.Items = append(page.Items, c.describe())
	}
	return page, err
}

func (c failureCell) describe() task.FailureGroup {
	group := task.FailureGroup{
		Group: c.Group, Program: c.Program, Code: c.Code, Pattern: c.Pattern, Count: c.Count, FirstSeen: c.First.UTC(), LastSeen: c.Last.UTC(),
	}
	if c.TaskID != "" {
		group.Example = task.FailureExample{TaskID: c.TaskID, TenantID: c.TenantID, Namespace: c.Namespace, Message: c.Message}
	}
	return group
}
