package durable

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/record"
)

const (
	// kindProgramSeen is part of the stored format.
	kindProgramSeen = "sighting"
	// programSeenSlack is added to what is written, so that the record is written at most this often.
	programSeenSlack = 5 * time.Minute
	cachedPrograms   = 256
)

// programSeen records that a worker on a queue recently ran some code. While it is fresh,
// work that other workers decline for want of that code keeps waiting, and does not fail.
type programSeen struct {
	// Until is when the worker will have ended the work that it was seen to take.
	Until   record.Time    `json:"until"`
	Unknown jsontext.Value `json:",embed"`
}

func (s *programSeen) place() Placement {
	return Placement{TTL: s.Until.Add(record.DeclinePatience).UTC()}
}

// NobodyHas reports whether declined work may be given up: workers have turned it down for
// long enough, and none has been seen with its code lately. code is a Digest of the queue and the code's name.
func (b *Backend) NobodyHas(ctx context.Context, code string, d *record.Dispatch) (bool, error) {
	m := b.Moment()
	if !d.OutOfPatience(m) {
		return false, nil
	}
	seen, err := b.programs.Get(ctx, KeyOf(kindProgramSeen, code))
	return err == nil && (seen.Value == nil || m.Now >= seen.Value.Until.Add(record.DeclinePatience)), err
}

// SomebodyHas reports whether a worker that has the code is at work, or was within the last few minutes.
// It only chooses the words of a reply, so a failure counts as no.
func (b *Backend) SomebodyHas(ctx context.Context, code string) bool {
	now := b.Moment().Now
	if known, _ := b.programsSeen.Get(code); known > now {
		return true
	}
	seen, err := b.programs.Get(ctx, KeyOf(kindProgramSeen, code))
	if err != nil || seen.Value == nil {
		return false
	}
	b.programsSeen.Add(code, seen.Value.Until)
	return seen.Value.Until > now
}

// NoteProgram is for a worker that takes work which another declined, and may be busy with it for
// the given time. A failure is only logged, since the next such claim tries again.
func (b *Backend) NoteProgram(ctx context.Context, code string, busy time.Duration) {
	until := b.Moment().Now.Add(busy)
	if known, _ := b.programsSeen.Get(code); known >= until {
		return
	}
	c, err := b.programs.Change(ctx, KeyOf(kindProgramSeen, code), func(s *programSeen, _ bool) (record.Change, error) {
		if s.Until >= until {
			return record.Change{}, nil
		}
		s.Until = until.Add(programSeenSlack)
		return record.Write(), nil
	})
	if err != nil {
		b.Log.WarnContext(ctx, "this worker's program was not noted", "error", err)
		return
	}
	b.programsSeen.Add(code, c.Value.Until)
}
