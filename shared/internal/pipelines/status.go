package pipelines

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/errand/errand/shared/internal/pipelines/machine"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

const (
	defaultListLimit = 100
	// maxPageBytes keeps a page, in base64, inside Lambda's 6 MB reply.
	maxPageBytes = 3 << 20
	// statusOverheadBytes is more than a status takes besides its halt and its manifest's names.
	statusOverheadBytes = 2 << 10
)

// Get returns a pipeline's status.
func (s *Service) Get(ctx context.Context, scope Scope, id string) (process.Pipeline, error) {
	h, err := s.find(ctx, scope, id)
	if err != nil {
		return process.Pipeline{}, err
	}
	return s.status(ctx, h)
}

func (s *Service) status(ctx context.Context, h *head) (process.Pipeline, error) {
	b, err := s.binding(ctx, h, h.Manifest)
	if err != nil {
		return process.Pipeline{}, err
	}
	return h.describe(b), nil
}

func (h *head) describe(b *binding) process.Pipeline {
	done := &h.Progress
	p := process.Pipeline{
		PipelineID: h.ID, TenantID: h.TenantID, Namespace: h.Namespace, Queue: h.Queue, State: process.PipelineRunning,
		FunctionID: b.FunctionID, PipelineStateID: b.PipelineStateID, ManifestSHA256: b.sha256, Manifest: b.manifest,
		AcceptedSequence: h.Input.Last, ProcessedSequence: done.Sequence, Lag: h.lag(),
		WatermarkUS: h.Watermark.Pointer(), ProcessedWatermarkUS: done.Position.Watermark.Pointer(),
		Keys: done.Size.Keys, Timers: done.Size.Timers, StateBytes: done.Size.Bytes, OutputRows: done.OutputRows, Skipped: done.Skipped,
		WaitReason: h.waitReason(b), CreatedAt: h.CreatedAt.UTC(), ProcessedAt: done.At.UTC(),
	}
	if h.Halt != nil {
		p.State, p.Error = process.PipelineHalted, &h.Halt.Halt
	}
	return p
}

func (h *head) waitReason(b *binding) string {
	switch {
	case !h.needsRunner():
		return ""
	case h.Declined != nil:
		return h.lacking(b)
	case h.Failures > 0:
		return fmt.Sprintf("a batch failed, and waits for retry %d of %d", h.Failures, maxRetries)
	case h.Losses > 0:
		return "the last runner was lost, and no other has taken over yet"
	default:
		return fmt.Sprintf("no worker of the queue %q has taken it yet", h.Queue)
	}
}

// lacking describes the function that the workers of the queue lack.
func (h *head) lacking(b *binding) string {
	environment := ""
	if b.PythonEnvironment != nil {
		environment = " and its python_environment"
	}
	return fmt.Sprintf("no worker of the queue %q has the function %.64q under the digest %s%s; workers that use HTTP cannot run pipelines",
		h.Queue, b.FunctionID, b.ImplementationDigest, environment)
}

// List returns a page of one scope's pipelines, newest first and without their manifests.
func (s *Service) List(ctx context.Context, scope Scope, limit int, cursor string) (request.Page[process.Pipeline], error) {
	page := request.Page[process.Pipeline]{Items: []process.Pipeline{}}
	name := listName(scope.TenantID, scope.Namespace)
	entries, more, err := s.backend.List(ctx, port.IndexList, name, cursor, cmp.Or(limit, defaultListLimit))
	if err != nil {
		return page, err
	}
	records, err := s.backend.Records(ctx, entries)
	if err != nil {
		return page, err
	}
	found := make([]*process.Pipeline, len(records))
	err = s.backend.Each(ctx, len(records), func(i int) (err error) {
		if found[i], err = s.listed(ctx, entries[i], records[i]); isUnreadable(err) {
			s.backend.Log.ErrorContext(ctx, "a list leaves out a record", "error", err)
			return nil
		}
		return err
	})
	if err != nil {
		return page, err
	}
	size := 0
	for i, p := range found {
		if p == nil {
			continue
		}
		if size += statusBytes(p); size > maxPageBytes {
			entries, more = entries[:i], true
			break
		}
		page.Items = append(page.Items, *p)
	}
	if more {
		page.NextCursor = &entries[len(entries)-1].Sort
	}
	return page, nil
}

// listed returns the status for one entry of the list index. It returns nil if the index lags and the pipeline is no longer there.
func (s *Service) listed(ctx context.Context, entry port.Entry, record port.Record) (*process.Pipeline, error) {
	if record.Indexes[port.IndexList].Sort != entry.Sort {
		return nil, nil
	}
	stored, err := s.heads.Decode(record)
	if err != nil {
		return nil, err
	}
	p, err := s.status(ctx, stored.Value)
	if err != nil {
		return nil, err
	}
	p.Manifest = nil
	return &p, nil
}

func statusBytes(p *process.Pipeline) int {
	text := len(p.FunctionID) + len(p.PipelineStateID) + len(p.WaitReason)
	if p.Error != nil {
		text += len(p.Error.Message) + len(p.Error.Timer) + len(p.Error.Key)
	}
	return statusOverheadBytes + text*len(`\u0000`)
}

// payloadMissing turns an error about missing or damaged data into the problem payload_missing. Other errors pass through.
func payloadMissing(err error) error {
	if isUnreadable(err) {
		return task.ErrPayloadMissing.Problemf("%v", err)
	}
	return err
}

// KeyState returns what one key holds, as last committed. The key is a JSON object of the key columns.
func (s *Service) KeyState(ctx context.Context, scope Scope, id string, key []byte) (process.KeyState, error) {
	h, b, err := s.findBound(ctx, scope, id)
	if err != nil {
		return process.KeyState{}, err
	}
	encoded, err := b.codec.ParseKey(key)
	if err != nil {
		return process.KeyState{}, pointUnder("/key", err)
	}
	changes, err := s.changesAfter(ctx, h, h.beforeSnapshot())
	if err != nil {
		return process.KeyState{}, payloadMissing(err)
	}
	slices.Reverse(changes)
	state, err := machine.Find(encoded, changes...)
	if err != nil {
		return process.KeyState{}, payloadMissing(err)
	}
	state.ProcessedSequence = h.Progress.Sequence
	state.Key, err = b.codec.AppendKeyJSON(nil, encoded)
	return state, err
}
