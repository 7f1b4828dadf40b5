package pipelines

// This file hands a pipeline's output rows to hooks. A commit may put out thousands of rows, so their events do not go
// into the head's outbox. The commit writes one small record instead, which names the output entry and has a deadline.

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/wire/row"
)

const (
	// kindUnsent is part of the stored format.
	kindUnsent = "pipeline-rows"
	// rowsPerSend is about how many events are made between two writes of the record's progress.
	rowsPerSend = 500
	// runnerSendTime is how long a runner sends one commit's rows before it leaves them to the sweeper. It is well within stallTimeout.
	runnerSendTime = time.Minute
)

// unsentRows is the record of one output entry whose rows have not all been handed to their hooks.
// Until it is removed, neither retention nor the pipeline's deletion removes the entry.
type unsentRows struct {
	Source   Source      `json:"source"`
	Manifest manifestRef `json:"manifest"`
	// Entry is the number of the entry in the output log, and At is its time.
	Entry uint64      `json:"entry"`
	At    record.Time `json:"at"`
	// Hooks are as they were at the commit, so a later change to a hook makes no difference to these rows.
	Hooks []RowHook `json:"hooks"`
	// Sent is how many bytes of the entry have been dealt with.
	Sent    int            `json:"sent,omitzero"`
	Due     record.Time    `json:"due"`
	Unknown jsontext.Value `json:",embed"`
}

func (u *unsentRows) place() durable.Placement { return durable.Placement{Due: u.Due.UTC()} }

func unsentKey(runID string, entry uint64) port.Key {
	return port.Key{Partition: kindUnsent + "#" + runID, Sort: log{}.key(entry).Sort}
}

// hookedOutput is what a commit needs in order to hand its rows to hooks. The zero value is for output that no hook wants.
type hookedOutput struct {
	write port.Write
	lines []byte
}

// prepareHooks returns the write of the unsentRows record for a commit's output, if a row of it matches a hook.
func (r *Run) prepareHooks(ctx context.Context, additions []addition, at record.Time) (hooked hookedOutput, err error) {
	i := slices.IndexFunc(additions, func(a addition) bool { return a.log == logOutput })
	if r.Hooks == nil || i < 0 {
		return hooked, nil
	}
	output := &additions[i]
	all, err := r.Hooks.RowHooks(ctx, r.head.source())
	hooks := slices.DeleteFunc(all, func(hook RowHook) bool { return !anyMatches(r.binding.codec.OutputFilter(hook.Row), output.body) })
	if err != nil || len(hooks) == 0 {
		return hooked, err
	}
	hooked.lines = output.body
	hooked.write, err = r.unsent.Replace(durable.Stored[unsentRows]{Key: unsentKey(r.head.RunID, output.number)}, &unsentRows{
		Source: r.head.source(), Manifest: r.head.Manifest, Entry: output.number, At: at, Hooks: hooks, Due: r.backend.Moment().AfterGrace(),
	})
	return hooked, err
}

func anyMatches(filter *row.Filter, lines []byte) bool {
	if filter.MayMatch(lines) {
		for line := range bytes.Lines(lines) {
			if filter.Matches(line) {
				return true
			}
		}
	}
	return false
}

// writes returns what must be written together with the head.
func (h hookedOutput) writes() []port.Write {
	if h.lines == nil {
		return nil
	}
	return []port.Write{h.write}
}

// sendCommitted hands the rows that were just committed to their hooks. Whatever it cannot do is left to the sweeper.
func (r *Run) sendCommitted(ctx context.Context, hooked hookedOutput) {
	if hooked.lines == nil {
		return
	}
	until := r.now().Add(runnerSendTime)
	stored, err := r.unsent.Decode(hooked.write.Record)
	if err == nil {
		err = r.sendRows(ctx, stored, r.binding, hooked.lines, func() bool { return r.now() >= until })
	}
	if err != nil {
		r.backend.Log.WarnContext(ctx, "the events of some rows are left to the sweeper", "pipeline_id", r.id, "error", err)
	}
}

// sweepUnsent hands hooks the output rows that a runner committed and did not finish sending.
func (s *Service) sweepUnsent(ctx context.Context, stored durable.Stored[unsentRows]) (leaseExpired bool, err error) {
	u := stored.Value
	h := &head{ID: u.Source.ID, RunID: u.Source.RunID}
	var entries []*entry
	var lines []byte
	b, err := s.binding(ctx, h, u.Manifest)
	if err == nil {
		entries, err = s.read(ctx, h.log(logOutput), u.Entry-1, u.Entry)
	}
	if err == nil {
		lines, err = s.body(ctx, entries[0])
	}
	if isUnreadable(err) {
		// Another process may have finished these rows since the record was read, and the entry may then have been removed.
		if latest, err := s.unsent.Get(ctx, stored.Key); err != nil || latest.Value == nil {
			return false, err
		}
	}
	switch {
	case isUnreadable(err) && s.expiry(u.At) <= s.now():
		s.backend.Log.ErrorContext(ctx, "some rows are lost, and get no events", "pipeline_id", h.ID, "error", err)
		return false, s.unsent.Delete(ctx, stored)
	case err != nil:
		return false, err
	default:
		return false, s.sendRows(ctx, stored, b, lines, func() bool { return s.backend.OutOfTime(ctx) })
	}
}

// sendRows hands the entry's remaining rows to their hooks and then removes the record, unless it runs out of time first.
// Another process may be doing the same. That is harmless, since each event's id comes from its row's place.
func (s *Service) sendRows(ctx context.Context, stored durable.Stored[unsentRows], b *binding, lines []byte, outOfTime func() bool) error {
	for stop := false; stored.Value != nil && !stop; {
		rows, sent := stored.Value.next(b.codec, lines)
		if err := s.Hooks.SendRows(ctx, stored.Value.Source, stored.Value.At, rows); err != nil {
			return err
		}
		if sent == len(lines) {
			return s.unsent.Delete(ctx, stored)
		}
		stop = outOfTime()
		c, err := s.unsent.Commit(ctx, stored, durable.IfExists(func(u *unsentRows) record.Change {
			if u.Sent, u.Due = max(u.Sent, sent), s.backend.Moment().AfterGrace(); stop {
				u.Due = s.now()
			}
			return record.Write()
		}))
		if err != nil {
			return err
		}
		stored = c.Stored
	}
	return nil
}

// next returns the next rows to send, and what Sent is once they have been.
func (u *unsentRows) next(codec *row.Codec, lines []byte) (rows []HookedRow, sent int) {
	filters := make([]*row.Filter, len(u.Hooks))
	for i, hook := range u.Hooks {
		filters[i] = codec.OutputFilter(hook.Row)
	}
	sent = u.Sent
	for line := range bytes.Lines(lines[sent:]) {
		if len(rows) >= rowsPerSend {
			break
		}
		for i, filter := range filters {
			if filter.Matches(line) {
				at := place{run: u.Source.RunID[:8], entries: u.Entry - 1, offset: uint64(sent)}
				rows = append(rows, HookedRow{Target: u.Hooks[i].Target, Cursor: at.String(), JSON: line[:len(line)-1]})
			}
		}
		sent += len(line)
	}
	return rows, sent
}

// hasUnsentRows reports whether hooks still need an output entry of the run, up to the one numbered last.
func (s *Service) hasUnsentRows(ctx context.Context, runID string, last uint64) (bool, error) {
	end := unsentKey(runID, last+1)
	records, err := s.backend.Ports.Store.Range(ctx, port.Span{Partition: end.Partition, Before: end.Sort, Limit: 1})
	return len(records) > 0, err
}
