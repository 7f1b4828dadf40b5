package rowfile_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/scripts/errand/internal/rowfile"
	"github.com/errand/errand/shared/process"
)

func column(name string, t process.Type) process.Column {
	return process.Column{Name: name, DataType: process.DataType{Type: t}}
}

// optionsFor describes rows of the key "id", a value and "ts", on the last day of 2026.
func optionsFor(value process.Column) rowfile.Options {
	schema := []process.Column{column("id", process.TypeUTF8), value, column("ts", process.TypeTimestamp)}
	return rowfile.Options{Now: time.Date(2026, 12, 31, 0, 0, 0, 0, time.UTC), Descriptor: process.ProcessFunctionDescriptor{
		Runtime: process.RuntimeGo, FunctionID: "f", PipelineStateID: "s", ImplementationDigest: strings.Repeat("0", 64),
		InputSchema: schema, OutputSchema: schema, KeyColumns: []string{"id"}, EventTimeColumn: "ts", OutputEventTimeColumn: "ts",
		ValueStateName: "v", Determinism: process.Undeclared, Limits: process.DefaultLimits(),
	}}
}

var counts = optionsFor(column("n", process.TypeInt64))

func planOf(t testing.TB, options rowfile.Options, text io.Reader) (*rowfile.Plan, error) {
	t.Helper()
	file, err := input.Open("-", text)
	if err != nil {
		t.Fatal(err)
	}
	plan := rowfile.NewPlan(options)
	t.Cleanup(plan.Close)
	return plan, plan.Read(t.Context(), file)
}

func mustPlan(t testing.TB, options rowfile.Options, text string) *rowfile.Plan {
	t.Helper()
	plan, err := planOf(t, options, strings.NewReader(text))
	if err != nil || plan.Bad.Count > 0 {
		t.Fatalf("%.200q: %v %q", text, err, plan.Bad.Examples)
	}
	return plan
}

// batchesOf spells each batch's rows, with a "|" between batches.
func batchesOf(t *testing.T, plan *rowfile.Plan) string {
	t.Helper()
	var batches []string
	for _, batch := range plan.Batches {
		body, err := plan.Load(batch)
		if err != nil {
			t.Fatal(err)
		}
		batches = append(batches, strings.Trim(fmt.Sprintf("%s", body.Rows), "[]"))
	}
	return strings.Join(batches, "|")
}

// atTimes is a CSV file with a row at each time, from line 2.
func atTimes(times ...string) string { return "id,n,ts\na,1," + strings.Join(times, "\na,1,") }

func TestBatchesAreCutAtEachLimit(t *testing.T) {
	const rowBytes = int64(len(`{"id":"a","n":1,"ts":1}`))
	const want = `{"id":"a","n":1,"ts":1} {"id":"a","n":1,"ts":2}|{"id":"a","n":1,"ts":3}`
	for name, lower := range map[string]func(*rowfile.Options){
		"the flag":        func(o *rowfile.Options) { o.BatchRows = 2 },
		"max_input_rows":  func(o *rowfile.Options) { o.Descriptor.Limits.MaxInputRows, o.BatchRows = 2, 100 },
		"max_output_rows": func(o *rowfile.Options) { o.Descriptor.Limits.MaxOutputRows = 2 },
		"max_input_bytes": func(o *rowfile.Options) { o.Descriptor.Limits.MaxInputBytes = 3*rowBytes - 1 },
	} {
		options := counts
		lower(&options)
		plan := mustPlan(t, options, atTimes("1", "2", "3"))
		if got := batchesOf(t, plan); got != want || plan.Batches[1].First != 2 || plan.Batches[1].Line != 4 {
			t.Errorf("%s: got %s in %+v", name, got, plan.Batches)
		}
	}
}

