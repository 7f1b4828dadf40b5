package pipelines

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

const (
	defaultOutputLimit = 1000
	// maxPageEntries bounds the blobs that one page reads.
	maxPageEntries = 100
	// cursorEnd asks for only the rows that are still to come.
	cursorEnd = "end"

	cursorFormat = "%8s.%d.%d"
)

// OutputQuery asks for one page. The zero value is the oldest rows that are kept.
type OutputQuery struct {
	Cursor string
	Limit  int
	// Wait holds the reply until there is a row.
	Wait time.Duration
}

// place is a decoded cursor: how many output entries have been read, and how many bytes of the next one.
type place struct {
	run     string
	entries uint64
	offset  uint64
}

func (h *head) placeAfter(entries uint64) place { return place{run: h.RunID[:8], entries: entries} }

func (p place) String() string { return fmt.Sprintf(cursorFormat, p.run, p.entries, p.offset) }

// Output returns rows in commit order.
func (s *Service) Output(ctx context.Context, scope Scope, id string, query OutputQuery) (process.Output, error) {
	page := process.Output{Items: []json.RawMessage{}, NextCursor: query.Cursor}
	err := s.backend.Await(ctx, headKey(id), query.Wait, func() (bool, error) {
		h, err := s.find(ctx, scope, id)
		if err != nil {
			return false, err
		}
		from, err := s.locate(ctx, h, page.NextCursor)
		if err != nil {
			return false, err
		}
		page, err = s.readPage(ctx, h, from, cmp.Or(query.Limit, defaultOutputLimit))
		return len(page.Items) > 0, err
	})
	return page, err
}

func cursorExpired() error {
	return task.ErrCursorExpired.Problemf("the output at this cursor is past its retention; leave the cursor out to read what is kept")
}

func (s *Service) locate(ctx context.Context, h *head, cursor string) (place, error) {
	switch cursor {
	case "":
		expired, _, err := s.expiredOutput(ctx, h)
		return h.placeAfter(expired), err
	case cursorEnd:
		return h.placeAfter(h.Output.Last), nil
	}
	var p place
	if _, err := fmt.Sscanf(cursor, cursorFormat, &p.run, &p.entries, &p.offset); err != nil || p.String() != cursor {
		return p, durable.BadCursor()
	}
	if p.run != h.placeAfter(0).run {
		return p, task.ErrCursorExpired.Problemf("the cursor belongs to another pipeline, or to this one before it was deleted")
	}
	if p.entries > h.Output.Last || p.entries == h.Output.Last && p.offset > 0 {
		return p, durable.BadCursor()
	}
	return p, nil
}

func (s *Service) readPage(ctx context.Context, h *head, at place, limit int) (process.Output, error) {
	last := min(h.Output.Last, at.entries+uint64(min(limit, maxPageEntries)))
	entries, err := s.read(ctx, h.log(logOutput), at.entries, last)
	if errors.Is(err, errMissing) && last == h.Output.Last && s.expiry(h.Progress.OutputAt) > s.now() {
		entries, err = s.read(ctx, h.log(logOutput), at.entries, last-1) // The last entry may not be visible yet.
	}
	// Nothing is trimmed before the pipeline is as old as the retention period, so until then a missing entry was lost.
	if errors.Is(err, errMissing) && s.mayBeTrimmed(h.CreatedAt) || len(entries) > 0 && s.expiry(entries[0].At) <= s.now() {
		return process.Output{}, cursorExpired()
	}
	if err != nil {
		return process.Output{}, payloadMissing(err)
	}
	items, size := []json.RawMessage{}, 0
	for _, e := range entries {
		if len(items) == limit {
			break
		}
		lines, err := s.outputBody(ctx, e)
		if errors.Is(err, errMissing) && s.mayBeTrimmed(e.At) {
			return process.Output{}, cursorExpired()
		}
		if err != nil {
			return process.Output{}, payloadMissing(fmt.Errorf("%w; the rows after it start at the cursor %s", err, h.placeAfter(at.entries+1)))
		}
		if at.offset > 0 && (at.offset >= uint64(len(lines)) || lines[at.offset-1] != '\n') {
			return process.Output{}, durable.BadCursor()
		}
		for line := range bytes.Lines(lines[at.offset:]) {
			if size += len(line); len(items) == limit || size > maxPageBytes {
				return process.Output{Items: items, NextCursor: at.String()}, nil
			}
			items = append(items, line[:len(line)-1])
			at.offset += uint64(len(line))
		}
		at = h.placeAfter(at.entries + 1)
	}
	return process.Output{Items: items, NextCursor: at.String()}, nil
}

func (s *Service) outputBody(ctx context.Context, e *entry) ([]byte, error) {
	if lines, cached := s.outputs.Get(e.Blob); cached {
		return lines, nil
	}
	lines, err := s.body(ctx, e)
	if err == nil && !bytes.HasSuffix(lines, []byte("\n")) {
		return nil, fmt.Errorf("%w: the blob %s ends within a row", errDamaged, e.Blob) // It has no hash to check.
	}
	if err == nil && e.Blob != "" {
		s.outputs.Add(e.Blob, lines)
	}
	return lines, err
}

func (s *Service) expiry(at record.Time) record.Time { return at.Add(s.backend.Retention) }

// mayBeTrimmed reports whether a sweeper, whose clock may be a little ahead, could have removed output written at that time.
func (s *Service) mayBeTrimmed(at record.Time) bool {
	return s.expiry(at) <= s.backend.Moment().AfterGrace()
}

// expiredOutput returns the number of the last output entry that is past its retention, and when the next one
// will be. Entries are in order of time, so it bisects. It tries the oldest first, which usually settles it.
func (s *Service) expiredOutput(ctx context.Context, h *head) (expired uint64, next record.Time, err error) {
	now := s.now()
	expired, kept := h.Output.Trimmed, h.Output.Last+1
	for probe := expired + 1; expired+1 < kept; probe = (expired + kept) / 2 {
		at, err := s.outputTime(ctx, h, probe)
		if err != nil {
			return 0, 0, err
		}
		if s.expiry(at) <= now {
			expired = probe
		} else {
			kept, next = probe, s.expiry(at)
		}
	}
	return expired, next, nil
}

// outputTime returns when an output entry was written. For a missing entry it returns the earliest time
// possible, so that the entry counts as expired only if it could be.
func (s *Service) outputTime(ctx context.Context, h *head, number uint64) (record.Time, error) {
	if number == h.Output.Last {
		return h.Progress.OutputAt, nil
	}
	stored, err := s.entries.Get(ctx, h.log(logOutput).key(number))
	if stored.Value == nil {
		return h.CreatedAt.Add(-s.backend.Grace), err
	}
	return stored.Value.At, nil
}
