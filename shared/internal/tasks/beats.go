package tasks

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
)

// sharedBeats keeps the leases of this process's own attempts alive with one record. See rules.Beats.
// A lease that is not in held beats into its task's record, which is always right and only costs more.
type sharedBeats struct {
	backend *durable.Backend
	table   durable.Table[rules.Beats]
	// worker returns this process's id.
	worker func() string
	// stored is the record as it was last seen. Only the holder of its turn uses it.
	stored durable.Stored[rules.Beats]

	mu   sync.Mutex
	held map[string]*heldLease
}

type heldLease struct {
	// Lease has the latest beat that is stored.
	record.Lease
	task port.Key
	// askedAt is when the attempt last asked for a beat.
	askedAt record.Time
	// givenUp is set once the attempt must beat into its task's record. Its last beat is
	// still stored for a while, because the attempt was told that this beat holds.
	givenUp bool
}

func (h *heldLease) window() time.Duration { return time.Duration(h.WindowMS) * time.Millisecond }

// silentFor is the time since the lease's claim, or its latest stored beat.
func (h *heldLease) silentFor(now record.Time) time.Duration { return now.Sub(h.HeardAt()) }

func newSharedBeats(b *durable.Backend) *sharedBeats {
	s := &sharedBeats{backend: b, worker: sync.OnceValue(b.NewNonce), held: map[string]*heldLease{}}
	s.table = durable.Register(b, durable.Kind[rules.Beats]{
		Names: []string{rules.KindBeats}, Format: func(*rules.Beats) int { return 2 }, Receive: s.receive, Busy: true,
		Place: func(beats *rules.Beats) durable.Placement {
			return durable.Placement{TTL: beats.ExpiresAt.UTC()}
		},
	})
	return s
}

// add starts to cover the lease of a task that was just claimed, if that lease is shared.
func (s *sharedBeats) add(claimed storedTask) {
	if lease := claimed.Value.SharedLease(); lease != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.held[lease.ID] = &heldLease{Lease: *lease, task: claimed.Key, askedAt: lease.StartedAt}
	}
}

func (s *sharedBeats) forget(leaseID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.held, leaseID)
}

// ask notes that an attempt wants a heartbeat. held says that its lease uses the shared record,
// and fresh that the beat stored there is recent enough that no write is needed.
func (s *sharedBeats) ask(leaseID string) (held, fresh bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h, now := s.held[leaseID], s.backend.Moment().Now
	if h == nil || h.givenUp || h.TimedOut(now) {
		return false, false
	}
	h.askedAt = now
	return true, h.silentFor(now) <= h.Slack()
}

// beat keeps a lease alive. If it returns false and no error, the caller must beat into the task's record.
func (s *sharedBeats) beat(ctx context.Context, leaseID string) (alive bool, err error) {
	if held, fresh := s.ask(leaseID); !held || fresh {
		return fresh, nil
	}
	key := rules.BeatsKey(s.worker())
	done, err := s.backend.TakeTurn(ctx, key)
	if err != nil {
		return false, err
	}
	defer done()
	if held, fresh := s.ask(leaseID); !held || fresh {
		return fresh, nil // Another attempt's write covered this one.
	}
	now := s.backend.Moment().Now
	beats, window := s.nextBeats(now)
	s.stored.Key = key
	c, err := s.table.Commit(ctx, s.stored, func(b *rules.Beats, _ bool) (record.Change, error) { return b.Renew(now, beats, window), nil })
	if s.stored = c.Stored; err != nil {
		s.stored = durable.Stored[rules.Beats]{} // The rule has changed the value in place.
		return false, err
	}
	s.noteStored(c.Value)
	held, _ := s.ask(leaseID)
	return held, nil
}

// nextBeats returns the beat to store for each lease, and the longest window.
// An attempt that has stopped asking gets no new one, so its lease runs out.
func (s *sharedBeats) nextBeats(now record.Time) (beats map[string]record.Time, window time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	beats = make(map[string]record.Time, len(s.held))
	for id, h := range s.held {
		window = max(window, h.window())
		if beats[id] = h.BeatAt; !h.givenUp && now.Sub(h.askedAt) <= h.window()/2 && h.silentFor(now) < h.window() {
			beats[id] = now
		}
	}
	return beats, window
}

// noteStored takes in a record that was just written. It gives up each lease that has been cancelled or cut off, and each that
// was silent for a whole window before the write ended, since a record that held its cutoff may have expired by then.
func (s *sharedBeats) noteStored(stored *rules.Beats) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.backend.Moment().Now
	for id, h := range s.held {
		switch beat := stored.Leases[id]; {
		case h.silentFor(now) > 2*h.window():
			delete(s.held, id)
		case h.givenUp:
		case beat.KeepUntil == 0 && h.HeardAt() > stored.Cutoff && h.silentFor(now) < h.window():
			h.Beat(beat.At)
		default:
			h.givenUp = true
			s.backend.Notify(h.task) // Its attempt then beats at once, and finds out from the task's record.
		}
	}
}

func (s *sharedBeats) receive(ctx context.Context, key port.Key, body []byte) error {
	ended, ok := record.Decode[rules.AttemptEnded](body)
	if !ok {
		return fmt.Errorf("%w: an event for %s is damaged", durable.ErrUnreadable, key.Partition)
	}
	_, err := s.table.Change(ctx, key, func(b *rules.Beats, _ bool) (record.Change, error) {
		return b.End(s.backend.Moment().Now, *ended), nil
	})
	return err
}

// forSweep returns the record that has the beats of a task's attempt, or nil if the task's own record has them.
// If the lease has run out by now, it first marks that in the record, so that the sweeper may take the lease away.
func (s *sharedBeats) forSweep(ctx context.Context, t *rules.Task, now record.Time) (*rules.Beats, error) {
	lease := t.SharedLease()
	if lease == nil {
		return nil, nil
	}
	c, err := s.table.Change(ctx, rules.BeatsKey(lease.Worker), func(b *rules.Beats, _ bool) (record.Change, error) {
		return b.CutOffIfSilent(now, *lease), nil
	})
	return c.Value, err
}

// of reads the record that has the beats of a task's attempt. It returns nil if the task's own record has them.
func (s *sharedBeats) of(ctx context.Context, t *rules.Task) (*rules.Beats, error) {
	lease := t.SharedLease()
	if lease == nil {
		return nil, nil
	}
	stored, err := s.table.Get(ctx, rules.BeatsKey(lease.Worker))
	return stored.Value, err
}
