package task

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/field"
)

// usualFrameBytes is room for most frames, less their input.
const usualFrameBytes = 512

// MarshalJSON writes all eight members in their fixed order, with the labels
// sorted and a zero Attempt as 1. The result is always legal as an SQS body.
func (d DispatchRequest) MarshalJSON() ([]byte, error) {
	d.Attempt = cmp.Or(d.Attempt, 1)
	if err := d.check(); err != nil {
		return nil, invalid(err)
	}
	out := make([]byte, 0, usualFrameBytes+len("255,")*len(d.Input))
	out = canon.AppendString(append(out, `{"activity_type":`...), d.ActivityType)
	out = canon.AppendString(append(out, `,"workflow_id":`...), d.WorkflowID)
	out = strconv.AppendUint(append(out, `,"ordinal":`...), d.Ordinal, 10)
	if d.RunID == "" {
		out = append(out, `,"run_id":null`...)
	} else {
		out = canon.AppendString(append(out, `,"run_id":`...), d.RunID)
	}
	out = appendInput(append(out, `,"input":`...), d.Input)
	out = strconv.AppendInt(append(out, `,"attempt":`...), int64(d.Attempt), 10)
	out = appendLabels(append(out, `,"labels":`...), d.Labels)
	out = strconv.AppendInt(append(out, `,"heartbeat_window_ms":`...), d.HeartbeatWindowMS, 10)
	return escapeForSQS(append(out, '}')), nil
}

func appendInput(dst, input []byte) []byte {
	dst = append(dst, '[')
	for i, b := range input {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = strconv.AppendUint(dst, uint64(b), 10)
	}
	return append(dst, ']')
}

func appendLabels(dst []byte, labels map[string]string) []byte {
	dst = append(dst, '{')
	for i, name := range slices.Sorted(maps.Keys(labels)) {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = canon.AppendString(append(canon.AppendString(dst, name), ':'), labels[name])
	}
	return append(dst, '}')
}

// escapeForSQS escapes the only two characters that JSON leaves bare and SQS refuses.
func escapeForSQS(frame []byte) []byte {
	const sharedPrefix = "\xef\xbf"
	if !bytes.Contains(frame, []byte(sharedPrefix)) {
		return frame
	}
	frame = bytes.ReplaceAll(frame, []byte("\ufffe"), []byte(`\ufffe`))
	return bytes.ReplaceAll(frame, []byte("\uffff"), []byte(`\uffff`))
}

// UnmarshalJSON reads a frame. It ignores unknown members, and defaults attempt
// to 1, labels to {}, the window to 0 and run_id to null. The error is a
// *Problem, and then d is unchanged.
func (d *DispatchRequest) UnmarshalJSON(body []byte) error {
	frame := DispatchRequest{Attempt: 1, Labels: map[string]string{}}
	err := canon.Read(body, func(r *canon.Reader) {
		for name := range r.Object("activity_type", "workflow_id", "ordinal", "input") {
			frame.readMember(r, name)
		}
		r.Check(frame.check())
	})
	if err != nil {
		return invalid(err)
	}
	*d = frame
	return nil
}

func (d *DispatchRequest) readMember(r *canon.Reader, name string) {
	switch name {
	case "activity_type":
		d.ActivityType = r.Text()
	case "workflow_id":
		d.WorkflowID = r.Text()
	case "ordinal":
		d.Ordinal = r.Uint()
	case "run_id":
		d.RunID = readRunID(r)
	case "input":
		d.Input = readInput(r)
	case "attempt":
		d.Attempt = int(r.Int())
	case "labels":
		for label := range r.Object() {
			d.Labels[label] = r.Text()
		}
	case "heartbeat_window_ms":
		d.HeartbeatWindowMS = r.Int()
	default:
		r.Raw()
	}
}

func readRunID(r *canon.Reader) string {
	if r.Null() {
		return ""
	}
	id := r.Text()
	if id == "" {
		r.Failf("run_id must be null or an id, not empty")
	}
	return id
}

func readInput(r *canon.Reader) (input []byte) {
	for range r.Array() {
		n := r.Uint()
		if n > math.MaxUint8 {
			r.Failf("a byte is from 0 to 255, not %d", n)
			return nil
		}
		input = append(input, byte(n))
	}
	return input
}

func (d *DispatchRequest) check() error {
	valid := utf8.ValidString(d.ActivityType) && utf8.ValidString(d.WorkflowID) && utf8.ValidString(d.RunID)
	for name, value := range d.Labels {
		valid = valid && utf8.ValidString(name) && utf8.ValidString(value)
	}
	if !valid {
		return errors.New("an id or a label of the frame is not valid UTF-8")
	}
	return cmp.Or(
		field.Range("attempt", int64(d.Attempt), 1, math.MaxInt32),
		field.Range("heartbeat_window_ms", d.HeartbeatWindowMS, 0, math.MaxInt64),
	)
}
