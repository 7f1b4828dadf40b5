package pipelines

import (
	"context"
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/process"
)

// Hooks is what pipelines need of the deployment's hooks.
type Hooks interface {
	// OnHalt returns a pure function that gives the effects of the pipeline's halt. It is nil if no hook is for that.
	OnHalt(ctx context.Context, p Source) (func(process.Pipeline) []record.Effect, error)
	// RowHooks returns the hooks that are for the pipeline's rows.
	RowHooks(ctx context.Context, p Source) ([]RowHook, error)
	// SendRows makes one event of each row, which was put out at the given time. It is safe to repeat.
	SendRows(ctx context.Context, p Source, at record.Time, rows []HookedRow) error
}

// Source is the pipeline that an event comes from. Its JSON names are part of the stored format.
type Source struct {
	ID        string `json:"id"`
	RunID     string `json:"run"`
	TenantID  string `json:"tenant"`
	Namespace string `json:"ns"`
	Queue     string `json:"queue"`
}

// RowHook is a hook for a pipeline's rows. Its JSON names are part of the stored format.
type RowHook struct {
	// Row holds the values that a row must have, by column.
	Row map[string]json.RawMessage `json:"row,omitzero"`
	// Target says where the events go. Only Hooks reads it.
	Target  jsontext.Value `json:"target"`
	Unknown jsontext.Value `json:",embed"`
}

// HookedRow is an output row that matches a hook.
type HookedRow struct {
	Target jsontext.Value
	// Cursor is the row's place in the output, which tells it from equal rows.
	Cursor string
	JSON   []byte
}

func (h *head) source() Source {
	return Source{ID: h.ID, RunID: h.RunID, TenantID: h.TenantID, Namespace: h.Namespace, Queue: h.Queue}
}

// withHaltHooks wraps each rule for a head, so that the write which halts the pipeline also stores its event.
func (s *Service) withHaltHooks(ctx context.Context, seen *head, rule durable.Rule[head]) (durable.Rule[head], error) {
	if s.Hooks == nil || !seen.exists() {
		return rule, nil
	}
	effectsOf, err := s.Hooks.OnHalt(ctx, seen.source())
	if err != nil || effectsOf == nil {
		return rule, err
	}
	b, err := s.binding(ctx, seen, seen.Manifest)
	if isUnreadable(err) {
		// A lost manifest must not keep the pipeline from being halted or deleted. The event then lacks the manifest's names.
		b, err = &binding{ProcessFunctionDescriptor: &process.ProcessFunctionDescriptor{}, sha256: seen.Manifest.SHA256}, nil
	}
	return func(h *head, exists bool) (record.Change, error) {
		halts := h.Halts
		change, err := rule(h, exists)
		if err == nil && h.Halts > halts {
			status := h.describe(b)
			status.Manifest = nil
			change.Effects = append(change.Effects, effectsOf(status)...)
		}
		return change, err
	}, err
}
