package record

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Lease is one worker's hold on a task, a member or a pipeline. Only the holder of the current lease may change the work.
type Lease struct {
	// ID is unique to the claim.
	ID        string `json:"id"`
	StartedAt Time   `json:"at"`
	BeatAt    Time   `json:"beat,omitzero"`
	// WindowMS is how long the holder may be silent; zero means for ever.
	WindowMS int64 `json:"win,omitzero"`
	// TimeoutAt ends the lease whatever its beats; zero means never.
	TimeoutAt Time `json:"end,omitzero"`
	// Worker is set if the holder beats into a record of its own, and is that record's id. BeatAt is then only a copy.
	Worker  string         `json:"by,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// Held reports whether id is this lease, which may be nil. A silent holder
// keeps its lease until a sweeper takes it away.
func (l *Lease) Held(id string) bool { return l != nil && l.ID == id }

// Beat records a heartbeat.
func (l *Lease) Beat(now Time) { l.BeatAt = max(l.BeatAt, now) }

// HeardAt is the time of the latest beat, or of the claim if there has been none.
func (l *Lease) HeardAt() Time { return max(l.StartedAt, l.BeatAt) }

// Slack is how old a stored beat may be and still stand for a new one. It lets a worker's attempts share
// their beats, and is added to the window. It is a little less than the time between an attempt's beats.
func (l *Lease) Slack() time.Duration {
	if l.Worker == "" {
		return 0
	}
	return time.Duration(l.WindowMS/5) * time.Millisecond
}

// ExpiresAt is when the lease may be taken away unless it beats again. A lease
// needs a window or a timeout.
func (l *Lease) ExpiresAt() Time {
	silence := l.HeardAt().Add(l.Slack()) + Time(l.WindowMS)
	if l.WindowMS == 0 || (l.TimeoutAt != 0 && l.TimeoutAt <= silence) {
		return l.TimeoutAt
	}
	return silence
}

// TimedOut reports whether the lease is past its timeout.
func (l *Lease) TimedOut(now Time) bool { return l.TimeoutAt != 0 && now >= l.TimeoutAt }
