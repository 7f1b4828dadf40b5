package tasks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/tasks/steps"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// maxWaitingFor bounds the names in task.Task.WaitingFor.
const maxWaitingFor = 100

// Steps returns the steps of a task's current run, oldest first.
func (s *Service) Steps(ctx context.Context, scope Scope, id string, paging Paging) (request.Page[task.Step], error) {
	stored, err := s.find(ctx, scope, id)
	if err != nil {
		return request.Page[task.Step]{}, err
	}
	t := stored.Value
	page, err := s.pageOfSteps(ctx, t, t.StepsAt(s.now()), paging.Cursor, pageRoom{limit: paging.limit()}, false)
	return page, asProblem(err)
}

// LeaseSteps is Steps for the worker that holds the lease of the task, or of one of its members. It fails if a result is lost.
func (s *Service) LeaseSteps(ctx context.Context, lease Lease, id string, paging Paging) (request.Page[task.Step], error) {
	t, err := s.findLeased(ctx, lease, id)
	if err != nil {
		return request.Page[task.Step]{}, err
	}
	// A handler sees only what is stored, so that it gets the same outcomes each time that it runs.
	page, err := s.pageOfSteps(ctx, t, t.Steps, paging.Cursor, pageRoom{limit: paging.limit()}, true)
	return page, asProblem(err)
}

// addSteps puts the steps of the record that a claim wrote into the claim.
func (s *Service) addSteps(ctx context.Context, claimed *Claimed, t *rules.Task) error {
	if claimed.StepsKey = stepsKey(claimed.EffectKey, t); t.Steps.Len() == 0 {
		return nil
	}
	page, err := s.pageOfSteps(ctx, t, t.Steps, "", pageRoom{limit: MaxPageLimit, bytes: len(claimed.Data)}, true)
	if claimed.Steps = page.Items; page.NextCursor != nil {
		claimed.StepsCursor = *page.NextCursor
	}
	return err
}

// abandonClaim deals with a claim whose steps could not be read. Damage fails the task, and any other fault gives the attempt back.
func (s *Service) abandonClaim(ctx context.Context, lease Lease, cause error) error {
	if !errors.Is(cause, errPayloadMissing) {
		return errors.Join(cause, s.Settle(ctx, lease, task.Outcome{Kind: task.OutcomeSnoozed, DelayMS: time.Second.Milliseconds()}))
	}
	_, err := s.tasks.Change(ctx, lease.key, s.rule(func(t *rules.Task, m record.Moment) record.Change {
		if !lease.holds(t) {
			return record.Change{}
		}
		return t.Fail(m, task.FailurePayloadMissing, cause.Error())
	}))
	return err
}

// pageOfSteps reads one page of log, which is t's. A cursor names its log, so that a reader cannot mix the steps of two runs.
func (s *Service) pageOfSteps(
	ctx context.Context, t *rules.Task, log *steps.Log, cursor string, room pageRoom, needResults bool,
) (page request.Page[task.Step], err error) {
	log = cmp.Or(log, &steps.Log{})
	first := 0
	if cursor != "" {
		logID, number, _ := strings.Cut(cursor, ".")
		if first, err = strconv.Atoi(number); err != nil || first < 0 {
			return page, durable.BadCursor()
		}
		if logID != log.ID {
			return page, task.ErrCursorExpired.Problemf("the cursor is for the steps of an earlier run")
		}
	}
	paged, err := s.allPaged(ctx, t)
	if err != nil {
		return page, err
	}
	found := slices.DeleteFunc(slices.Concat(paged, log.Recent, log.Pending), func(step *steps.Step) bool { return step.Number < first })
	slices.SortFunc(found, func(a, b *steps.Step) int { return cmp.Compare(a.Number, b.Number) })
	for i, step := range found {
		if !room.take(step.Result.Len()+len(step.Any)*itemOverheadBytes/8, step.Error) {
			found, page.NextCursor = found[:i], new(log.ID+"."+strconv.Itoa(step.Number))
			break
		}
	}
	page.Items, err = s.viewSteps(ctx, t.Owner(), found, needResults)
	return page, err
}

// viewSteps returns steps with their results. A lost result is an error if needResults is set, and otherwise is named in its step.
func (s *Service) viewSteps(ctx context.Context, o work.Owner, found []*steps.Step, needResults bool) ([]task.Step, error) {
	views := make([]task.Step, len(found))
	var inBlobs []int
	for i, step := range found {
		switch views[i] = step.View(); {
		case step.Result.BlobName() != "":
			inBlobs = append(inBlobs, i)
		case step.Result != nil:
			views[i].Result = slices.Clone(json.RawMessage(step.Result.Inline)) // A handler may write to it.
		case views[i].State == task.StepSucceeded:
			views[i].Result = json.RawMessage("null")
		}
	}
	return views, s.backend.Each(ctx, len(inBlobs), func(n int) (err error) {
		view := &views[inBlobs[n]]
		if view.Result, err = s.load(ctx, o, found[inBlobs[n]].Result); errors.Is(err, errPayloadMissing) && !needResults {
			view.MissingPayloads, err = []string{"result"}, nil
		}
		return err
	})
}

// describeWorkflow adds to a task's view what concerns its steps and its parent.
func describeWorkflow(view *task.Task, t *rules.Task, now record.Time) {
	view.StepCount, view.UnusedSignals, view.Undo = t.Steps.Len(), t.Signals.Len(), t.UndoState()
	if t.Parent != nil {
		view.ParentID, view.ParentStep = t.Parent.TaskID, t.Parent.Step
	}
	if t.StillWaits(now) {
		view.WaitingSince = t.Last.EndedAt.UTC()
		for _, step := range t.StepsAt(now).Pending {
			if step.Awaited && len(view.WaitingFor) < maxWaitingFor {
				view.WaitingFor = append(view.WaitingFor, step.Name)
			}
		}
	}
}
