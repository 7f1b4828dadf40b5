package pipelines_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

func TestCreateRepeatsAndRefusesByName(t *testing.T) {
	onBoth(t, probe(), func(t *testing.T, w *world) {
		same := w.request(w.function.Descriptor)
		same.Manifest = append([]byte("{ "), same.Manifest[1:]...)
		if again, created, err := w.service.Create(w.ctx, same); created || again.PipelineID != w.id {
			t.Errorf("the repeat gave %+v and %v", again, err)
		}
		other, rust := w.function.Descriptor, w.function.Descriptor
		other.Limits.MaxKeys++
		rust.Runtime = process.RuntimeRemoteRust
		refuse := func(queue string, manifest []byte, code task.Code, text string) {
			t.Helper()
			request := same
			request.Queue, request.Manifest = queue, manifest
			_, _, err := w.service.Create(w.ctx, request)
			w.refused(err, code, text)
		}
		refuse(queue, w.request(other).Manifest, task.ErrConflict, "another manifest")
		refuse("other", same.Manifest, task.ErrConflict, `on the queue "default"`)
		refuse("nowhere", same.Manifest, task.ErrUnknownQueue, "nowhere")
		refuse(queue, w.request(rust).Manifest, task.ErrInvalidInput, "remote_rust")
		refuse(queue, []byte(`{"version":2}`), task.ErrInvalidInput, "/manifest/version")
	})
}

func TestAnUpgradeKeepsTheMeaningOfWhatIsStored(t *testing.T) {
	w := newWorld(t, probe())
	column := process.Column{Name: "more", Nullable: true, DataType: process.DataType{Type: process.TypeUTF8}}
	for field, edit := range map[string]func(*process.ProcessFunctionDescriptor){
		"function_id":       func(d *process.ProcessFunctionDescriptor) { d.FunctionID = "other" },
		"pipeline_state_id": func(d *process.ProcessFunctionDescriptor) { d.PipelineStateID = "other" },
		"input_schema":      func(d *process.ProcessFunctionDescriptor) { d.InputSchema = append(d.InputSchema, column) },
		"output_schema":     func(d *process.ProcessFunctionDescriptor) { d.OutputSchema = append(d.OutputSchema, column) },
		"key_columns":       func(d *process.ProcessFunctionDescriptor) { d.KeyColumns = []string{"op"} },
		"value_state_name":  func(d *process.ProcessFunctionDescriptor) { d.ValueStateName = "other" },
		"timer_names":       func(d *process.ProcessFunctionDescriptor) { d.TimerNames = d.TimerNames[1:] },
	} {
		d := probe().Descriptor
		edit(&d)
		w.refused(w.upgrade(d), task.ErrConflict, "/manifest/"+field)
	}

	first := w.status().ManifestSHA256
	second, third := probe().Descriptor, probe().Descriptor
	second.TimerNames = append(second.TimerNames, "new")
	third.TimerNames = append(third.TimerNames, "newer", "new")
	toSecond := process.Upgrade{FromSHA256: first, Manifest: w.request(second).Manifest}
	for range 2 {
		_, err := w.service.Upgrade(w.ctx, scope, w.id, toSecond)
		w.check(err)
	}
	w.check(w.upgrade(third))
	_, err := w.service.Upgrade(w.ctx, scope, w.id, toSecond)
	w.refused(err, task.ErrConflict, "/from_sha256")
	if w.restart(); string(w.status().Manifest) != string(w.request(third).Manifest) {
		t.Errorf("the manifest is %s", w.status().Manifest)
	}
}

func TestAnotherScopeFindsNothing(t *testing.T) {
	w := newWorld(t, probe())
	for _, stranger := range []pipelines.Scope{{TenantID: "other"}, {TenantID: scope.TenantID, Namespace: "other"}} {
		errs := make([]error, 8)
		_, errs[0] = w.service.Get(w.ctx, stranger, w.id)
		_, errs[1] = w.service.Ingest(w.ctx, stranger, w.id, rows(), pipelines.IngestOptions{})
		_, errs[2] = w.service.Output(w.ctx, stranger, w.id, pipelines.OutputQuery{})
		_, errs[3] = w.service.KeyState(w.ctx, stranger, w.id, []byte(`{"key":"a"}`))
		_, errs[4] = w.service.Resume(w.ctx, stranger, w.id, process.Resolve{HaltID: 1})
		_, errs[5] = w.service.Skip(w.ctx, stranger, w.id, process.Resolve{HaltID: 1})
		_, errs[6] = w.service.Upgrade(w.ctx, stranger, w.id, process.Upgrade{Manifest: w.request(w.function.Descriptor).Manifest})
		errs[7] = w.service.Delete(w.ctx, stranger, w.id)
		for _, err := range errs {
			w.refused(err, task.ErrNotFound, w.id)
		}
	}
}

func TestAFrameOnAnotherQueueOrForAnIdlePipelineClaimsNothing(t *testing.T) {
	w := newWorld(t, probe())
	w.send(adding(1))
	frame := w.sent[0].frame
	if run, err := w.runner.Claim(w.ctx, "other", frame); run != nil || err != nil {
		t.Errorf("another queue claimed it: %v", err)
	}
	w.deliver()
	w.usage.Reset()
	if run, err := w.runner.Claim(w.ctx, queue, frame); run != nil || err != nil || w.usage.Counts().WriteUnits > 0 {
		t.Errorf("a repeated message had an effect: %v", err)
	}
}

func TestABacklogThatWaitsForAnHourGetsOneExtraMessage(t *testing.T) {
	w := newWorld(t, probe())
	for range 60 {
		w.send(adding(1))
		w.sweepAfter(time.Minute)
	}
	if len(w.sent) != 2 {
		t.Errorf("%d messages were sent", len(w.sent))
	}
}

func TestTheListIsNewestFirstAndLeavesOutTheDeleted(t *testing.T) {
	onBoth(t, probe(), func(t *testing.T, w *world) {
		for i := range 3 {
			w.now = w.now.Add(time.Second)
			w.function.Descriptor.PipelineStateID = fmt.Sprint("state", i)
			if created := w.create(); i == 1 {
				w.check(w.service.Delete(w.ctx, scope, created.PipelineID))
			}
		}
		w.restart()
		var names []string
		for cursor := new(""); cursor != nil; {
			page, err := w.service.List(w.ctx, scope, 2, *cursor)
			w.check(err)
			for _, p := range page.Items {
				names = append(names, p.PipelineStateID+string(p.Manifest))
			}
			cursor = page.NextCursor
		}
		if want := []string{"state2", "state0", "probe"}; !slices.Equal(names, want) {
			t.Errorf("the list is %q, want %q", names, want)
		}
	})
}
