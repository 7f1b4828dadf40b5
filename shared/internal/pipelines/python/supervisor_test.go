package python

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/errand/errand/shared/process"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// evaluator returns whatever the Python expression in its row gives.
const evaluator = "import os, sys, time\ndef handle(a): return eval(a['row']['run'])"

func rows(expressions ...string) []process.Activation {
	activations := make([]process.Activation, len(expressions))
	for i, expression := range expressions {
		activations[i] = process.Activation{Key: []byte("{}"), Row: []byte(`{"run":` + strconv.Quote(expression) + "}")}
	}
	return activations
}

func startSource(t testing.TB, source string, output io.Writer) (*Supervisor, error) {
	t.Helper()
	code := Code{File: write(t, t.TempDir(), "my-handler.py", source), Interpreter: interpreter(t), Output: output}
	d, err := Bind(template, code)
	must(t, err)
	d.Limits.MaxOutputBytes = 1 << 20
	return Start(t.Context(), d, code)
}

func serve(t testing.TB, source string, output io.Writer) *Supervisor {
	t.Helper()
	s, err := startSource(t, source, output)
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func processID(t *testing.T, s *Supervisor) int {
	t.Helper()
	results, err := s.Handle(t.Context(), rows("{'state': os.getpid()}"))
	must(t, err)
	return int(results[0].Mutation.Value)
}

func TestTheHandlerSeesAllOfAnActivation(t *testing.T) {
	s := serve(t, "def handle(a): return {'rows': [a]}", io.Discard)
	key := []byte(`{"id":"é\n"}`)
	results, err := s.Handle(t.Context(), []process.Activation{
		{Key: key, EventTimeUS: math.MinInt64, Row: []byte(`{"n":9223372036854775807,"f":1.0}`)},
		{Key: key, Timer: `"t"`, State: process.State{Kind: process.StateNull}, HasWatermark: true},
		{Key: key, Timer: "t", State: process.State{Kind: process.StateValue}, WatermarkUS: 7, HasWatermark: true},
	})
	must(t, err)
	for i, want := range []string{
		`"event_time_us":-9223372036854775808,"timer":null,"row":{"n":9223372036854775807,"f":1.0},"watermark_us":null}`,
		`"event_time_us":0,"row":null,"timer":"\"t\"","watermark_us":0,"state":null}`,
		`"event_time_us":0,"row":null,"timer":"t","watermark_us":7,"state":0}`,
	} {
		if got := string(results[i].Rows[0]); got != `{"key":{"id":"é\n"},`+want {
			t.Errorf("activation %d was %s", i, got)
		}
	}
}

func TestEachKindOfResultIsRead(t *testing.T) {
	got, err := serve(t, evaluator, io.Discard).Handle(t.Context(), rows(
		"print('this is no reply')", "{}", "{'state': -2**63}", "{'state': None}", "{'clear_state': True}",
		"{'rows': [{'a': 1}, {'a': 2}], 'timers': {'y': None, 'x': 0}}",
	))
	want := []process.Result{
		{}, {},
		{Mutation: process.Mutation{Kind: process.MutationSet, Value: math.MinInt64}},
		{Mutation: process.Mutation{Kind: process.MutationSetNull}},
		{Mutation: process.Mutation{Kind: process.MutationClear}},
		{Rows: []json.RawMessage{[]byte(`{"a":1}`), []byte(`{"a":2}`)}, Timers: []process.TimerChange{{Name: "x"}, {Name: "y", Cancel: true}}},
	}
	if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, %v\nwant %v", got, err, want)
	}
}

