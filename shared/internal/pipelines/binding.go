package pipelines

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/wire/row"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// manifestRef names an entry of the log of manifests.
type manifestRef struct {
	Number  uint64         `json:"n"`
	SHA256  string         `json:"sha"`
	Unknown jsontext.Value `json:",embed"`
}

// binding is a decoded manifest with its hash and its row codec. It is never changed.
type binding struct {
	*process.ProcessFunctionDescriptor
	manifest []byte
	sha256   string
	codec    *row.Codec
}

func newBinding(manifest []byte) (*binding, error) {
	d, err := process.FromManifestJSON(manifest)
	if err != nil {
		return nil, err
	}
	if manifest, err = d.ToManifestJSON(); err != nil {
		return nil, err
	}
	sum := sha256.Sum256(manifest)
	return &binding{ProcessFunctionDescriptor: d, manifest: manifest, sha256: hex.EncodeToString(sum[:]), codec: row.Compile(d)}, nil
}

// deployable reads a request's manifest, and refuses a runtime that Errand cannot run.
func deployable(manifest []byte) (*binding, error) {
	b, err := newBinding(manifest)
	if err != nil {
		return nil, pointUnder("/manifest", err)
	}
	if b.Runtime != process.RuntimeGo && b.Runtime != process.RuntimePython {
		return nil, task.ErrInvalidInput.Problemf("the runtime %s cannot be deployed: only %s and %s run here",
			b.Runtime, process.RuntimeGo, process.RuntimePython).At("/manifest/runtime")
	}
	return b, nil
}

// pointUnder puts prefix before the JSON pointer of a problem. Other errors pass through.
func pointUnder(prefix string, err error) error {
	if problem, ok := errors.AsType[*task.Problem](err); ok {
		return problem.At(prefix)
	}
	return err
}

func (s *Service) binding(ctx context.Context, h *head, ref manifestRef) (*binding, error) {
	if b, cached := s.bindings.Get(ref.SHA256); cached {
		return b, nil
	}
	entries, err := s.read(ctx, h.log(logManifests), ref.Number-1, ref.Number)
	if err != nil {
		return nil, err
	}
	b, err := newBinding(entries[0].Inline)
	if err != nil {
		return nil, fmt.Errorf("%w: the manifest of the pipeline %s: %s", durable.ErrUnreadable, h.ID, err.Error())
	}
	s.bindings.Add(ref.SHA256, b)
	return b, nil
}

// findBound returns a pipeline in scope with its current manifest.
func (s *Service) findBound(ctx context.Context, scope Scope, id string) (*head, *binding, error) {
	h, err := s.find(ctx, scope, id)
	if err != nil {
		return nil, nil, err
	}
	b, err := s.binding(ctx, h, h.Manifest)
	return h, b, err
}

// bind makes b the pipeline's manifest. It returns the change that writes the head together with the new log entry.
func (s *Service) bind(h *head, b *binding) (record.Change, error) {
	h.Manifest.Number, h.Manifest.SHA256 = h.Manifest.Number+1, b.sha256
	write, err := s.insert(h, logManifests, h.Manifest.Number, entry{Inline: b.manifest}, s.now())
	return record.Change{Write: true, With: []port.Write{write}}, err
}

// servedBy reports whether a worker's function is the code that the manifest names.
func (b *binding) servedBy(f process.Function) bool {
	d := f.Descriptor
	return d.Runtime == b.Runtime && d.FunctionID == b.FunctionID && d.ImplementationDigest == b.ImplementationDigest &&
		(b.PythonEnvironment == nil || reflect.DeepEqual(d.PythonEnvironment, b.PythonEnvironment))
}

// code identifies the function's code on one queue, for Backend.NoteProgram. It covers what servedBy compares.
func (b *binding) code(queue string) string {
	return durable.Digest(queue, string(b.Runtime), b.FunctionID, b.ImplementationDigest, fmt.Sprint(b.PythonEnvironment))
}

// checkUpgrade refuses a manifest under which stored batches, state or timers would mean something else.
func (b *binding) checkUpgrade(next *binding) error {
	for _, field := range []struct {
		name string
		same bool
	}{
		{"function_id", next.FunctionID == b.FunctionID},
		{"pipeline_state_id", next.PipelineStateID == b.PipelineStateID},
		{"input_schema", slices.Equal(next.InputSchema, b.InputSchema)},
		{"output_schema", slices.Equal(next.OutputSchema, b.OutputSchema)},
		{"key_columns", slices.Equal(next.KeyColumns, b.KeyColumns)},
		{"event_time_column", next.EventTimeColumn == b.EventTimeColumn},
		{"output_event_time_column", next.OutputEventTimeColumn == b.OutputEventTimeColumn},
		{"value_state_name", next.ValueStateName == b.ValueStateName},
	} {
		if !field.same {
			return task.ErrConflict.Problemf("an upgrade cannot change %s; create a pipeline under another pipeline_state_id",
				field.name).At("/manifest/" + field.name)
		}
	}
	for _, name := range b.TimerNames {
		if !slices.Contains(next.TimerNames, name) {
			return task.ErrConflict.Problemf("an upgrade cannot drop the timer name %.64q", name).At("/manifest/timer_names")
		}
	}
	return nil
}
