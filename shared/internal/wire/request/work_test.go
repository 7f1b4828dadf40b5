package request_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

func settled(outcome []byte) (task.Outcome, error) {
	body, err := request.Settle([]byte(`{"lease":"l","outcome":` + string(outcome) + "}"))
	return body.Outcome, err
}

func TestAClaimNamesAQueueAndWaitsUpTo20Seconds(t *testing.T) {
	const one = `{"id":"echo","version":"1"}`
	wantValue(t, request.Claim, `{"queue":"q","wait_ms":20000,"programs":[`+one+`]}`,
		request.ClaimBody{Queue: "q", WaitMS: 20_000, Programs: []task.Program{echo}})
	wantVerdicts(t, request.Claim, []verdict{
		{`{"queue":"q","wait_ms":20001}`, "/wait_ms", "from 0 to 20000"},
		{`{"queue":"q","wait_ms":-1}`, "/wait_ms", "from 0 to 20000"},
		{`{"queue":""}`, "/queue", "must not be empty"},
		{`{"queue":"q","programs":[{"id":"E","version":"1"}]}`, "/programs/0/id", "only a-z"},
		{body: `{"queue":"q","programs":` + list(one, 1000) + "}"},
		{`{"queue":"q","programs":` + list(one, 1001) + "}", "/programs/1000", "at most 1000"},
	})
}

func TestABeatTellsNoCheckpointFromANullOne(t *testing.T) {
	wantValue(t, request.Heartbeat, `{"lease":"l"}`, request.HeartbeatBody{Lease: "l"})
	wantValue(t, request.Heartbeat, `{"lease":"l","checkpoint":null}`, request.HeartbeatBody{Lease: "l", Checkpoint: []byte("null")})
	wantVerdicts(t, request.Heartbeat, []verdict{{`{"lease":""}`, "/lease", "must not be empty"}})
}

func TestACheckpointMayBeExactly64KiB(t *testing.T) {
	verdicts := []verdict{{body: text(64 << 10)}, {text(64<<10 + 1), "/checkpoint", "over the limit of 65536"}}
	wantVerdicts(t, func(checkpoint []byte) (json.RawMessage, error) { return request.Checkpoint(checkpoint) }, verdicts)
	wantVerdicts(t, func(checkpoint []byte) (request.HeartbeatBody, error) {
		return request.Heartbeat([]byte(`{"lease":"l","checkpoint":` + string(checkpoint) + "}"))
	}, verdicts)
}

func TestAnOutcomeIsTheSameFromJSONAndFromGo(t *testing.T) {
	for body, want := range map[string]task.Outcome{
		`{"kind":"succeeded"}`:                             {Kind: task.OutcomeSucceeded, Result: []byte("null")},
		`{"result":["\u0000", 1e0],"kind":"succeeded"}`:    {Kind: task.OutcomeSucceeded, Result: []byte(`["\u0000",1.0]`)},
		`{"kind":"snoozed","delay_ms":5,"checkpoint":1e0}`: {Kind: task.OutcomeSnoozed, DelayMS: 5, Checkpoint: []byte("1.0")},
		`{"kind":"continued","data":{"b":1,"a":2}}`:        {Kind: task.OutcomeContinued, Data: []byte(`{"a":2,"b":1}`)},
		`{"kind":"failed","error":"a\u0000","retryable":false,"retry_after_ms":0}`: {
			Kind: task.OutcomeFailed, Error: "a\x00", Retryable: new(false), RetryAfterMS: new(int64(0)),
		},
		`{"kind":"fan_out","fan_out":{` + program + `,"items":[1e0],"queue":"q","mode":"race"}}`: {
			Kind: task.OutcomeFanOut,
			FanOut: &task.FanOut{
				Program: echo, Items: raw("1.0"), Queue: "q", Mode: task.Race, MaxConcurrency: 1000,
				RetryPolicy: task.RetryPolicy{MaxAttempts: 3, RetryDelayMS: 5000}, AttemptTimeoutMS: 300_000,
			},
		},
	} {
		wantValue(t, settled, body, want)
		if got, err := constructedOutcome([]byte(body)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s in Go gave %+v, %v", body, got, err)
		}
	}
}

func constructedOutcome(body []byte) (outcome task.Outcome, err error) {
	if err := json.Unmarshal(body, &outcome); err != nil {
		return outcome, err
	}
	err = request.CheckOutcome(&outcome)
	return outcome, err
}

func TestAnOutcomeHasOnlyTheFieldsOfItsKindWithinTheirLimits(t *testing.T) {
	verdicts := []verdict{
		{`{"kind":"lost"}`, "/kind", "kind must be"},
		{`{"kind":"succeeded","error":"x"}`, "/error", "has no error"},
		{`{"kind":"continued","data":1,"checkpoint":1}`, "/checkpoint", "has no checkpoint"},
		{`{"kind":"continued"}`, "/data", "required"},
		{`{"kind":"fan_out"}`, "/fan_out", "required"},
		{`{"kind":"fan_out","fan_out":{` + program + `,"items":[]}}`, "/fan_out/items", "at least one item"},
		{body: `{"kind":"succeeded","result":` + text(1<<20) + "}"},
		{`{"kind":"succeeded","result":` + text(1<<20+1) + "}", "/result", "over the limit of 1048576"},
		{body: `{"kind":"continued","data":` + text(1<<20) + "}"},
		{`{"kind":"continued","data":` + text(1<<20+1) + "}", "/data", "over the limit of 1048576"},
		{body: `{"kind":"failed","checkpoint":` + text(64<<10) + "}"},
		{`{"kind":"failed","checkpoint":` + text(64<<10+1) + "}", "/checkpoint", "over the limit of 65536"},
		{body: `{"kind":"failed","retry_after_ms":86400000}`},
		{`{"kind":"failed","retry_after_ms":86400001}`, "/retry_after_ms", "from 0 to 86400000"},
		{`{"kind":"snoozed","delay_ms":-1}`, "/delay_ms", "not -1"},
		{body: `{"kind":"snoozed","delay_ms":31622400000}`},
		{`{"kind":"snoozed","delay_ms":31622400001}`, "/delay_ms", "not 31622400001"},
	}
	wantVerdicts(t, constructedOutcome, verdicts)
	for i := range verdicts {
		verdicts[i].pointer = "/outcome" + verdicts[i].pointer
	}
	wantVerdicts(t, settled, verdicts)
}

func TestAnyErrorTextCanBeRecorded(t *testing.T) {
	whole := strings.Repeat("é", 1024)
	for text, want := range map[string]string{"a\xffb\x00": "a\ufffdb\x00", whole: whole, whole + "x": whole[:2044] + "…"} {
		if got := request.ErrorText(text); got != want {
			t.Errorf("%.20q gave %q", text, got)
		}
	}
	// Each bad byte grows to three.
	for _, text := range []string{strings.Repeat("a\xff", 1000), strings.Repeat("😀\xff", 1<<20)} {
		got := request.ErrorText(text)
		if len(got) > 2048 || !utf8.ValidString(got) || !strings.HasSuffix(got, "…") || request.ErrorText(got) != got {
			t.Errorf("%.20q gave %d bytes: %q", text, len(got), got)
		}
	}
}
