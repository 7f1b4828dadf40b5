package pipelines

import (
	"context"
	"time"

	"github.com/errand/errand/shared/internal/pipelines/machine"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

const (
	// maxTailEntries bounds the changes that recovery reads after the snapshot.
	maxTailEntries = 64
	// maxRetries is how often a replay_safe handler, or a missing entry, is tried again, after delays that double.
	maxRetries      = 3
	firstRetryDelay = 500 * time.Millisecond
	// faultDelay is the pause after the ports have failed a runner.
	faultDelay = 5 * time.Second
)

// addition is a body on its way into a log.
type addition struct {
	log    string
	number uint64
	body   []byte
	staged entry
}

// commit makes state, timers, output and position durable in one transaction
// with the head, if the lease still holds. decide says what becomes of the lease.
func (r *Run) commit(ctx context.Context, decide func(*head) change) error {
	progressed := r.progressed()
	next, additions := r.collect()
	// What was collected is gone from the machine, so it is of no use unless this succeeds.
	machine := r.machine
	r.machine = nil
	err := r.backend.Each(ctx, len(additions), func(i int) (err error) {
		a := &additions[i]
		a.staged, err = r.stage(ctx, r.head.log(a.log), a.number, a.body)
		return err
	})
	if err != nil {
		return err
	}
	h, err := r.update(ctx, r.id, func(h *head) (change, error) {
		switch {
		case !h.heldBy(r.leaseID):
			return change{}, task.ErrLeaseLost
		case machine == nil:
			return decide(h), nil
		case h.Progress.Commits == next.Commits:
			return change{}, nil
		}
		entries, err := r.record(h, next, additions)
		if progressed {
			h.Failures, h.Losses, h.Skip = 0, 0, false
		}
		c := decide(h)
		c.also = entries
		return c, err
	})
	if err != nil {
		return err
	}
	r.backend.Notify(headKey(r.id))
	if r.head, r.skipped = h, false; machine == nil {
		return nil
	}
	if r.committed = machine.Applied(); h.heldBy(r.leaseID) {
		r.machine = machine
	} else {
		r.idle.put(shelved{runID: h.RunID, changes: h.Changes.Last, state: r.state})
	}
	return nil
}

// collect takes from the machine what it has done since the last commit.
func (r *Run) collect() (next progress, additions []addition) {
	h := r.head
	if next = h.Progress; r.machine == nil {
		return next, nil
	}
	// Retention relies on the output being in order of time, whatever the clocks.
	next.Commits, next.At = next.Commits+1, max(next.At, r.now())
	next.Sequence, next.Position, next.Size = r.sequence, r.machine.Position(), r.state.Size()
	if r.skipped {
		next.Skipped++
	}
	if lines, rows := r.machine.TakeOutput(); rows > 0 {
		next.OutputRows, next.OutputAt = next.OutputRows+uint64(rows), next.At
		additions = append(additions, addition{log: logOutput, number: h.Output.Last + 1, body: lines})
	}
	if !r.state.Changed() {
		return next, additions
	}
	changes := addition{log: logChanges, number: h.Changes.Last + 1}
	// A snapshot is due when the tail outweighs the last, so snapshots write no more than changes do.
	if next.TailBytes >= next.SnapshotBytes || changes.number-next.Snapshot > maxTailEntries {
		changes.body = r.state.Snapshot()
		next.Snapshot, next.SnapshotBytes, next.TailBytes = changes.number, len(changes.body), 0
	} else {
		changes.body = r.state.Changes()
		next.TailBytes += len(changes.body)
	}
	return next, append(additions, changes)
}

// record enters a commit in the head, and returns the writes of its entries.
func (r *Run) record(h *head, next progress, additions []addition) (entries []port.Write, err error) {
	now := r.now()
	h.Progress, h.TidyAt = next, earliest(h.TidyAt, now.Add(tidyEvery))
	h.Lease.Beat(now)
	h.Lease.TimeoutAt = now.Add(stallTimeout)
	entries = make([]port.Write, len(additions))
	for i, a := range additions {
		if a.log == logOutput {
			h.Output.Last = a.number
		} else {
			h.Changes.Last = a.number
		}
		if entries[i], err = r.insert(h, a.log, a.number, a.staged, next.At); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// proceed keeps the lease only while there is input. It decides on the head
// that is being replaced, so no batch can slip in behind a release.
func (r *Run) proceed(h *head, fault *machine.Fault) change {
	switch m := r.moment(); {
	case fault == nil && h.lag() > 0:
		return change{head: h}
	case fault == nil:
		return h.release(m, 0)
	case h.Failures < maxRetries && r.mayRetry(fault):
		h.Failures++
		return h.release(m, firstRetryDelay<<(h.Failures-1))
	default:
		return h.stop(m, fault)
	}
}

func (r *Run) mayRetry(fault *machine.Fault) bool {
	return fault.Code == process.HaltUnreadable || fault.Code == process.HaltHandlerFailed && r.binding.Determinism == process.ReplaySafe
}

func (r *Run) yield(h *head) change {
	switch m := r.moment(); {
	case r.faulted:
		return h.release(m, faultDelay)
	case r.overran:
		return h.lose(m)
	default:
		return h.release(m, 0)
	}
}
