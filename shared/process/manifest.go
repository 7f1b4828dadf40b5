package process

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/errand/errand/shared/internal/wire/canon"
)

// MaxManifestBytes bounds a manifest, both as read and as written.
const MaxManifestBytes = 65_536

// The only values that version 1 of the format admits for these members.
const (
	manifestVersion    = 1
	protocolVersion    = 1
	partitioningABI    = 2
	stateCodecVersion  = 2
	environmentVersion = 1
	lateEventPolicy    = "reject"
	changelog          = "append_only"
)

// ToManifestJSON validates the descriptor and returns its canonical manifest.
func (d ProcessFunctionDescriptor) ToManifestJSON() ([]byte, error) {
	if err := d.checkRules(); err != nil {
		return nil, err
	}
	manifest := d.encode()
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

// ManifestSHA256 returns, in hex, the hash that identifies the binding.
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

// encode fixes the order of the members. Stored hashes depend on it.
func (d ProcessFunctionDescriptor) encode() []byte {
	var o objectWriter
	o.integer("version", manifestVersion)
	o.integer("protocol_version", protocolVersion)
	o.text("runtime", string(d.Runtime))
	o.text("function_id", d.FunctionID)
	o.text("pipeline_state_id", d.PipelineStateID)
	o.text("implementation_digest", strings.ToLower(d.ImplementationDigest))
	if d.PythonEnvironment != nil {
		o.raw("python_environment", d.PythonEnvironment.encode())
	}
	o.raw("input_schema", encodeList(d.InputSchema, Column.encode))
	o.raw("output_schema", encodeList(d.OutputSchema, Column.encode))
	o.raw("key_columns", encodeList(d.KeyColumns, encodeText))
	o.integer("partitioning_abi", partitioningABI)
	o.text("event_time_column", d.EventTimeColumn)
	o.text("output_event_time_column", d.OutputEventTimeColumn)
	o.text("late_event_policy", lateEventPolicy)
	o.text("input_changelog", changelog)
	o.text("output_changelog", changelog)
	o.text("value_state_name", d.ValueStateName)
	o.integer("state_codec_version", stateCodecVersion)
	o.raw("timer_names", encodeList(d.TimerNames, encodeText))
	o.text("determinism", string(d.Determinism))
	o.raw("limits", d.Limits.encode())
	return o.close()
}

func (e *PythonEnvironment) encode() []byte {
	var o objectWriter
	o.integer("version", environmentVersion)
	o.text("executable", e.Executable)
	o.text("handler", e.Handler)
	o.text("runtime_sha256", e.RuntimeSHA256)
	o.raw("import_roots_sha256", encodeList(e.ImportRootsSHA256, encodeText))
	return o.close()
}

func (c Column) encode() []byte {
	var dataType objectWriter
	dataType.text("type", string(c.DataType.Type))
	if c.DataType.Type == TypeDecimal {
		dataType.integer("precision", int64(c.DataType.Precision))
		dataType.integer("scale", int64(c.DataType.Scale))
	}
	var o objectWriter
	o.text("name", c.Name)
	o.raw("nullable", strconv.AppendBool(nil, c.Nullable))
	o.raw("data_type", dataType.close())
	return o.close()
}

func (l *Limits) encode() []byte {
	var o objectWriter
	for _, limit := range l.members() {
		o.integer(limit.name, *limit.value)
	}
	return o.close()
}

type limitMember struct {
	name  string
	value *int64
	least int64
}

// members lists the limits in the manifest's order.
func (l *Limits) members() []limitMember {
	return []limitMember{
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

// objectWriter writes a JSON object's members in the order given.
type objectWriter struct{ members [][]byte }

func (o *objectWriter) raw(name string, value []byte) {
	o.members = append(o.members, append(append(encodeText(name), ':'), value...))
}

func (o *objectWriter) text(name, value string) { o.raw(name, encodeText(value)) }

func (o *objectWriter) integer(name string, value int64) {
	o.raw(name, strconv.AppendInt(nil, value, 10))
}

func (o *objectWriter) close() []byte { return enclose('{', o.members, '}') }

func encodeText(text string) []byte { return canon.AppendString(nil, text) }

func encodeList[T any](items []T, encode func(T) []byte) []byte {
	encoded := make([][]byte, len(items))
	for i, item := range items {
		encoded[i] = encode(item)
	}
	return enclose('[', encoded, ']')
}

func enclose(opening byte, parts [][]byte, closing byte) []byte {
	return slices.Concat([]byte{opening}, bytes.Join(parts, []byte(",")), []byte{closing})
}
