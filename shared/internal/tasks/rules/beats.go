package rules

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
)

// KindBeats is the kind of a Beats record. It is part of the stored format.
const KindBeats = "beats"

// Beats is the record in which one worker process keeps all its leases alive. One write
// of it costs less than a write of each task. A lease that uses it has its id as Lease.Worker.
type Beats struct {
	// Leases is keyed by the lease's id.
	Leases map[string]Beat `json:"leases"`
	// Cutoff is set by the sweeper. It may have taken away any lease that was last heard of at or before that time.
	Cutoff record.Time `json:"cutoff,omitzero"`
	// ExpiresAt is after every lease in the record has run out.
	ExpiresAt record.Time    `json:"exp"`
	Unknown   jsontext.Value `json:",embed"`
}

// Beat is what Beats knows of one lease.
type Beat struct {
	At record.Time `json:"at"`
	// KeepUntil is set once the attempt has been taken away, which is how its worker finds out.
	// The entry must stay until then, since an undo waits for this lease to run out.
	KeepUntil record.Time `json:"ended,omitzero"`
}

// AttemptEnded is the event that tells a Beats record that one of its leases has been taken away.
type AttemptEnded struct {
	Lease    string `json:"lease"`
	WindowMS int64  `json:"win"`
}

// BeatsKey is the key of a worker's Beats.
func BeatsKey(worker string) port.Key {
	return port.Key{Partition: KindBeats + "#" + worker, Sort: "-"}
}

// Renew stores the latest beat of each lease that the worker still holds, and drops the others. window is the longest of theirs.
func (b *Beats) Renew(now record.Time, held map[string]record.Time, window time.Duration) record.Change {
	next := make(map[string]Beat, len(held))
	for id, at := range held {
		next[id] = Beat{At: at}
	}
	for id, beat := range b.Leases {
		if _, unaware := held[id]; beat.KeepUntil > now || (beat.KeepUntil != 0 && unaware) {
			next[id] = beat
		}
	}
	b.Leases, b.ExpiresAt = next, max(b.ExpiresAt, now.Add(2*window))
	return record.Write()
}

// End marks a lease as taken away.
func (b *Beats) End(now record.Time, ended AttemptEnded) record.Change {
	if b.Leases[ended.Lease].KeepUntil != 0 {
		return record.Change{}
	}
	if b.Leases == nil {
		b.Leases = map[string]Beat{}
	}
	until := now + record.Time(2*ended.WindowMS)
	b.Leases[ended.Lease], b.ExpiresAt = Beat{At: now, KeepUntil: until}, max(b.ExpiresAt, until)
	return record.Write()
}

// CutOffIfSilent must be committed before the sweeper takes a lease away for its silence. Either a beat comes first
// and the lease lives, or the worker's next write finds the cutoff, however the two clocks differ. One write
// also serves a dead worker's other leases.
func (b *Beats) CutOffIfSilent(now record.Time, lease record.Lease) record.Change {
	lease.Beat(b.Leases[lease.ID].At)
	if lease.TimedOut(now) || lease.ExpiresAt() > now || lease.HeardAt() <= b.Cutoff {
		return record.Change{}
	}
	window := record.Time(lease.WindowMS)
	b.Cutoff, b.ExpiresAt = now.Add(-lease.Slack())-window, max(b.ExpiresAt, now+2*window)
	return record.Write()
}

// SharedLease returns the lease of an attempt that may still be at work, if its beats go to a Beats record.
func (t *Task) SharedLease() *record.Lease {
	if t.Last == nil || t.Last.Lease.Worker == "" || (t.Last.Outcome != "" && !t.Stopping) {
		return nil
	}
	return &t.Last.Lease
}

// TakeBeat copies the attempt's latest beat from its worker's record, which may be nil.
func (t *Task) TakeBeat(beats *Beats) record.Change {
	lease := t.SharedLease()
	if lease == nil || beats == nil || beats.Leases[lease.ID].At <= lease.BeatAt {
		return record.Change{}
	}
	lease.Beat(beats.Leases[lease.ID].At)
	return record.Write()
}

// tellWorker marks the running attempt as ended in its worker's Beats. Call it before revoking the attempt:
// a worker that beats into that record never reads the task's, and would not find out otherwise.
func (t *Task) tellWorker(m record.Moment) record.Change {
	lease := t.SharedLease()
	if lease == nil {
		return record.Change{}
	}
	lease.Beat(m.Now) // Its latest beat is not known here, and may have been just now.
	return record.Write(record.Deliver(BeatsKey(lease.Worker), AttemptEnded{Lease: lease.ID, WindowMS: lease.WindowMS}))
}
