package pipelines

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/errand/errand/shared/internal/pipelines/machine"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// A commit is made once any of these is reached, or the input runs out.
const (
	commitBatches     = 32
	commitOutputBytes = 1 << 20
	commitAfter       = time.Second
)

const (
	// maxLosses is how many runners in a row may be lost at one activation before it is blamed.
	maxLosses = 5
	// waryGrowth is how slowly commits grow again after a loss: by one part in this many.
	waryGrowth = 4
)

// Run is one lease on a pipeline. It starts no goroutine and reads no clock but
// the Backend's. Beat may be called during Step or Yield; nothing else is concurrent.
type Run struct {
	*Service
	idle        *shelf
	id, leaseID string
	window      time.Duration
	binding     *binding
	handler     process.Handler
	// wary is set if the last runner was lost. Commits then begin at one
	// activation each, which closes in on one that kills its worker.
	wary bool

	// head is as of the last commit.
	head *head
	// machine is nil until the state is loaded, and again after a commit that failed.
	machine *machine.Machine
	state   *machine.State
	// sequence is the last batch that the machine has done. batch, if set, is the next, and queued follow.
	sequence uint64
	batch    *machine.Batch
	queued   []*entry
	skipped  bool
	// committed is how many of the machine's activations are durable.
	committed int
	// faulted is set once the ports have failed, and overran once the run's time is up.
	faulted, overran bool
}

// Step processes some input and commits it. Without more and without an error,
// the lease is over. After an error, call Yield.
func (r *Run) Step(ctx context.Context) (more bool, err error) {
	err = r.advance(ctx)
	fault, halts := errors.AsType[*machine.Fault](err)
	if isUnreadable(err) {
		fault, halts = &machine.Fault{Code: process.HaltUnreadable, Message: err.Error()}, true
	}
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case err == nil || halts:
		err = r.commit(ctx, func(h *head) change { return r.proceed(h, fault) })
	}
	if errors.Is(err, task.ErrLeaseLost) {
		return false, nil
	}
	r.faulted = err != nil && ctx.Err() == nil
	return err == nil && r.head.heldBy(r.leaseID), err
}

// Yield commits what is done, and leaves the rest to another runner.
func (r *Run) Yield(ctx context.Context) error {
	err := r.commit(ctx, r.yield)
	if errors.Is(err, task.ErrLeaseLost) {
		return nil
	}
	return err
}

// Beat shows that the runner lives. It returns task.ErrLeaseLost once the run must stop.
func (r *Run) Beat(ctx context.Context) error {
	_, err := r.update(ctx, r.id, func(h *head) (change, error) {
		now := r.now()
		if !h.heldBy(r.leaseID) || h.Lease.TimedOut(now) {
			return change{}, task.ErrLeaseLost
		}
		h.Lease.Beat(now)
		return change{head: h}, nil
	})
	return err
}

// advance runs the machine until it is time to commit.
func (r *Run) advance(ctx context.Context) error {
	if err := r.load(ctx); err != nil {
		return err
	}
	goal := math.MaxInt
	if r.wary {
		goal = r.committed + 1 + r.committed/waryGrowth
	}
	last, until := min(r.head.Input.Last, r.sequence+commitBatches), r.now().Add(commitAfter)
	for r.sequence < last && ctx.Err() == nil {
		if err := r.open(ctx, last); err != nil {
			return err
		}
		if err := r.obey(); err != nil {
			return err
		}
		done, err := r.machine.Advance(ctx, r.batch, max(goal-r.machine.Applied(), 1))
		if err != nil {
			return err
		}
		if done {
			r.sequence, r.batch = r.sequence+1, nil
		}
		if r.machine.Applied() >= goal || r.machine.OutputBytes() >= commitOutputBytes || r.now() >= until {
			break
		}
	}
	return nil
}

// obey does what the head asks for at the activation where the pipeline last stood.
func (r *Run) obey() error {
	h := r.head
	switch {
	case r.progressed():
	case h.Skip:
		r.machine.Skip(r.batch)
		r.skipped = true
	case h.Losses >= maxLosses:
		message := fmt.Sprintf("%d runners in a row died or ran out of time here", h.Losses)
		if fault := r.machine.Blame(r.batch, process.HaltRunnerLost, message); fault != nil {
			return fault
		}
	}
	return nil
}

// progressed reports whether there is work that the head does not yet show.
func (r *Run) progressed() bool {
	return r.machine != nil && (r.machine.Applied() > r.committed || r.sequence > r.head.Progress.Sequence)
}

// load recovers the state from the shelf, or from the last snapshot, and the changes since.
func (r *Run) load(ctx context.Context) error {
	if r.machine != nil {
		return nil
	}
	h := r.head
	from := r.idle.take(h.RunID)
	if from.state == nil || from.changes < h.Progress.Snapshot || from.changes > h.Changes.Last {
		from = shelved{changes: h.beforeSnapshot(), state: machine.NewState()}
	}
	changes, err := r.changesAfter(ctx, h, from.changes)
	if err != nil {
		return err
	}
	for _, encoded := range changes {
		if err := from.state.Restore(encoded); err != nil {
			return err
		}
	}
	function := process.Function{Descriptor: *r.binding.ProcessFunctionDescriptor, Handler: r.handler}
	r.state, r.sequence = from.state, h.Progress.Sequence
	r.machine = machine.NewMachine(function, r.binding.codec, r.state, h.Progress.Position)
	return nil
}

// open sees that r.batch is set, reading ahead as far as last.
func (r *Run) open(ctx context.Context, last uint64) (err error) {
	if r.batch != nil {
		return nil
	}
	if len(r.queued) == 0 {
		r.queued, err = r.read(ctx, r.head.log(logInput), r.sequence, last)
		if isUnreadable(err) {
			// The batches before a damaged one must still be done.
			r.queued, err = r.read(ctx, r.head.log(logInput), r.sequence, r.sequence+1)
		}
		if err != nil {
			return err
		}
	}
	encoded, err := r.body(ctx, r.queued[0])
	if err != nil {
		return err
	}
	r.queued = r.queued[1:]
	r.batch, err = machine.DecodeBatch(encoded)
	return err
}
