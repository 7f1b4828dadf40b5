package pipelines

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/errand/errand/shared/internal/pipelines/machine"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// A commit is made once any of these is reached, or the input runs out.
const (
	commitBatches     = 32
	commitOutputBytes = 1 << 20
	commitAfter       = time.Second
)

// After a runner is lost, the next one starts with small commits, to find the activation that may have killed it.
// The commits then grow again by 1/recoveryGrowth of the work that is done.
const recoveryGrowth = 4

// Run is one lease on a pipeline. It starts no goroutine and reads no clock but
// the Backend's. Beat may be called during any other method; the others must not overlap.
type Run struct {
	*Service
	states      *stateCache
	id, leaseID string
	window      time.Duration
	binding     *binding
	handler     process.Handler
	// recovering is set if the last runner was lost. Commits then start at one
	// activation each, in order to find an activation that kills its worker.
	recovering bool
	// wasDeclined is set if other workers turned the pipeline down before this claim.
	wasDeclined bool

	// head is the record as this run last wrote it.
	head *head
	// machine is nil until the state is loaded, and again after a commit that failed.
	machine *machine.Machine
	state   *machine.State
	// sequence is the last batch that the machine has finished. batch, if set, is the next one, and queued holds the entries read after it.
	sequence uint64
	batch    *machine.Batch
	queued   []*entry
	skipped  bool
	// committed is how many of the machine's activations are durable.
	committed int
	// storeFailed and timedOut say why the run yields, if it is not a graceful stop.
	storeFailed, timedOut bool
}

// ProcessNext processes some input and commits it. If it returns false and no error,
// the lease is over. After an error, call Yield.
func (r *Run) ProcessNext(ctx context.Context) (more bool, err error) {
	err = r.advance(ctx)
	fault, halts := errors.AsType[*machine.Fault](err)
	if isUnreadable(err) {
		fault, halts = &machine.Fault{Code: process.HaltUnreadable, Message: err.Error()}, true
	}
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case err == nil || halts:
		err = r.commit(ctx, func(h *head, m record.Moment) record.Change {
			return h.afterCommit(m, fault, r.binding.Determinism == process.ReplaySafe)
		})
	}
	if errors.Is(err, task.ErrLeaseLost) {
		return false, nil
	}
	r.storeFailed = err != nil && ctx.Err() == nil
	return err == nil && r.head.heldBy(r.leaseID), err
}

// advance runs the machine until it is time to commit.
func (r *Run) advance(ctx context.Context) error {
	if err := r.load(ctx); err != nil {
		return err
	}
	goal := math.MaxInt
	if r.recovering {
		goal = r.committed + 1 + r.committed/recoveryGrowth
	}
	last, until := min(r.head.Input.Last, r.sequence+commitBatches), r.now().Add(commitAfter)
	for r.sequence < last && ctx.Err() == nil {
		if err := r.open(ctx, last); err != nil {
			return err
		}
		if err := r.skipOrHalt(); err != nil {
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

// skipOrHalt deals with the first activation that is not committed: it skips it if
// an operator asked for that, and halts at it if too many runners were lost there.
func (r *Run) skipOrHalt() error {
	h := r.head
	switch {
	case r.progressed():
	case h.Skip:
		r.machine.Skip(r.batch)
		r.skipped = true
	case h.Losses >= maxLosses:
		message := fmt.Sprintf("%d runners in a row died or ran out of time here", h.Losses)
		if fault := r.machine.FaultAtNext(r.batch, process.HaltRunnerLost, message); fault != nil {
			return fault
		}
	}
	return nil
}

// progressed reports whether there is work that the head does not yet show.
func (r *Run) progressed() bool {
	return r.machine != nil && (r.machine.Applied() > r.committed || r.sequence > r.head.Progress.Sequence)
}

// load builds the machine. Its state comes from the cache or the latest snapshot, with the changes since then applied.
func (r *Run) load(ctx context.Context) error {
	if r.machine != nil {
		return nil
	}
	h := r.head
	from := r.states.take(h.RunID)
	if from.state == nil || from.changes < h.Progress.Snapshot || from.changes > h.Changes.Last {
		from = cachedState{changes: h.beforeSnapshot(), state: machine.NewState()}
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
	// Blobs that format 1 code wrote have no hash, and one that was cut between two keys still decodes.
	if from.state.Size() != h.Progress.Size {
		return machine.ErrDamaged
	}
	function := process.Function{Descriptor: *r.binding.ProcessFunctionDescriptor, Handler: r.handler}
	r.state, r.sequence = from.state, h.Progress.Sequence
	r.machine = machine.NewMachine(function, r.binding.codec, r.state, h.Progress.Position)
	return nil
}

// open makes r.batch the next batch, unless one is in progress. It reads entries ahead as far as last.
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
