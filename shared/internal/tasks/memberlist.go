package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// MemberFilter selects members. An empty State is any, and an empty Step is the task's latest fan-out.
type MemberFilter struct {
	State task.State
	Step  string
}

// Members returns the members of one of a task's fan-outs, in order.
func (s *Service) Members(
	ctx context.Context,
	scope Scope,
	id string,
	filter MemberFilter,
	paging Paging,
) (request.Page[task.Member], error) {
	parent, err := s.find(ctx, scope, id)
	if err != nil {
		return request.Page[task.Member]{}, err
	}
	return s.members(ctx, parent.Value, filter, paging)
}

// LeaseMembers is Members for the worker that holds the task's lease.
func (s *Service) LeaseMembers(
	ctx context.Context, lease Lease, id string, filter MemberFilter, paging Paging,
) (request.Page[task.Member], error) {
	parent, err := s.findLeased(ctx, lease, id)
	if err == nil && parent.Member != nil {
		err = notFound(id)
	}
	if err != nil {
		return request.Page[task.Member]{}, err
	}
	page, err := s.members(ctx, parent, filter, paging)
	for _, member := range page.Items {
		// A handler that does not look at missing_payloads would take a lost result for null.
		if err == nil && member.State == task.Succeeded && member.MissingPayloads != nil {
			err = task.ErrPayloadMissing.Problemf("the stored %s of member %d is missing or damaged", member.MissingPayloads[0], member.Index)
		}
	}
	return page, err
}

// fanOutOf returns the fan-out of the named step. With no name it is the task's latest, which may be nil.
func (s *Service) fanOutOf(ctx context.Context, t *rules.Task, stepName string) (*fanout.Progress, error) {
	if stepName == "" || (t.FanOut != nil && t.FanOut.Step == stepName && t.Steps.Find(stepName) != nil) {
		return t.FanOut, nil
	}
	paged, err := s.findPaged(ctx, t, []string{stepName})
	if err != nil {
		return nil, asProblem(err)
	}
	if step := t.FindStep(stepName, paged); step != nil && step.FanOut != nil {
		return step.FanOut, nil
	}
	return nil, task.ErrNotFound.Problemf("the task has no fan-out step %q", stepName)
}

func (s *Service) members(
	ctx context.Context,
	t *rules.Task,
	filter MemberFilter,
	paging Paging,
) (page request.Page[task.Member], err error) {
	f, err := s.fanOutOf(ctx, t, filter.Step)
	if err != nil {
		return page, err
	}
	page.Items = []task.Member{}
	if f == nil && paging.Cursor == "" {
		return page, nil
	}
	first, err := memberCursor(f, paging.Cursor)
	if err != nil {
		return page, err
	}
	room := pageRoom{limit: paging.limit()}
	read := room.limit
	if filter.State != "" {
		read = MaxPageLimit
	}
	indexes := make([]int, min(read, f.Plan.Count-first))
	for i := range indexes {
		indexes[i] = first + i
	}
	records, err := s.readMembers(ctx, &f.Plan, indexes)
	if err != nil {
		return page, err
	}

	next := first + len(indexes)
	withBlobs := map[int]*rules.Task{} // by place in the page
	for i, index := range indexes {
		member, record := s.viewMember(f, index, records[i].Value)
		if filter.State != "" && member.State != filter.State {
			continue
		}
		member.WaitReason = s.trueWaitReason(ctx, record, member.WaitReason)
		if member.Data, err = s.item(ctx, &f.Plan, index); errors.Is(err, errPayloadMissing) {
			member.MissingPayloads = []string{"data"}
		} else if err != nil {
			return page, err
		}
		if !room.take(len(member.Data)+record.Result.Len(), record.Failure()) {
			next = index
			break
		}
		if record.Result != nil {
			if member.Result = json.RawMessage(record.Result.Inline); record.Result.Blob != "" {
				withBlobs[len(page.Items)] = record
			}
		}
		page.Items = append(page.Items, member)
	}
	if next < f.Plan.Count {
		page.NextCursor = new(f.Plan.ID + "." + strconv.Itoa(next))
	}
	places := slices.Sorted(maps.Keys(withBlobs))
	return page, s.backend.Each(ctx, len(places), func(i int) (err error) {
		record, member := withBlobs[places[i]], &page.Items[places[i]]
		if member.Result, err = s.load(ctx, record.Owner(), record.Result); errors.Is(err, errPayloadMissing) {
			member.MissingPayloads, member.Error, err = append(member.MissingPayloads, "result"), resultMissing(), nil
		}
		return err
	})
}

// memberCursor returns the first index of a page. A cursor names its fan-out, so
// that a reader cannot mix the members of two.
func memberCursor(f *fanout.Progress, cursor string) (int, error) {
	if cursor == "" {
		return 0, nil
	}
	fanOutID, number, _ := strings.Cut(cursor, ".")
	index, err := strconv.Atoi(number)
	switch {
	case err != nil || index < 0 || !nonceText.MatchString(fanOutID):
		return 0, durable.BadCursor()
	case f == nil || fanOutID != f.Plan.ID:
		return 0, task.ErrCursorExpired.Problemf("the cursor is for a fan-out that is not the task's latest")
	case index >= f.Plan.Count:
		return 0, durable.BadCursor()
	default:
		return index, nil
	}
}

// viewMember returns a member without its payloads, and the record that stands
// for it: its own, or a made-up one if it has not started in this run.
func (s *Service) viewMember(f *fanout.Progress, index int, record *rules.Task) (task.Member, *rules.Task) {
	member := task.Member{Ordinal: f.Plan.Base + uint64(index), Index: index}
	switch {
	case record.CountsIn(&f.Plan):
		member.WaitReason, _ = record.WaitReason(s.now())
		member.Limit = record.HeldBy()
	case f.Verdict == "":
		record, member.WaitReason = &rules.Task{State: task.Queued}, task.WaitConcurrency
	default:
		record = rules.NewMember(&f.Plan, index)
		record.Cancel(s.backend.Moment())
	}
	member.State, member.Error = record.StateAt(s.now()), record.Failure().View()
	if attempt := record.Current(); attempt != nil {
		member.Attempt = attempt.Number
	}
	return member, record
}
