package process_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/process"
)

var spec = process.Spec{FunctionID: "f", Version: "1", TimerNames: []string{"t"}}

type event struct {
	ID string    `json:"id" process:"key"`
	N  int64     `json:"n"`
	At time.Time `json:"at"`
}

type eventCall = process.Call[event, event]

func rowActivation(id string, n int64) process.Activation {
	return process.Activation{Key: fmt.Appendf(nil, `{"id":%q}`, id), Row: fmt.Appendf(nil, `{"id":%q,"n":%d,"at":5}`, id, n), EventTimeUS: 5}
}

func echo[Row any](_ context.Context, call *process.Call[Row, Row]) error {
	call.Emit(call.Row)
	return nil
}

type everyType struct {
	Flag    bool `process:"key"`
	I8      int8
	I16     int16
	I32     int32
	I64     int64 `json:"big" process:"key"`
	Int     int
	F32     float32
	F64     *float64
	Text    string
	Bytes   []byte
	Price   string `process:"decimal(12,2)"`
	Born    time.Time
	Seen    time.Time `process:"time"`
	Left    *time.Time
	Ended   *time.Time
	Ignored chan int `json:"-"`
}

func TestTheManifestIsDerivedFromTheStructs(t *testing.T) {
	d := process.New(spec, echo[everyType]).Descriptor
	var got []string
	for _, c := range d.InputSchema {
		got = append(got, fmt.Sprint(c.Name, " ", c.Nullable, " ", c.DataType))
	}
	want := []string{
		"Flag false {boolean 0 0}", "I8 false {int8 0 0}", "I16 false {int16 0 0}", "I32 false {int32 0 0}", "big false {int64 0 0}",
		"Int false {int64 0 0}", "F32 false {float32 0 0}", "F64 true {float64 0 0}", "Text false {utf8 0 0}", "Bytes false {binary 0 0}",
		"Price false {decimal128 12 2}", "Born false {timestamp_microsecond_utc 0 0}", "Seen false {timestamp_microsecond_utc 0 0}",
		"Left true {timestamp_microsecond_utc 0 0}", "Ended true {timestamp_microsecond_utc 0 0}",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got the columns %q", got)
	}
	rest := fmt.Sprintln(d.KeyColumns, d.EventTimeColumn, d.PipelineStateID, d.ValueStateName, d.Determinism, d.ImplementationDigest)
	// The digest is that of `printf f@1 | sha256sum`.
	const wantRest = "[Flag big] Seen f value undeclared e380cbe509ff685a296eaa4387b6194e1995468784ef10b76ce2bca4d551d64d\n"
	if rest != wantRest || d.Limits != process.DefaultLimits() {
		t.Errorf("got %s with %+v", rest, d.Limits)
	}
}

func TestEveryTypePassesThroughAHandlerUnchanged(t *testing.T) {
	const row = `{"Flag":true,"I8":-128,"I16":2,"I32":3,"big":9223372036854775807,"Int":-9007199254740993,"F32":0.1,"F64":null,` +
		`"Text":"é\u0000","Bytes":"AP8=","Price":"12.50","Born":-9223372036854775808,"Seen":9223372036854775807,"Left":-1,"Ended":null}`
	results, err := process.New(spec, echo[everyType]).Handler(t.Context(), []process.Activation{{Row: []byte(row)}})
	if err != nil || string(results[0].Rows[0]) != row {
		t.Errorf("got %v, %v", results, err)
	}
}

func TestAMistakeInTheStructsPanicsWithItsCause(t *testing.T) {
	type noKey struct{ At time.Time }
	type twoTimes struct{ A, B time.Time }
	type twoTagged struct {
		A, B time.Time `process:"time"`
	}
	type unsigned struct{ N uint64 }
	type duration struct{ D time.Duration }
	type embedded struct{ event }
	type quoted struct {
		N int64 `json:"n,string"`
	}
	type misspelt struct {
		N string `process:"keys"`
	}
	type floatDecimal struct {
		N float64 `process:"decimal(4,2)"`
	}
	type nullableKey struct {
		ID *string `process:"key"`
		At time.Time
	}
	for want, define := range map[string]func(){
		"Version must not be empty":  func() { process.New(process.Spec{FunctionID: "f"}, echo[event]) },
		"/function_id":               func() { process.New(process.Spec{Version: "1"}, echo[event]) },
		"int is not a struct":        func() { process.New(spec, echo[int]) },
		"no field tagged":            func() { process.New(spec, echo[noKey]) },
		"needs an event time":        func() { process.New(spec, echo[twoTimes]) },
		"is the event time already":  func() { process.New(spec, echo[twoTagged]) },
		"has the type uint64":        func() { process.New(spec, echo[unsigned]) },
		"has the type time.Duration": func() { process.New(spec, echo[duration]) },
		"embedded field":             func() { process.New(spec, echo[embedded]) },
		`json option "string"`:       func() { process.New(spec, echo[quoted]) },
		`process option "keys"`:      func() { process.New(spec, echo[misspelt]) },
		"a decimal must be a string": func() { process.New(spec, echo[floatDecimal]) },
		`"ID" must not be nullable`:  func() { process.New(spec, echo[nullableKey]) },
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("panicked with %s", got)
				}
			}()
			define()
		})
	}
}

