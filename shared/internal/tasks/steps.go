package tasks

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/tasks/steps"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/task"
)

const (
	// inlineBytesPerRequest bounds the payloads that one request for steps adds to the record. The rest go into blobs,
	// except for those of up to tinyBytes, which are no longer than a blob's name.
	inlineBytesPerRequest = 32 << 10
	tinyBytes             = 100
	// maxRecordBytes bounds a record that a step or a signal is added to. It leaves room for the events that start or cancel children.
	maxRecordBytes = 240 << 10
)

// StoreSteps stores steps for the holder of a lease, and returns each as it is stored. The first entry under a name stands.
func (s *Service) StoreSteps(ctx context.Context, lease Lease, requested []task.StepEntry) ([]task.Step, error) {
	if err := s.backend.RequireFormat(ctx, 2, "steps"); err != nil {
		return nil, err
	}
	stored, err := s.leasedTask(ctx, lease, entriesNeedBlobs(requested))
	if err != nil {
		return nil, err
	}
	entries := s.newEntries(requested, "/steps")
	var batch rules.Batch
	c, err := s.tasks.InTurn(ctx, lease.key, func() (committedTask, error) {
		return s.prepareLeased(ctx, stored, func(seen *rules.Task) (_ taskRule, err error) {
			if !lease.holds(seen) {
				return nil, lease.lost(seen)
			}
			if batch, err = entries.batchFor(ctx, seen, nil); err != nil {
				return nil, err
			}
			return s.pageSteps(ctx, seen, withinRecordSize(func(t *rules.Task, _ bool) (record.Change, error) {
				change, err := t.StoreSteps(s.backend.Moment(), lease.id, batch)
				return change, problemAt("/steps", err)
			}))
		})
	})
	if err != nil {
		return nil, err
	}
	if !lease.holds(c.Value) {
		return nil, s.keepLease(ctx, lease, &c)
	}
	found, size := make([]*steps.Step, len(requested)), 0
	for i, entry := range requested {
		found[i] = new(*c.Value.FindStep(entry.Name, batch.Paged))
		size += found[i].Result.Len()
	}
	owner := c.Value.Owner()
	if err := s.keepLease(ctx, lease, &c); err != nil {
		return nil, err
	}
	if size > maxPageBytes {
		return nil, task.ErrTooLarge.Problemf(
			"the steps are stored, but their results take more than %d bytes; ask for fewer at once",
			maxPageBytes,
		)
	}
	views, err := s.viewSteps(ctx, owner, found, true)
	return views, asProblem(err)
}

// prepareLeased is Table.Prepare for a record from leasedTask. That may be a cached one, which lacks the steps that
// another process has stored or ended since. A refusal makes no write that would show this, so it reads the record again.
func (s *Service) prepareLeased(
	ctx context.Context,
	stored storedTask,
	prepare func(*rules.Task) (taskRule, error),
) (committedTask, error) {
	c, err := s.tasks.Prepare(ctx, stored, prepare)
	if problem := problemOf(err); problem == nil || problem.Code == task.ErrLeaseLost {
		return c, err
	}
	latest, readErr := s.tasks.Get(ctx, stored.Key)
	if readErr != nil || latest.Revision == c.Revision {
		return c, cmp.Or(readErr, err)
	}
	return s.tasks.Prepare(ctx, latest, prepare)
}

func byName(log *steps.Log) map[string]*steps.Step {
	named := map[string]*steps.Step{}
	if log != nil {
		for _, step := range log.Recent {
			named[step.Name] = step
		}
	}
	return named
}

// withinRecordSize refuses a change that leaves the task's record too large to be sure of ending.
func withinRecordSize(rule taskRule) taskRule {
	return func(t *rules.Task, exists bool) (record.Change, error) {
		change, err := rule(t, exists)
		if err != nil || !change.Write {
			return change, err
		}
		body, err := record.Encode(t)
		switch {
		case len(body) <= maxRecordBytes:
			return change, err
		case len(t.Pending) > 0:
			return change, task.ErrThrottled.Problemf("the task's earlier children are still being started")
		default:
			return change, task.ErrTooLarge.Problemf("a task's pending steps and unused signals, with the steps of one request, may take "+
				"at most %d bytes; use shorter names, or fewer at once", maxRecordBytes)
		}
	}
}

func entriesNeedBlobs(entries []task.StepEntry) bool {
	size := 0
	for _, e := range entries {
		size += len(e.Result) + len(cmp.Or(e.Call, e.Undo, &task.Call{}).Data)
		if e.FanOut != nil {
			return true
		}
	}
	return size > maxInlineBytes
}

// entries turns the entries of one request into steps. It stores an entry's blobs once, however often the write is prepared.
type entries struct {
	*Service
	requested []task.StepEntry
	// pointer is where the entries are in the request.
	pointer     string
	built       map[int]rules.NewStep
	inlineBytes int
}

