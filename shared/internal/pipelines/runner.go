package pipelines

import (
	"context"
	"slices"
	"time"

	"github.com/errand/errand/shared/internal/pipelines/machine"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

const (
	// stallTimeout is how long a lease lasts without a commit, whatever its beats.
	stallTimeout = 5 * time.Minute
	// unknownFunctionPatience is how long workers may turn a function down before
	// its pipeline halts. With minDeclines, it outlasts a rolling deploy.
	unknownFunctionPatience = time.Hour
	minDeclines             = 60
)

// Runner runs, for one worker, the pipelines whose functions it holds. It is safe for concurrent use.
type Runner struct {
	service   *Service
	functions []process.Function
	idle      shelf
}

// NewRunner does no I/O.
func NewRunner(s *Service, functions []process.Function) *Runner {
	return &Runner{service: s, functions: functions}
}

// Accept deals with a pipeline's frame that arrived on queue. Unless it fails,
// the message may be deleted. work is nil if there is nothing to do; otherwise
// it runs under the lease, and yields when ctx ends or its deadline nears.
func (r *Runner) Accept(ctx context.Context, queue string, frame task.DispatchRequest) (work func(ctx context.Context), err error) {
	run, err := r.Claim(ctx, queue, frame)
	if run == nil {
		return nil, err
	}
	return run.work, nil
}

// Claim is Accept for a caller that drives the run itself. It returns nil if there is nothing to do.
func (r *Runner) Claim(ctx context.Context, queue string, frame task.DispatchRequest) (*Run, error) {
	s, id := r.service, frame.WorkflowID
	settings, err := s.backend.Queue(queue)
	if err != nil {
		return nil, err
	}
	if !identity.IsID(id) {
		return nil, task.ErrInvalidInput.Problemf("%.64q is not the id of a pipeline", id).At("/workflow_id")
	}
	run := &Run{Service: s, idle: &r.idle, id: id, leaseID: s.backend.NewNonce(), window: settings.HeartbeatWindow}
	h, err := s.update(ctx, id, func(h *head) (_ change, err error) {
		if !h.exists() || frame.RunID != "" && frame.RunID != h.RunID || h.Queue != queue || !h.needsRunner() {
			return change{}, nil
		}
		m := s.moment()
		if h.NotBefore > m.Now {
			return change{send: true, delay: h.NotBefore.Sub(m.Now)}, nil
		}
		if run.binding, err = s.binding(ctx, h, h.Manifest); err != nil {
			return change{}, err
		}
		held := slices.IndexFunc(r.functions, run.binding.servedBy)
		if held < 0 {
			return h.decline(m, run.binding), nil
		}
		run.handler = r.functions[held].Handler
		h.Lease = &rules.Lease{ID: run.leaseID, StartedAt: m.Now, WindowMS: run.window.Milliseconds(), TimeoutAt: m.Now.Add(stallTimeout)}
		h.Due, h.NotBefore, h.Declined = h.Lease.ExpiresAt(), 0, nil
		return change{head: h}, nil
	})
	if err != nil || !h.heldBy(run.leaseID) {
		return nil, err
	}
	run.head, run.wary = h, h.Losses > 0
	return run, nil
}

// decline passes the work on, because this worker lacks the function.
func (h *head) decline(m rules.Moment, b *binding) change {
	if h.Declined == nil {
		h.Declined = &rules.Declined{Since: m.Now}
	}
	h.Declined.Count++
	if h.Declined.Count >= minDeclines && m.Now.Sub(h.Declined.Since) >= unknownFunctionPatience {
		return h.stop(m, &machine.Fault{Code: process.HaltUnknownFunction, Message: h.lacking(b)})
	}
	delay := rules.DeclineDelay(h.Declined.Since, m.Now)
	h.Due = m.AfterGrace().Add(delay)
	return change{head: h, send: true, delay: delay}
}
