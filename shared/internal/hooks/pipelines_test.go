package hooks_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

type order struct {
	Kind   string    `json:"kind" process:"key"`
	Copies int64     `json:"copies"`
	Pad    int64     `json:"pad"`
	Time   time.Time `json:"ts"`
}

type copied struct {
	Note  string    `json:"note"`
	Kind  string    `json:"kind"`
	Score float64   `json:"score"`
	Time  time.Time `json:"ts"`
}

// repeater puts out equal copies of a row, and halts at a negative number of them.
var repeater = process.New(process.Spec{FunctionID: "repeater", Version: "1", PipelineStateID: "repeater_v1", ValueStateName: "none"},
	func(_ context.Context, call *process.Call[order, copied]) error {
		if call.Row.Copies < 0 {
			return errors.New("a negative number of copies")
		}
		for range call.Row.Copies {
			note := `,"kind":"quiet"` + strings.Repeat(" ", int(call.Row.Pad)) // It must not be taken for the column.
			call.Emit(copied{Note: note, Kind: call.Row.Kind, Score: 10, Time: call.Time})
		}
		return nil
	})

func (w *world) createPipeline() string {
	p, _, err := w.Pipelines.Create(w.t.Context(), process.CreatePipeline{
		TenantID: "acme", Namespace: "billing", Queue: "default", Manifest: must(repeater.Descriptor.ToManifestJSON()),
	})
	return must(p, err).PipelineID
}

func (w *world) send(id string, orders ...order) {
	var batch process.Batch
	for _, o := range orders {
		o.Time = time.Unix(1, 0)
		batch.Rows = append(batch.Rows, must(json.Marshal(o)))
	}
	must(w.Pipelines.Ingest(w.t.Context(), pipelines.Scope{}, id, batch, pipelines.IngestOptions{}))
}

// runUntilCommitted has a runner commit the pipeline's input, and fail every call after that.
func (w *world) runUntilCommitted() {
	committed := false
	w.workOnce(w.newInstance(porttest.Intercept(w.ports, func(_ context.Context, call porttest.Call, do func() error) error {
		if committed {
			return errCrashed
		}
		if call.Op == porttest.OpTransact {
			committed = true
		}
		return do()
	})), "default")
	wantEqual(w.t, "tasks started before the crash", len(w.listed("idle")), 0)
}

func TestAHookIsForTheRowsThatItMatches(t *testing.T) {
	for match, want := range map[string]int{
		`{}`: 5,
		`{"pipeline":"repeater_v1","row":{"kind":"quiet"},"tenant_id":"acme","queue":"default"}`: 2,
		`{"row":{"kind":"busy","score":10}}`:                                                     3,
		`{"row":{"ts":"1970-01-01T00:00:01Z"}}`:                                                  5,
		`{"row":{"ts":100000}}`:                                                                  0,
		`{"row":{"kind":"quiet","score":1}}`:                                                     0,
		`{"row":{"kind":7}}`:                                                                     0,
		`{"row":{"colour":"red"}}`:                                                               0,
		`{"pipeline":"another"}`:                                                                 0,
		`{"namespace":"shipping"}`:                                                               0,
	} {
		w := newWorld(t)
		w.put("start", `{"on":["pipeline_row"],"match":%s,%s}`, match, toIdle)
		w.send(w.createPipeline(), order{Kind: "quiet", Copies: 2}, order{Kind: "busy", Copies: 3})
		w.pass(0)
		wantEqual(t, match, len(w.listed("idle")), want)
	}
}

func TestARowsEventHasThePipelinesIDAndTheRowHoweverLarge(t *testing.T) {
	w, r := newWorld(t), newReceiver(t)
	w.put("start", `{"on":["pipeline_row"],%s}`, toIdle)
	w.put("call", `{"on":["pipeline_row"],"to":{"url":%q}}`, r.URL)
	id := w.createPipeline()
	w.send(id, order{Kind: "quiet", Copies: 1, Pad: task.MaxDataBytes})
	w.pass(0)
	want := fmt.Sprintf(`{"data":{"pipeline_id":%q,"row":{"kind":"quiet","note":",\"kind\":\"quiet\"%s","score":10.0,"ts":1000000}},`+
		`"timestamp":"2030-01-01T00:00:00Z","type":"pipeline.row"}`, id, strings.Repeat(" ", task.MaxDataBytes))
	for _, got := range [][]byte{w.listed("idle")[0].Data, r.requests()[0].body} {
		if string(got) != want {
			t.Errorf("the event is %.200s…%s", got, got[max(len(got)-200, 0):])
		}
	}
}

