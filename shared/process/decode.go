package process

import (
	"slices"
	"strings"

	"github.com/errand/errand/shared/internal/wire/canon"
)

var requiredMembers = []string{
	"version", "protocol_version", "runtime", "function_id", "pipeline_state_id", "implementation_digest",
	"input_schema", "output_schema", "key_columns", "partitioning_abi", "event_time_column", "output_event_time_column",
	"late_event_policy", "input_changelog", "output_changelog", "value_state_name", "state_codec_version",
	"timer_names", "determinism", "limits",
}

// FromManifestJSON reads and validates a manifest, whose members may be in any
// order. Anything unknown is refused, with a *task.Problem that points at it.
func FromManifestJSON(manifest []byte) (*ProcessFunctionDescriptor, error) {
	if len(manifest) > MaxManifestBytes {
		return nil, tooLong(len(manifest))
	}
	var d ProcessFunctionDescriptor
	err := canon.Read(manifest, func(r *canon.Reader) {
		for name := range r.Object(requiredMembers...) {
			d.readMember(r, name)
		}
	})
	if err != nil {
		pointer, detail := canon.Explain(err)
		return nil, invalid(pointer, "%s", detail)
	}
	if err := d.Validate(); err != nil {
		return nil, err
	}
	d.ImplementationDigest = strings.ToLower(d.ImplementationDigest)
	return &d, nil
}

func (d *ProcessFunctionDescriptor) readMember(r *canon.Reader, name string) {
	switch name {
	case "version":
		expect(r, r.Int(), manifestVersion)
	case "protocol_version":
		expect(r, r.Int(), protocolVersion)
	case "partitioning_abi":
		expect(r, r.Int(), partitioningABI)
	case "state_codec_version":
		expect(r, r.Int(), stateCodecVersion)
	case "late_event_policy":
		expect(r, r.Text(), lateEventPolicy)
	case "input_changelog", "output_changelog":
		expect(r, r.Text(), changelog)
	case "runtime":
		d.Runtime = Runtime(r.Text())
	case "function_id":
		d.FunctionID = r.Text()
	case "pipeline_state_id":
		d.PipelineStateID = r.Text()
	case "implementation_digest":
		d.ImplementationDigest = r.Text()
	case "python_environment":
		d.PythonEnvironment = readEnvironment(r)
	case "input_schema":
		d.InputSchema = readList(r, readColumn)
	case "output_schema":
		d.OutputSchema = readList(r, readColumn)
	case "key_columns":
		d.KeyColumns = readList(r, (*canon.Reader).Text)
	case "event_time_column":
		d.EventTimeColumn = r.Text()
	case "output_event_time_column":
		d.OutputEventTimeColumn = r.Text()
	case "value_state_name":
		d.ValueStateName = r.Text()
	case "timer_names":
		d.TimerNames = readList(r, (*canon.Reader).Text)
	case "determinism":
		d.Determinism = Determinism(r.Text())
	case "limits":
		d.Limits = readLimits(r)
	default:
		r.Unknown()
	}
}

func expect[T int64 | string](r *canon.Reader, got, only T) {
	if got != only {
		r.Failf("only %#v is supported", only)
	}
}

func readList[T any](r *canon.Reader, read func(*canon.Reader) T) []T {
	var items []T
	for range r.Array() {
		items = append(items, read(r))
	}
	return items
}

func readEnvironment(r *canon.Reader) *PythonEnvironment {
	var e PythonEnvironment
	for name := range r.Object("version", "executable", "handler", "runtime_sha256", "import_roots_sha256") {
		switch name {
		case "version":
			expect(r, r.Int(), environmentVersion)
		case "executable":
			e.Executable = r.Text()
		case "handler":
			e.Handler = r.Text()
		case "runtime_sha256":
			e.RuntimeSHA256 = r.Text()
		case "import_roots_sha256":
			e.ImportRootsSHA256 = readList(r, (*canon.Reader).Text)
		default:
			r.Unknown()
		}
	}
	return &e
}

func readColumn(r *canon.Reader) Column {
	var c Column
	for name := range r.Object("name", "nullable", "data_type") {
		switch name {
		case "name":
			c.Name = r.Text()
		case "nullable":
			c.Nullable = r.Bool()
		case "data_type":
			c.DataType = readDataType(r)
		default:
			r.Unknown()
		}
	}
	return c
}

func readDataType(r *canon.Reader) DataType {
	var t DataType
	var hasPrecision, hasScale bool
	for name := range r.Object("type") {
		switch name {
		case "type":
			t.Type = Type(r.Text())
		case "precision":
			t.Precision, hasPrecision = int(r.Int()), true
		case "scale":
			t.Scale, hasScale = int(r.Int()), true
		default:
			r.Unknown()
		}
	}
	if isDecimal := t.Type == TypeDecimal; hasPrecision != isDecimal || hasScale != isDecimal {
		r.Failf(`%s needs both "precision" and "scale", and no other type has either`, TypeDecimal)
	}
	return t
}

func readLimits(r *canon.Reader) Limits {
	var limits Limits
	members := limits.members()
	names := make([]string, len(members))
	for i, member := range members {
		names[i] = member.name
	}
	for name := range r.Object(names...) {
		if i := slices.Index(names, name); i >= 0 {
			*members[i].value = r.Int()
		} else {
			r.Unknown()
		}
	}
	return limits
}
