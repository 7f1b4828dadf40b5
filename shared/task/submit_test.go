package task_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/errand/errand/shared/task"
)

func constructed(data string) task.SubmitTask {
	return task.SubmitTask{
		TenantID: "acme", Namespace: "billing", Queue: "default",
		Program: task.Program{ID: "echo", Version: "1"}, Data: json.RawMessage(data),
	}
}

func TestDataMayBeExactlyOneMiB(t *testing.T) {
	text := strings.Repeat("x", task.MaxDataBytes-len(`"A"`))
	if data := decoded(t, bodyWith(`"\u0041`+text+`"`)).Data; len(data) != 1<<20 {
		t.Errorf("got %d bytes", len(data))
	}
	const cause = "data is over the limit of 1048576 canonical bytes"
	wantRefusal(t, new(task.SubmitTask).Decode(bodyWith(`"AB`+text+`"`)), "/data", cause)
	wantRefusal(t, new(task.SubmitTask).Decode(bodyWith(`{"a":["`+text+`"]}`)), "/data", cause)
	wantRefusal(t, constructed(`"AB`+text+`"`).Validate(), "/data", cause)
}

func TestABodyMayBeExactlyTwoMiB(t *testing.T) {
	body := bodyWith("1")
	body = append(body, bytes.Repeat([]byte(" "), 2<<20-len(body))...)
	decoded(t, body)
	if err := new(task.SubmitTask).Decode(append(body, ' ')); !errors.Is(err, task.ErrTooLarge) {
		t.Errorf("got %v, want too_large", err)
	}
}

func TestEachNumberHasBothItsBounds(t *testing.T) {
	for _, c := range []struct {
		pointer, member string
		low, high       int
	}{
		{"/attempt_timeout_ms", `"attempt_timeout_ms":%d`, 60_000, 86_400_000},
		{"/retry_policy/max_attempts", `"retry_policy":{"max_attempts":%d,"retry_delay_ms":0}`, 1, 1000},
		{"/retry_policy/retry_delay_ms", `"retry_policy":{"max_attempts":1,"retry_delay_ms":%d}`, 0, 86_400_000},
	} {
		body := func(n int) []byte { return bodyWith("null," + fmt.Sprintf(c.member, n)) }
		decoded(t, body(c.low))
		decoded(t, body(c.high))
		for _, n := range []int{c.low - 1, c.high + 1} {
			wantRefusal(t, new(task.SubmitTask).Decode(body(n)), c.pointer, fmt.Sprintf("from %d to %d, not %d", c.low, c.high, n))
		}
	}
	wantRefusal(t, new(task.SubmitTask).Decode(bodyWith(`null,"attempt_timeout_ms":0`)), "/attempt_timeout_ms", "not 0")
}

func TestHugeBodiesAreRefusedInBoundedMemory(t *testing.T) {
	brackets := strings.Repeat("[", 2_000_000)
	for cause, body := range map[string][]byte{
		"expected an object":      []byte(brackets),
		"more than 64 containers": bodyWith(brackets),
		"expected a string":       []byte(`{"queue":` + brackets),
		"unknown field":           []byte(`{"extra":` + brackets),
		"must be a string":        []byte(`{` + brackets),
		"over the limit":          bodyWith(`"` + strings.Repeat("x", 16<<20) + `"`),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := new(task.SubmitTask).Decode(body)
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %.200v, want %q", err, cause)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 64<<10 {
			t.Errorf("%s: allocated %d bytes", cause, allocated)
		}
	}
}

func TestARefusedBodyLeavesTheSubmissionUnchanged(t *testing.T) {
	submission := constructed("1")
	wantRefusal(t, submission.Decode([]byte(`{"queue":"other","tenant_id":"`+"\xff"+`"}`)), "/tenant_id", "invalid UTF-8")
	if !reflect.DeepEqual(submission, constructed("1")) {
		t.Errorf("got %+v", submission)
	}
}