func TestEachRowStartsOneTaskWhereverItsRunnerDies(t *testing.T) {
	const rows = 3
	for calls, crashed := int64(0), true; crashed; calls++ {
		w := newWorld(t)
		w.put("start", `{"on":["pipeline_row"],%s}`, toIdle)
		w.send(w.createPipeline(), order{Kind: "quiet", Copies: rows})
		in, didCrash := w.crashing(calls)
		w.workOnce(in, "default")
		crashed = didCrash()
		w.pass(6 * time.Minute)
		w.pass(6 * time.Minute)
		wantEqual(t, fmt.Sprintf("tasks after a crash at call %d", calls), len(w.listed("idle")), rows)
	}
}

func TestThousandsOfRowsLeaveTheRecordsSmallAndResumeWhereTheyStopped(t *testing.T) {
	const rows = 1200
	w := newWorld(t)
	w.put("start", `{"on":["pipeline_row"],%s}`, toIdle)
	w.send(w.createPipeline(), order{Kind: "quiet", Copies: rows})
	in, _ := w.crashing(800)
	w.workOnce(in, "default")
	if before := len(w.listed("idle")); before < 500 || before >= 1000 {
		t.Fatalf("%d tasks were started before the crash", before)
	}
	var repeats atomic.Int64
	w.instance = w.newInstance(porttest.Intercept(w.ports, func(_ context.Context, call porttest.Call, do func() error) error {
		for _, write := range call.Writes {
			if strings.HasPrefix(write.Record.Key.Partition, "pipeline") && len(write.Record.Value) > 1024 {
				t.Errorf("the record %s has %d bytes", write.Record.Key.Partition, len(write.Record.Value))
			}
		}
		err := do()
		if durable.IsConflict(err) {
			repeats.Add(1)
		}
		return err
	}))
	w.pass(time.Minute)
	wantEqual(t, "tasks", len(w.listed("idle")), rows)
	if repeats.Load() >= 500 {
		t.Errorf("the sweeper started %d tasks again, so it began at the first row", repeats.Load())
	}
}

func TestCommittedRowsStartTheirTasksWhateverIsRemovedMeanwhile(t *testing.T) {
	for name, remove := range map[string]func(w *world, id string){
		"the hook": func(w *world, _ string) { wantEqual(t, "deleting", w.Hooks.Delete(t.Context(), "start"), nil) },
		"the pipeline": func(w *world, id string) {
			wantEqual(t, "deleting", w.Pipelines.Delete(t.Context(), pipelines.Scope{}, id), nil)
		},
		"expired output": func(w *world, _ string) { w.ms.Add((31 * day).Milliseconds()) },
	} {
		w := newWorld(t)
		w.put("start", `{"on":["pipeline_row"],%s}`, toIdle)
		id := w.createPipeline()
		w.send(id, order{Kind: "quiet", Copies: 2, Pad: 4000})
		w.runUntilCommitted()
		remove(w, id)
		// This sweeper can do anything but start a task.
		w.ms.Add((2 * time.Hour).Milliseconds())
		w.newInstance(porttest.Intercept(w.ports, func(_ context.Context, call porttest.Call, do func() error) error {
			if len(call.Writes) > 0 && strings.HasPrefix(call.Keys[0].Partition, "task#") {
				return port.ErrThrottled
			}
			return do()
		})).Backend.Sweep(t.Context())
		w.pass(time.Minute)
		wantEqual(t, name, len(w.listed("idle")), 2)
	}
}

func TestEachHaltHasOneEventAndIsListedUntilItEnds(t *testing.T) {
	w := newWorld(t)
	w.put("start", `{"on":["pipeline_halted"],"match":{"pipeline":"repeater_v1"},%s}`, toIdle)
	id := w.createPipeline()
	w.send(id, order{Kind: "quiet", Copies: -1})
	w.pass(0)
	w.send(id, order{Kind: "quiet", Copies: 1})
	wantEqual(t, "halted", fmt.Sprint(must(w.Pipelines.Halted(t.Context(), 10))), "["+id+"]")
	must(w.Pipelines.Resume(t.Context(), pipelines.Scope{}, id, process.Resolve{HaltID: 1}))
	w.pass(time.Second)
	must(w.Pipelines.Skip(t.Context(), pipelines.Scope{}, id, process.Resolve{HaltID: 2}))
	w.pass(time.Second)
	wantEqual(t, "halted after the skip", len(must(w.Pipelines.Halted(t.Context(), 10))), 0)

	started := w.listed("idle")
	wantEqual(t, "events", len(started), 2)
	wantEqual(t, "halts in the log", strings.Count(w.log.String(), "a pipeline halted"), 2)
	for i, each := range started {
		e := eventOf[process.Pipeline](each.Data)
		if p := e.Data; e.Type != task.EventPipelineHalted || p.PipelineStateID != "repeater_v1" || p.Error.HaltID != uint64(2-i) {
			t.Errorf("the event is %s", each.Data)
		}
	}
}
