package pipelines

import (
	"context"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

// maxTailEntries bounds the entries of changes that a new runner reads after the snapshot.
const maxTailEntries = 64

// addition is an entry that a commit adds to a log.
type addition struct {
	log    string
	number uint64
	body   []byte
	staged entry
}

// commit makes state, timers, output and position durable in one transaction
// with the head, if the lease still holds. decide says what becomes of the lease.
func (r *Run) commit(ctx context.Context, decide func(*head, record.Moment) record.Change) error {
	progressed := r.progressed()
	next, additions := r.collect()
	// collect has emptied the machine, so the machine must not be used again unless this commit succeeds.
	machine := r.machine
	r.machine = nil
	hooked, err := r.prepareHooks(ctx, additions, next.At)
	if err != nil {
		return err
	}
	err = r.backend.Each(ctx, len(additions), func(i int) (err error) {
		a := &additions[i]
		a.staged, err = r.stage(ctx, r.head.log(a.log), a.number, a.body)
		return err
	})
	if err != nil {
		return err
	}
	c, err := r.heads.Change(ctx, headKey(r.id), func(h *head, _ bool) (record.Change, error) {
		switch {
		case !h.heldBy(r.leaseID):
			return record.Change{}, task.ErrLeaseLost
		case machine == nil:
			return decide(h, r.backend.Moment()), nil
		case h.Progress.Commits == next.Commits:
			return record.Change{}, nil // An earlier try of this write succeeded unseen.
		}
		entries, err := r.enter(h, next, additions)
		if progressed {
			h.Failures, h.Losses, h.Skip = 0, 0, false
		}
		return decide(h, r.backend.Moment()).And(record.Change{With: append(entries, hooked.writes()...)}), err
	})
	if err != nil {
		return err
	}
	h := c.Value
	r.backend.Notify(c.Key)
	r.sendCommitted(ctx, hooked)
	if r.head, r.skipped = h, false; machine == nil {
		return nil
	}
	if r.committed = machine.Applied(); h.heldBy(r.leaseID) {
		r.machine = machine
		r.noteFunction(ctx)
	} else {
		r.states.put(cachedState{runID: h.RunID, changes: h.Changes.Last, state: r.state})
	}
	return nil
}

// collect takes from the machine what it has done since the last commit.
func (r *Run) collect() (next progress, additions []addition) {
	h := r.head
	if next = h.Progress; r.machine == nil {
		return next, nil
	}
	// At never goes back, even if this clock is behind the last runner's, because trimming needs the output in order of time.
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
	// Take a snapshot once the changes since the last one are as large as it was. Snapshots then write no more bytes than changes do.
	if next.TailBytes >= next.SnapshotBytes || changes.number-next.Snapshot > maxTailEntries {
		changes.body = r.state.Snapshot()
		next.Snapshot, next.SnapshotBytes, next.TailBytes = changes.number, len(changes.body), 0
	} else {
		changes.body = r.state.Changes()
		next.TailBytes += len(changes.body)
	}
	return next, append(additions, changes)
}

// enter puts a commit's progress in the head and renews the lease. It returns the writes of the new log entries.
func (r *Run) enter(h *head, next progress, additions []addition) (entries []port.Write, err error) {
	now := r.now()
	h.Progress, h.TrimAt = next, record.Earliest(h.TrimAt, now.Add(trimEvery))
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