func TestAFailureNamesItsActivationAndSpoilsNoLaterCall(t *testing.T) {
	s := serve(t, evaluator, io.Discard)
	for expression, want := range map[string]string{
		"1/0":                               "ZeroDivisionError: division by zero\n  File",
		"sys.exit(3)":                       "SystemExit: 3",
		"{}['\\ud800' + str(1)]":            "KeyError",
		"{'rows': [{'a': '\\ud800'}]}":      "surrogates not allowed",
		"{'rows': [{'a': float('nan')}]}":   "ValueError",
		"{'rows': [{'a': b''}]}":            "bytes is not JSON serializable",
		"[]":                                "a result is None, or a dict",
		"{'row': []}":                       `wrong at "/row"`,
		"{'timers': {'t': 1.5}}":            `wrong at "/timers/t"`,
		"{'state': 2**63}":                  "9223372036854775808, which is neither",
		"{'state': True}":                   "true, which is neither",
		"{'state': 1, 'clear_state': True}": "both",
		"{'rows': ['x' * 3_000_000]}":       "max_output_bytes",
	} {
		_, err := s.Handle(t.Context(), rows("None", expression, "None"))
		if blamed, ok := errors.AsType[*process.ActivationError](err); !ok || blamed.Index != 1 {
			t.Errorf("%s: got %v, want activation 1", expression, err)
		}
		wantError(t, err, want)
		if results, err := s.Handle(t.Context(), rows("{'state': 5}")); err != nil || results[0].Mutation.Value != 5 {
			t.Fatalf("after %s: got %v, %v", expression, results, err)
		}
	}
}

func TestAFileThatDoesNotLoadIsRefusedAtStart(t *testing.T) {
	for source, want := range map[string]string{
		"def handle(:":           "SyntaxError",
		"import not_installed":   "No module named 'not_installed'",
		"def other(a): pass":     "no function 'handle'",
		"import os; os._exit(9)": "exit status 9",
	} {
		_, err := startSource(t, source, io.Discard)
		wantError(t, err, want, "my-handler.py")
	}
}

func TestAKilledInterpreterIsReplacedUnseen(t *testing.T) {
	s := serve(t, evaluator, io.Discard)
	first := processID(t, s)
	if again := processID(t, s); again != first {
		t.Errorf("a second call ran in process %d, not %d", again, first)
	}
	must(t, syscall.Kill(first, syscall.SIGKILL))
	if processID(t, s) == first {
		t.Error("the killed process answered")
	}
}

func TestACallThatKillsItsInterpreterIsMadeTwiceAndThenFails(t *testing.T) {
	s, calls := serve(t, evaluator, io.Discard), filepath.Join(t.TempDir(), "calls")
	_, err := s.Handle(t.Context(), rows(fmt.Sprintf("(open(%q, 'ab', 0).write(b'x'), os.write(4, b'{'), os._exit(7))", calls)))
	wantError(t, err, "interpreter died", "exit status 7")
	if made, _ := os.ReadFile(calls); len(made) != 2 {
		t.Errorf("the call was made %d times", len(made))
	}
	processID(t, s)
}

func TestAFileThatChangedIsRefusedAtARestart(t *testing.T) {
	s := serve(t, evaluator, io.Discard)
	must(t, os.WriteFile(s.code.File, []byte(evaluator+" or None"), 0o644))
	must(t, syscall.Kill(processID(t, s), syscall.SIGKILL))
	_, err := s.Handle(t.Context(), rows("None"))
	wantError(t, err, s.code.File+" has changed")
}

func TestAHungCallHoldsUpNoOtherAndEndsWithItsContext(t *testing.T) {
	printed, output := io.Pipe()
	s := serve(t, evaluator, output)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := s.Handle(ctx, rows("(sys.stdout.write('hanging\\n'), time.sleep(3600))"))
		ended <- err
	}()
	if line, err := bufio.NewReader(printed).ReadString('\n'); line != "hanging\n" {
		t.Fatalf("the handler printed %q, %v", line, err)
	}
	processID(t, s)
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCloseEndsTheInterpreter(t *testing.T) {
	s := serve(t, evaluator, io.Discard)
	id := processID(t, s)
	s.Close()
	if err := syscall.Kill(id, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("signalling process %d gave %v", id, err)
	}
}

// One operation is one row through the example handler.
func BenchmarkAccountMonitor(b *testing.B) {
	source, err := os.ReadFile("../../../examples/python/account_monitor.py")
	must(b, err)
	s := serve(b, string(source), io.Discard)
	activations := make([]process.Activation, process.DefaultLimits().MaxBatchRows)
	for i := range activations {
		activations[i] = process.Activation{Key: []byte(`{"account":"a-12345"}`), Row: []byte(`{"account":"a-12345","amount":5,"ts":0}`)}
	}
	b.ResetTimer()
	for done := 0; done < b.N; done += len(activations) {
		_, err := s.Handle(b.Context(), activations)
		must(b, err)
	}
}
