package process

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/errand/errand/shared/internal/wire/canon"
)

// MaxManifestBytes bounds a manifest, both as read and as written.
const MaxManifestBytes = 65_536

// FromManifestJSON reads and validates a manifest, whose fields may be in any
// order. Anything unknown is refused, with a *task.Problem that points at it.
func FromManifestJSON(manifest []byte) (*ProcessFunctionDescriptor, error) {
	if len(manifest) > MaxManifestBytes {
		return nil, tooLong(len(manifest))
	}
	var d ProcessFunctionDescriptor
	if err := canon.Read(manifest, d.codec().read); err != nil {
		pointer, detail := canon.Explain(err)
		return nil, invalid(pointer, "%s", detail)
	}
	if err := d.Validate(); err != nil {
		return nil, err
	}
	d.ImplementationDigest = strings.ToLower(d.ImplementationDigest)
	return &d, nil
}

// ToManifestJSON validates the descriptor and returns its canonical manifest.
func (d ProcessFunctionDescriptor) ToManifestJSON() ([]byte, error) {
	if err := d.checkRules(); err != nil {
		return nil, err
	}
	d.ImplementationDigest = strings.ToLower(d.ImplementationDigest)
	manifest := d.codec().write(nil)
	if len(manifest) > MaxManifestBytes {
		return nil, tooLong(len(manifest))
	}
	return manifest, nil
}

// Validate checks every rule of the manifest format. Its error is a
// *task.Problem that points into the manifest.
func (d ProcessFunctionDescriptor) Validate() error {
	_, err := d.ToManifestJSON()
	return err
}

// ManifestSHA256 returns, in hex, the hash of the canonical manifest, which identifies it.
func (d ProcessFunctionDescriptor) ManifestSHA256() (string, error) {
	manifest, err := d.ToManifestJSON()
	if err != nil {
		return "", err
	}
	return hexSHA256(manifest), nil
}

// MarshalJSON is ToManifestJSON.
func (d ProcessFunctionDescriptor) MarshalJSON() ([]byte, error) { return d.ToManifestJSON() }

// UnmarshalJSON is FromManifestJSON.
func (d *ProcessFunctionDescriptor) UnmarshalJSON(manifest []byte) error {
	decoded, err := FromManifestJSON(manifest)
	if err != nil {
		return err
	}
	*d = *decoded
	return nil
}

func hexSHA256(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func tooLong(size int) error {
	return invalid("", "the manifest takes %d bytes, and at most %d are allowed", size, MaxManifestBytes)
}

// codec describes version 1 of the manifest. Stored hashes depend on the order of the fields, here and below.
func (d *ProcessFunctionDescriptor) codec() codec {
	python := cmp.Or(d.PythonEnvironment, new(PythonEnvironment))
	return object([]field{
		{"version", constant(integer, 1)},
		{"protocol_version", constant(integer, 1)},
		{"runtime", text(&d.Runtime)},
		{"function_id", text(&d.FunctionID)},
		{"pipeline_state_id", text(&d.PipelineStateID)},
		{"implementation_digest", text(&d.ImplementationDigest)},
		{"python_environment", optional(python.codec(), d.PythonEnvironment != nil, func() { d.PythonEnvironment = python })},
		{"input_schema", list(&d.InputSchema, (*Column).codec)},
		{"output_schema", list(&d.OutputSchema, (*Column).codec)},
		{"key_columns", list(&d.KeyColumns, text)},
		{"partitioning_abi", constant(integer, 2)},
		{"event_time_column", text(&d.EventTimeColumn)},
		{"output_event_time_column", text(&d.OutputEventTimeColumn)},
		{"late_event_policy", constant(text, "reject")},
		{"input_changelog", constant(text, "append_only")},
		{"output_changelog", constant(text, "append_only")},
		{"value_state_name", text(&d.ValueStateName)},
		{"state_codec_version", constant(integer, 2)},
		{"timer_names", list(&d.TimerNames, text)},
		{"determinism", text(&d.Determinism)},
		{"limits", d.Limits.codec()},
	})
}

func (e *PythonEnvironment) codec() codec {
	return object([]field{
		{"version", constant(integer, 1)},
		{"executable", text(&e.Executable)},
		{"handler", text(&e.Handler)},
		{"runtime_sha256", text(&e.RuntimeSHA256)},
		{"import_roots_sha256", list(&e.ImportRootsSHA256, text)},
	})
}

func (c *Column) codec() codec {
	return object([]field{{"name", text(&c.Name)}, {"nullable", boolean(&c.Nullable)}, {"data_type", c.DataType.codec()}})
}

func (t *DataType) codec() codec {
	var hasPrecision, hasScale bool
	fields := object([]field{
		{"type", text(&t.Type)},
		{"precision", optional(integer(&t.Precision), t.Type == TypeDecimal, func() { hasPrecision = true })},
		{"scale", optional(integer(&t.Scale), t.Type == TypeDecimal, func() { hasScale = true })},
	})
	return codec{write: fields.write, read: func(r *canon.Reader) {
		fields.read(r)
		if isDecimal := t.Type == TypeDecimal; hasPrecision != isDecimal || hasScale != isDecimal {
			r.Failf(`%s needs both "precision" and "scale", and no other type has either`, TypeDecimal)
		}
	}}
}

func (l *Limits) codec() codec {
	var fields []field
	for _, limit := range l.all() {
		fields = append(fields, field{limit.name, integer(limit.value)})
	}
	return object(fields)
}

// namedLimit is one field of Limits, with its name in the manifest and its least valid value.
type namedLimit struct {
	name  string
	value *int64
	least int64
}

// all lists the limits in the manifest's order.
func (l *Limits) all() []namedLimit {
	return []namedLimit{
		{"max_keys", &l.MaxKeys, 1},
		{"max_timers", &l.MaxTimers, 0},
		{"max_state_bytes", &l.MaxStateBytes, 1},
		{"max_batch_rows", &l.MaxBatchRows, 1},
		{"max_input_rows", &l.MaxInputRows, 1},
		{"max_input_bytes", &l.MaxInputBytes, 1},
		{"max_output_rows", &l.MaxOutputRows, 1},
		{"max_output_bytes", &l.MaxOutputBytes, 1},
		{"max_timer_callbacks_per_step", &l.MaxTimerCallbacksPerStep, 1},
	}
}