func (s *Service) newEntries(requested []task.StepEntry, pointer string) *entries {
	return &entries{Service: s, requested: requested, pointer: pointer, built: map[int]rules.NewStep{}, inlineBytes: inlineBytesPerRequest}
}

// batchFor returns the steps that t does not have yet. awaited holds other names that the rule will look for.
func (e *entries) batchFor(ctx context.Context, t *rules.Task, awaited []string) (batch rules.Batch, err error) {
	names := slices.Clone(awaited)
	for _, entry := range e.requested {
		names = append(append(names, entry.Name, entry.Withdraw), entry.Any...)
	}
	if batch.Paged, err = e.findPaged(ctx, t, names); err != nil {
		return batch, asProblem(err)
	}
	maps.Copy(batch.Paged, byName(t.Steps)) // They may move into a page with this write.
	batch.LogID = e.backend.NewNonce()[:8]
	kinds := map[string]task.StepKind{}
	for i, entry := range e.requested {
		pointer := e.pointer + "/" + strconv.Itoa(i)
		if step := t.FindStep(entry.Name, batch.Paged); step != nil {
			kinds[entry.Name] = step.Kind
		}
		if kind, repeat := kinds[entry.Name]; repeat && kind != entry.Kind() {
			return batch, task.ErrConflict.Problemf("the step %q is stored with the kind %s, not %s; give the new step another name",
				entry.Name, kind, entry.Kind()).At(pointer)
		} else if repeat {
			continue
		}
		if _, built := e.built[i]; !built {
			next, err := e.build(ctx, t, i)
			if err != nil {
				return batch, problemAt(pointer, err)
			}
			e.built[i] = next
		}
		batch.Steps, kinds[entry.Name] = append(batch.Steps, e.built[i]), entry.Kind()
	}
	return batch, nil
}

func (e *entries) build(ctx context.Context, t *rules.Task, index int) (next rules.NewStep, err error) {
	entry := e.requested[index]
	next = rules.NewStep{Entry: index, After: cmp.Or(entry.SleepMS, entry.TimeoutMS), Step: steps.Step{
		Name: entry.Name, Kind: entry.Kind(), Signal: entry.Signal, Any: entry.Any, Target: cmp.Or(entry.Reverses, entry.Withdraw),
	}}
	switch {
	case entry.Error != nil:
		next.Error = &work.Failure{Code: task.FailureHandler, Message: *entry.Error}
	case entry.Call != nil:
		err = problemAt("/call", e.buildCall(ctx, t, entry.Call, &next.Step))
	case entry.Undo != nil:
		err = problemAt("/undo", e.buildCall(ctx, t, entry.Undo, &next.Step))
	case entry.FanOut != nil && t.Member == nil:
		next.Plan, err = e.planFor(ctx, t.Spec, *entry.FanOut)
		err = problemAt("/fan_out", err)
	default:
		next.Result, err = e.storePayload(ctx, t, entry.Result)
	}
	return next, err
}

func (e *entries) storePayload(ctx context.Context, t *rules.Task, value json.RawMessage) (*work.Payload, error) {
	payload, err := e.storeWithin(ctx, t.Owner(), value, min(max(e.inlineBytes, tinyBytes), maxInlineBytes))
	e.inlineBytes -= payload.StoredLen()
	return payload, err
}

// buildCall fills in the task that a step starts. Its id comes from the step's effect key, so a repeat names the same task.
func (e *entries) buildCall(ctx context.Context, t *rules.Task, call *task.Call, step *steps.Step) error {
	if call.RunAt.Sub(e.backend.Now()) > maxRunAhead {
		return task.ErrInvalidInput.Problemf("run_at is more than a year ahead").At("/run_at")
	}
	taskKey, err := e.effectKey(ctx, t)
	if err != nil {
		return err
	}
	spec := t.Spec
	spec.TaskID = identity.Derived("step", task.StepEffectKey(stepsKey(taskKey, t), step.Name))
	if spec.Nonce, spec.RunID, spec.CorrelationKey, spec.Depth = "", "", call.CorrelationKey, t.Depth+1; call.Detached {
		spec.Depth = 0
	}
	if problem := e.assign(&spec, cmp.Or(call.Queue, t.Queue), call.Program, call.RetryPolicy, call.AttemptTimeoutMS); problem != nil {
		return problem
	}
	step.Child = &steps.Child{TaskID: spec.TaskID, Program: call.Program.String()}
	step.Call = &steps.Call{Spec: spec, RunAt: record.At(call.RunAt)}
	step.Call.Data, err = e.storePayload(ctx, t, call.Data)
	return err
}

// stepsKey returns what the effect keys of t's new steps are made from, given t's own effect key.
func stepsKey(taskKey string, t *rules.Task) string {
	return steps.Key(taskKey, cmp.Or(t.Steps, &steps.Log{}).Epoch)
}
