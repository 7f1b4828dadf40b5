package pipelines

import (
	"context"
	"slices"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// Runner runs, for one worker, the pipelines whose functions it holds. It is safe for concurrent use.
type Runner struct {
	service   *Service
	functions []process.Function
	states    stateCache
}

// NewRunner does no I/O.
func NewRunner(s *Service, functions []process.Function) *Runner {
	return &Runner{service: s, functions: functions}
}

// Decline deals with a pipeline's frame that reached a worker which cannot run pipelines, such as
// one that uses HTTP. The frame is passed on, and the pipeline halts if no worker ever takes it.
func (s *Service) Decline(ctx context.Context, queue string, frame task.DispatchRequest) error {
	_, err := NewRunner(s, nil).Claim(ctx, queue, frame)
	return err
}

// Claim deals with a pipeline's frame that arrived on queue. Unless it fails, the message
// may be deleted. It returns the leased run, or nil if this worker has nothing to do.
func (r *Runner) Claim(ctx context.Context, queue string, frame task.DispatchRequest) (*Run, error) {
	s, id := r.service, frame.WorkflowID
	settings, err := s.backend.Queue(queue)
	if err != nil {
		return nil, err
	}
	if !identity.IsID(id) {
		return nil, task.ErrInvalidInput.Problemf("%.64q is not the id of a pipeline", id).At("/workflow_id")
	}
	run := &Run{Service: s, states: &r.states, id: id, leaseID: s.backend.NewNonce(), window: settings.HeartbeatWindow}
	h, err := s.update(ctx, id, func(seen *head) (_ durable.Rule[head], err error) {
		if !seen.needsRunner() || frame.RunID != "" && frame.RunID != seen.RunID || seen.Queue != queue {
			return nil, nil
		}
		if run.binding, err = s.binding(ctx, seen, seen.Manifest); err != nil {
			return nil, err
		}
		c := claim{label: frame.Labels[task.LabelMessage], leaseID: run.leaseID, window: run.window}
		if i := slices.IndexFunc(r.functions, run.binding.servedBy); i >= 0 {
			run.handler, run.wasDeclined = r.functions[i].Handler, seen.Declined != nil
		} else {
			c.lacking = seen.lacking(run.binding)
			c.nobodyHasIt, err = s.backend.NobodyHas(ctx, run.binding.code(queue), &seen.Dispatch)
		}
		return func(h *head, _ bool) (record.Change, error) {
			if h.RunID != seen.RunID || h.Manifest.Number != seen.Manifest.Number {
				return record.Change{}, durable.ErrStale
			}
			return h.claim(s.backend.Moment(), c), nil
		}, err
	})
	if err != nil || !h.heldBy(run.leaseID) {
		return nil, err
	}
	run.head, run.recovering = h, h.Losses > 0
	run.noteFunction(ctx)
	return run, nil
}

// noteFunction records that a worker on the queue has the function and is busy, so that pipelines which
// other workers decline wait for it and do not halt. A short run that nobody declined skips the write.
func (r *Run) noteFunction(ctx context.Context) {
	if r.wasDeclined || r.now().Sub(r.head.Lease.StartedAt) >= stallTimeout {
		r.backend.NoteProgram(ctx, r.binding.code(r.head.Queue), stallTimeout)
	}
}