func TestARowIsLateOnlyBeforeTheWatermarkThatItWillMeet(t *testing.T) {
	options := counts
	options.WatermarkUS, options.LatenessUS, options.BatchRows = new(int64(10)), new(int64(5)), 2
	plan := mustPlan(t, options, atTimes("10", "9", "30", "25", "24"))
	want := "{2 [line 3: 1970-01-01T00:00:00.000009Z is before the watermark, 1970-01-01T00:00:00.00001Z " +
		"line 6: 1970-01-01T00:00:00.000024Z is before the watermark, 1970-01-01T00:00:00.000025Z]}"
	if got := fmt.Sprint(plan.Late(0)); got != want || plan.Late(1).Count != 1 {
		t.Errorf("got %s", got)
	}
	// The last row is late only once the batch before it is in.
	if b := plan.Batches; !b[0].Behind || b[1].Behind || b[2].Behind {
		t.Errorf("got %+v", b)
	}
}

func TestTheLeastTimeDoesNotWrapTheWatermark(t *testing.T) {
	options := counts
	options.LatenessUS = new(int64(5))
	if late := mustPlan(t, options, atTimes("-9223372036854775808", "0")).Late(0); late.Count > 0 {
		t.Errorf("got %v", late)
	}
}

func TestImplausibleTimesAreFound(t *testing.T) {
	const start = "2026-01-01T00:00:00Z"
	for _, c := range []struct {
		times []string
		want  string
	}{
		{[]string{"100000", "200000"}, ""},
		{[]string{start, "2026-01-31T00:00:00Z", "2026-03-02T00:00:00Z"}, ""},
		{[]string{start, "2026-01-31T00:00:00.000001Z"}, "line 3: 2026-01-31T00:00:00.000001Z is 30 days after"},
		{[]string{start, "2025-01-01T00:00:00Z"}, "is 365 days before"},
		{[]string{"2027-01-01T00:00:00Z"}, ""},
		{[]string{"2027-01-01T00:00:01Z", "2027-01-01T00:00:02Z"}, "in the future"},
		{[]string{"1767225600", "1767225601"}, "looks like seconds"},
		{[]string{"1767225600000"}, "looks like milliseconds"},
		{[]string{"1767225600000000000"}, "in the future"},
	} {
		jumps := mustPlan(t, counts, atTimes(c.times...)).Jumps
		if jumps.Count != min(len(c.want), 1) || !strings.Contains(fmt.Sprint(jumps), c.want) {
			t.Errorf("%q: got %v, want %q", c.times, jumps, c.want)
		}
	}
}

func TestThePipelinesWatermarkAndAFinalOneCountAsTimes(t *testing.T) {
	options := counts
	options.WatermarkUS = new(int64(0))
	plan := mustPlan(t, options, atTimes("2026-01-01T00:00:00Z"))
	plan.CheckWatermark(-1e15) // It would change nothing.
	plan.CheckWatermark(plan.LatestUS + time.Hour.Microseconds())
	plan.CheckWatermark(plan.LatestUS + (31 * 24 * time.Hour).Microseconds())
	if got := fmt.Sprint(plan.Jumps); plan.Jumps.Count != 2 || !strings.Contains(got, "final watermark: 2026-02-01T00:00:00Z is 31 days") {
		t.Errorf("got %s", got)
	}
}

func TestEveryBadRowIsCountedAndTheFirstAreNamed(t *testing.T) {
	plan, err := planOf(t, counts, strings.NewReader("\n"+strings.Repeat(`{"id":"a","n":"1","ts":1}`+"\n", 25)))
	if err != nil || plan.Bad.Count != 25 || len(plan.Bad.Examples) != 10 ||
		plan.Bad.Examples[0] != `line 2: column "n": "1" is not an integer` {
		t.Errorf("got %v, %v", plan.Bad, err)
	}
}

// One operation is one row read, checked and put in a batch.
func BenchmarkCSV(b *testing.B) {
	text := "id,n,ts\n" + strings.Repeat("account-12345,1250,2026-01-05T09:30:00.002Z\n", b.N)
	b.ReportAllocs()
	b.ResetTimer()
	mustPlan(b, counts, text)
}