func TestEachActivationGetsItsOwnResult(t *testing.T) {
	f := process.New(spec, func(_ context.Context, call *eventCall) error {
		switch call.Row.ID {
		case "set":
			call.Clear()
			call.Set(7)
			call.Emit(event{ID: "a", N: call.State.Value, At: call.Time})
			call.Emit(event{ID: "b", At: call.Time.Add(1999 * time.Nanosecond)})
			call.SetTimer("t", call.Time.Add(time.Millisecond))
		case "null":
			call.SetNull()
			call.CancelTimer("t")
		case "clear":
			call.Clear()
		}
		return nil
	})
	got, err := f.Handler(t.Context(), []process.Activation{
		rowActivation("set", 0), rowActivation("null", 0), rowActivation("nothing", 0), rowActivation("clear", 0),
	})
	want := []process.Result{
		{
			Rows:     []json.RawMessage{[]byte(`{"id":"a","n":7,"at":5}`), []byte(`{"id":"b","n":0,"at":6}`)},
			Mutation: process.Mutation{Kind: process.MutationSet, Value: 7},
			Timers:   []process.TimerChange{{Name: "t", AtUS: 1005}},
		},
		{Mutation: process.Mutation{Kind: process.MutationSetNull}, Timers: []process.TimerChange{{Name: "t", Cancel: true}}},
		{},
		{Mutation: process.Mutation{Kind: process.MutationClear}},
	}
	if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, %v\nwant %v", got, err, want)
	}
}

func TestATimerSeesItsKeyAndNothingOfTheRowBefore(t *testing.T) {
	var seen []string
	f := process.New(spec, func(_ context.Context, call *eventCall) error {
		watermark, ok := call.Watermark()
		atNine := ok && watermark.UnixMicro() == 9
		seen = append(seen, fmt.Sprintln(call.Row.ID, call.Row.N, call.Timer, call.Time.UnixMicro(), call.State, atNine))
		return nil
	})
	timer := process.Activation{
		Key: []byte(`{"id":"b"}`), Timer: "t", EventTimeUS: 8, State: process.State{Kind: process.StateNull}, WatermarkUS: 9, HasWatermark: true,
	}
	_, err := f.Handler(t.Context(), []process.Activation{rowActivation("a", 3), timer})
	if want := []string{"a 3  5 {0 0} false\n", "b 0 t 8 {1 0} true\n"}; err != nil || !reflect.DeepEqual(seen, want) {
		t.Errorf("got %q, %v", seen, err)
	}
}

func TestAFailureNamesItsActivation(t *testing.T) {
	for want, fail := range map[string]func(*eventCall) error{
		"no luck":           func(*eventCall) error { return errors.New("no luck") },
		"panic: dropped it": func(*eventCall) error { panic("dropped it") },
		"emit":              func(call *eventCall) error { call.Emit(event{ID: "\xff"}); return nil },
		"outside the range": func(call *eventCall) error {
			call.SetTimer("t", time.UnixMicro(math.MaxInt64).Add(time.Microsecond))
			return nil
		},
	} {
		f := process.New(spec, func(_ context.Context, call *eventCall) error {
			if call.Row.ID == "bad" {
				return fail(call)
			}
			return nil
		})
		_, err := f.Handler(t.Context(), []process.Activation{rowActivation("a", 0), rowActivation("bad", 0), rowActivation("c", 0)})
		if failure, ok := errors.AsType[*process.ActivationError](err); !ok || failure.Index != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want activation 1 with %q", err, want)
		}
	}
}

func TestAnEndedContextStopsTheCallWithoutBlame(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls := 0
	f := process.New(spec, func(context.Context, *eventCall) error {
		calls++
		cancel()
		return nil
	})
	_, err := f.Handler(ctx, []process.Activation{rowActivation("a", 0), rowActivation("b", 0)})
	if _, blamed := errors.AsType[*process.ActivationError](err); blamed || !errors.Is(err, context.Canceled) || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}

// One operation is one row decoded, one row emitted, a mutation and a timer.
func BenchmarkTypedHandler(b *testing.B) {
	f := process.New(spec, func(_ context.Context, call *eventCall) error {
		call.Set(call.State.Value + call.Row.N)
		call.SetTimer("t", call.Time.Add(time.Second))
		call.Emit(call.Row)
		return nil
	})
	activations := make([]process.Activation, process.DefaultLimits().MaxBatchRows)
	for i := range activations {
		activations[i] = rowActivation(fmt.Sprintf("account-%d", i), int64(i))
	}
	b.ReportAllocs()
	b.ResetTimer()
	for done := 0; done < b.N; done += len(activations) {
		if _, err := f.Handler(b.Context(), activations); err != nil {
			b.Fatal(err)
		}
	}
}
