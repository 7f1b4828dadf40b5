package pipelines

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
)

const (
	// tidyEvery is the least time between two trimmings of a pipeline's logs.
	tidyEvery = 10 * time.Minute
	// tidyBudget is how long one sweep goes on removing entries of one log.
	tidyBudget = 5 * time.Second
	// stragglerLife is far longer than a request or a runner goes on storing blobs for a deleted pipeline.
	stragglerLife = time.Hour
)

// remains is the deadline for removing the logs of a deleted pipeline.
type remains struct {
	RunID     string         `json:"run"`
	DeletedAt rules.Time     `json:"deleted"`
	Due       rules.Time     `json:"due"`
	Unknown   jsontext.Value `json:",embed"`
}

func (r *remains) place() durable.Placement { return durable.Placement{Due: r.Due.UTC()} }

// tidy removes batches that are done, changes that a snapshot covers, and expired
// output. It notes that last, so it may fail, be repeated or race another sweeper.
func (s *Service) tidy(ctx context.Context, seen *head) error {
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
	output, err := s.trim(ctx, seen.log(logOutput), seen.Output.Trimmed, expired)
	if err != nil {
		return err
	}
	_, err = s.update(ctx, seen.ID, func(h *head) (change, error) {
		if !h.isRun(seen.RunID) {
			return change{}, nil
		}
		h.Input.Trimmed = max(h.Input.Trimmed, input)
		h.Changes.Trimmed = max(h.Changes.Trimmed, changes)
		h.Output.Trimmed = max(h.Output.Trimmed, output)
		switch soonest := s.now().Add(tidyEvery); {
		case input < seen.Progress.Sequence || changes < seen.beforeSnapshot() || output < expired:
			h.TidyAt = s.now()
		case h.Progress.Commits != seen.Progress.Commits:
			h.TidyAt = soonest
		case nextExpiry != 0:
			h.TidyAt = max(nextExpiry, soonest)
		default:
			h.TidyAt = 0
		}
		return change{head: h}, nil
	})
	return err
}

// trim removes the entries after one number, up to another, and returns how far it came in its time.
func (s *Service) trim(ctx context.Context, l log, after, last uint64) (uint64, error) {
	for until := s.now().Add(tidyBudget); after < last && s.now() < until; {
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
			err = s.deleteRecords(ctx, records)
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

func (s *Service) deleteRecords(ctx context.Context, records []port.Record) error {
	return s.backend.Each(ctx, len(records), func(i int) error {
		return s.backend.Ports.Store.Delete(ctx, records[i].Key, records[i].Revision)
	})
}

// sweepRemains may stop part-way, since the record stays due until it is done. It
// comes back once, for what a runner stored before it learnt of the delete.
func (s *Service) sweepRemains(ctx context.Context, record port.Record) (expired bool, err error) {
	stored, err := s.remains.Decode(record)
	if err != nil {
		return false, err
	}
	left, began := stored.Value, s.now()
	if err := s.backend.Ports.Blobs.DeleteFolder(ctx, runFolder(left.RunID)); err != nil {
		return false, err
	}
	for _, name := range []string{logInput, logOutput, logChanges, logManifests} {
		if empty, err := s.drain(ctx, log{left.RunID, name}); !empty {
			return false, err
		}
	}
	if again := left.DeletedAt.Add(stragglerLife); began < again {
		_, err = s.remains.Apply(ctx, stored, func(r *remains) (*remains, error) {
			if r != nil {
				r.Due = again
			}
			return r, nil
		})
		return false, err
	}
	if err = s.backend.Ports.Store.Delete(ctx, stored.Key, stored.Revision); isConflict(err) {
		return false, nil
	}
	return false, err
}

func (s *Service) drain(ctx context.Context, l log) (empty bool, err error) {
	for until := s.now().Add(tidyBudget); s.now() < until; {
		records, err := s.backend.Ports.Store.Range(ctx, port.Span{Partition: l.key(0).Partition, Limit: folderEntries})
		if err == nil {
			err = s.deleteRecords(ctx, records)
		}
		if err != nil || len(records) < folderEntries {
			return err == nil, err
		}
	}
	return false, nil
}
