package pipelines

import (
	"context"
	"math"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
)

const (
	// trimEvery is the least time between two trimmings of a pipeline's logs.
	trimEvery = 10 * time.Minute
	// deleteGrace is far longer than a request or a runner goes on storing blobs for a deleted pipeline.
	deleteGrace = time.Hour
)

// cleanup is the record whose deadline makes the sweeper remove the logs of a deleted pipeline.
type cleanup struct {
	RunID     string         `json:"run"`
	DeletedAt record.Time    `json:"deleted"`
	Due       record.Time    `json:"due"`
	Unknown   jsontext.Value `json:",embed"`
}

func (c *cleanup) place() durable.Placement { return durable.Placement{Due: c.Due.UTC()} }

// trimLogs removes batches that are processed, changes that a snapshot covers, and expired output.
// It updates the head last, so it is safe to fail, to repeat, and to run beside another sweeper.
func (s *Service) trimLogs(ctx context.Context, seen *head) error {
	expired, nextExpiry, err := s.expiredOutput(ctx, seen)
	if err != nil {
		return err
	}
	input, err := s.trim(ctx, seen.log(logInput), seen.Input.Trimmed, seen.Progress.Sequence)
	if err != nil {
		return err
	}
	changes, err := s.trim(ctx, seen.log(logChanges), seen.Changes.Trimmed, seen.beforeSnapshot())
	if err != nil {
		return err
	}
	output, err := s.trimOutput(ctx, seen, expired)
	if err != nil {
		return err
	}
	_, err = s.heads.Change(ctx, headKey(seen.ID), durable.IfExists(func(h *head) record.Change {
		if !h.isRun(seen.RunID) {
			return record.Change{}
		}
		h.Input.Trimmed = max(h.Input.Trimmed, input)
		h.Changes.Trimmed = max(h.Changes.Trimmed, changes)
		h.Output.Trimmed = max(h.Output.Trimmed, output)
		switch soonest := s.now().Add(trimEvery); {
		case input < seen.Progress.Sequence || changes < seen.beforeSnapshot() || output < expired:
			h.TrimAt = s.now()
		case h.Progress.Commits != seen.Progress.Commits:
			h.TrimAt = soonest
		case nextExpiry != 0:
			h.TrimAt = max(nextExpiry, soonest)
		default:
			h.TrimAt = 0
		}
		return record.Write()
	}))
	return err
}

// trimOutput is trim for the output. It removes nothing while hooks still need one of the entries.
func (s *Service) trimOutput(ctx context.Context, h *head, last uint64) (uint64, error) {
	if last > h.Output.Trimmed {
		if needed, err := s.hasUnsentRows(ctx, h.RunID, last); needed || err != nil {
			return h.Output.Trimmed, err
		}
	}
	return s.trim(ctx, h.log(logOutput), h.Output.Trimmed, last)
}

// trim removes the entries after one number, up to another, and returns how far it got before the sweep's time ran out.
func (s *Service) trim(ctx context.Context, l log, after, last uint64) (uint64, error) {
	for after < last && !s.backend.OutOfTime(ctx) {
		folderEnd := (after/folderEntries + 1) * folderEntries
		end := min(last, folderEnd)
		records, err := s.backend.Ports.Store.Range(ctx, l.span(after, end))
		if err != nil {
			return after, err
		}
		if end == folderEnd {
			err = s.backend.Ports.Blobs.DeleteFolder(ctx, l.folder(end))
		} else {
			err = s.deleteBlobs(ctx, records)
		}
		if err == nil {
			err = s.backend.DeleteAll(ctx, records)
		}
		if err != nil {
			return after, err
		}
		after = end
	}
	return after, nil
}

func (s *Service) deleteBlobs(ctx context.Context, records []port.Record) error {
	return s.backend.Each(ctx, len(records), func(i int) error {
		stored, err := s.entries.Decode(records[i])
		if err != nil || stored.Value.Blob == "" {
			return nil // The blob of a damaged entry goes with its folder.
		}
		return s.backend.Ports.Blobs.Delete(ctx, stored.Value.Blob)
	})
}

// cleanUp removes the logs of a deleted pipeline. It may stop part-way, since the record stays due until it is done.
// It runs again after deleteGrace, for whatever a runner stored before it learnt of the delete.
func (s *Service) cleanUp(ctx context.Context, stored durable.Stored[cleanup]) (leaseExpired bool, err error) {
	runID, began := stored.Value.RunID, s.now()
	if needed, err := s.hasUnsentRows(ctx, runID, math.MaxInt64); needed || err != nil {
		return false, err
	}
	if err := s.backend.Ports.Blobs.DeleteFolder(ctx, runFolder(runID)); err != nil {
		return false, err
	}
	for _, name := range []string{logInput, logOutput, logChanges, logManifests} {
		if err := s.deleteLog(ctx, log{runID, name}); err != nil {
			return false, err
		}
	}
	again := stored.Value.DeletedAt.Add(deleteGrace)
	if began >= again {
		return false, s.cleanups.Delete(ctx, stored)
	}
	_, err = s.cleanups.Commit(ctx, stored, durable.IfExists(func(c *cleanup) record.Change {
		c.Due = again
		return record.Write()
	}))
	return false, err
}

func (s *Service) deleteLog(ctx context.Context, l log) error {
	for !s.backend.OutOfTime(ctx) {
		records, err := s.backend.Ports.Store.Range(ctx, port.Span{Partition: l.key(0).Partition, Limit: folderEntries})
		if err == nil {
			err = s.backend.DeleteAll(ctx, records)
		}
		if err != nil || len(records) < folderEntries {
			return err
		}
	}
	return durable.ErrOutOfTime
}
