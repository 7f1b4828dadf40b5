package task_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/errand/errand/shared/task"
)

func wantFrame(t *testing.T, frame task.DispatchRequest, want string) {
	t.Helper()
	if got, err := frame.MarshalJSON(); err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func wantDecodedFrame(t *testing.T, wire string, want task.DispatchRequest) {
	t.Helper()
	var got task.DispatchRequest
	if err := got.UnmarshalJSON([]byte(wire)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestAFrameHasItsExactWireForm(t *testing.T) {
	const wire = `{"activity_type":"resize","workflow_id":"3f2b8c1e-5d4a-8e6f-9a70-1c2d3e4f5a6b","ordinal":4,` +
		`"run_id":"a1d0c6e8-3f02-4b7c-8d19-5e6f7a8b9c0d","input":[123,125],"attempt":1,` +
		`"labels":{"errand.program_version":"1"},"heartbeat_window_ms":30000}`
	frame := task.DispatchRequest{
		ActivityType: "resize", WorkflowID: "3f2b8c1e-5d4a-8e6f-9a70-1c2d3e4f5a6b", Ordinal: 4,
		RunID: "a1d0c6e8-3f02-4b7c-8d19-5e6f7a8b9c0d", Input: []byte("{}"), Attempt: 1,
		Labels: map[string]string{task.LabelProgramVersion: "1"}, HeartbeatWindowMS: 30_000,
	}
	wantFrame(t, frame, wire)
	wantDecodedFrame(t, wire, frame)
}

func TestAllEightMembersAreWrittenEvenWhenZero(t *testing.T) {
	wantFrame(t, task.DispatchRequest{},
		`{"activity_type":"","workflow_id":"","ordinal":0,"run_id":null,"input":[],"attempt":1,"labels":{},"heartbeat_window_ms":0}`)
}

func TestDecodingAFrameFillsDefaultsAndIgnoresUnknownMembers(t *testing.T) {
	want := task.DispatchRequest{
		ActivityType: "a", WorkflowID: "w", Ordinal: 1<<64 - 1, Input: []byte{0, 255}, Attempt: 1, Labels: map[string]string{},
	}
	for _, more := range []string{"", `,"run_id":null`, `,"later":{"x":[1]}`} {
		wantDecodedFrame(t, `{"activity_type":"a","workflow_id":"w","ordinal":18446744073709551615,"input":[0,255]`+more+"}", want)
	}
}

func TestLabelsAreSortedAndHoldNothingThatSQSRefuses(t *testing.T) {
	frame := task.DispatchRequest{Attempt: 2, Labels: map[string]string{"b": "\ufffe\uffff\ufffd", "a": "\x00\"<"}}
	const wire = `{"activity_type":"","workflow_id":"","ordinal":0,"run_id":null,"input":[],"attempt":2,` +
		`"labels":{"a":"\u0000\"<","b":"\ufffe\uffff` + "\ufffd" + `"},"heartbeat_window_ms":0}`
	wantFrame(t, frame, wire)
	wantDecodedFrame(t, wire, frame)

	frame.Labels["a"] = "\xff"
	_, err := frame.MarshalJSON()
	wantRefusal(t, err, "", "not valid UTF-8")
}

func TestAMalformedFrameIsRefusedByMember(t *testing.T) {
	for _, c := range []struct{ members, pointer, cause string }{
		{`"input":[],"attempt":0`, "/attempt", "not 0"},
		{`"input":[],"heartbeat_window_ms":-1`, "/heartbeat_window_ms", "not -1"},
		{`"input":[],"labels":null`, "/labels", "expected an object"},
		{`"input":[],"labels":{"a":1}`, "/labels/a", "expected a string"},
		{`"input":[],"run_id":""`, "/run_id", "not empty"},
		{`"input":[255,256]`, "/input/1", "from 0 to 255"},
		{`"input":"e30="`, "/input", "expected an array"},
		{`"input":` + strings.Repeat("[", 2_000_000), "/input/0", "expected an integer"},
		{`"attempt":1`, "/input", "required"},
	} {
		wire := `{"activity_type":"a","workflow_id":"w","ordinal":0,` + c.members + "}"
		wantRefusal(t, new(task.DispatchRequest).UnmarshalJSON([]byte(wire)), c.pointer, c.cause)
	}
}