func TestValidateAppliesTheRulesToAConstructedValue(t *testing.T) {
	for _, c := range []struct {
		pointer, cause string
		spoil          func(*task.SubmitTask)
	}{
		{"/tenant_id", "not valid UTF-8", func(s *task.SubmitTask) { s.TenantID = "\xff" }},
		{"/namespace", "empty", func(s *task.SubmitTask) { s.Namespace = "" }},
		{"/program/version", "empty", func(s *task.SubmitTask) { s.Program.Version = "" }},
		{"/correlation_key", "U+0000", func(s *task.SubmitTask) { s.CorrelationKey = new("\x00") }},
		{"/retry_policy/max_attempts", "not 0", func(s *task.SubmitTask) { s.RetryPolicy.RetryDelayMS = 1 }},
		{"/data", "required", func(s *task.SubmitTask) { s.Data = nil }},
		{"/data", "trailing bytes", func(s *task.SubmitTask) { s.Data = []byte(`1,"queue":"other"`) }},
		{"/data/a", "duplicate key", func(s *task.SubmitTask) { s.Data = []byte(`{"a":1,"a":1}`) }},
	} {
		submission := constructed("null")
		c.spoil(&submission)
		wantRefusal(t, submission.Validate(), c.pointer, c.cause)
		_, err := json.Marshal(submission)
		wantRefusal(t, err, c.pointer, c.cause)
	}
}

func TestSubmissionsMatchWhenTheirCanonicalBytesDo(t *testing.T) {
	for _, c := range []struct {
		a, b  string
		match bool
	}{
		{`{"a":1,"b":2}`, `{ "b":2, "\u0061":1 }`, true},
		{"1e-5", "0.00001", true},
		{"1e0", "1.0", true},
		{"-0", "-0.0", true},
		{"1", "1.0", false},
		{"-0", "0.0", false},
		{"[1,2]", "[2,1]", false},
		{"9007199254740993", "9007199254740992", false},
	} {
		if got := constructed(c.a).SemanticallyMatches(new(decoded(t, bodyWith(c.b)))); got != c.match {
			t.Errorf("%s against %s gave %v", c.a, c.b, got)
		}
	}
	plain, keyed, invalid := constructed("1"), constructed("1"), constructed("{")
	keyed.CorrelationKey = new("")
	if plain.SemanticallyMatches(&keyed) || plain.SemanticallyMatches(nil) || invalid.SemanticallyMatches(&invalid) {
		t.Error("an empty correlation key, nil or an invalid submission matched")
	}
}

func TestEncodingJSONReadsAndWritesSubmissionsByTheSameRules(t *testing.T) {
	var submission task.SubmitTask
	wantRefusal(t, json.Unmarshal(bodyWith(`1,"Queue":"x"`), &submission), "/Queue", "unknown field")
	encoded, err := json.Marshal(constructed(`["<", 18446744073709551615]`))
	if err = errors.Join(err, json.Unmarshal(encoded, &submission)); err != nil || string(submission.Data) != `["<",18446744073709551615]` {
		t.Errorf("got %s, %v", submission.Data, err)
	}
}

func TestAProgramIsWrittenIDAtVersion(t *testing.T) {
	if program, err := task.ParseProgram("resize@1.2"); err != nil || program != (task.Program{ID: "resize", Version: "1.2"}) {
		t.Errorf("got %v, %v", program, err)
	}
	for text, cause := range map[string]string{"resize": "ID@VERSION", "resize@": "version must not be empty", "a@b@c": "not '@'"} {
		_, err := task.ParseProgram(text)
		wantRefusal(t, err, "", cause)
	}
}

func FuzzADecodedSubmissionSurvivesItsCanonicalForm(f *testing.F) {
	f.Add(bodyWith(`{"b":1e3,"a":"\u0000"},"correlation_key":"\"","retry_policy":{"max_attempts":1,"retry_delay_ms":0}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		var first task.SubmitTask
		if first.Decode(body) != nil {
			return
		}
		canonical, err := first.CanonicalBytes()
		if err != nil || !reflect.DeepEqual(decoded(t, canonical), first) {
			t.Errorf("%q became %q, %v", body, canonical, err)
		}
	})
}
