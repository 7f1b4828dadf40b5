package sim

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

var hookedHalt = newEvent("a pipeline with hooks halts")

// hookedRow is both the input and the output of passRows.
type hookedRow struct {
	Value  int64     `json:"value" process:"key"`
	Wanted bool      `json:"wanted"`
	Time   time.Time `json:"ts"`
}

var passRows = process.New(process.Spec{FunctionID: "pass", Version: "1", PipelineStateID: "pass", ValueStateName: "none"},
	func(_ context.Context, call *process.Call[hookedRow, hookedRow]) error {
		call.Emit(call.Row)
		return nil
	})

// deliverToRunner gives the pipeline's messages to the runners of the kind "pipeline", which die, yield and stall.
func (a *hookAudit) deliverToRunner(w *worker, delivery port.Delivery, frame task.DispatchRequest) bool {
	return a.runners != nil && a.runners.deliver(w, delivery, frame)
}

func (a *hookAudit) startPipeline(queue string) {
	a.runners = &pipelineAudit{
		world: a.world, runners: map[*app.App]*pipelines.Runner{}, pipeline: &pipeline{},
		input: &pipelineInput{function: passRows, flakiness: oneOf(a.random, 0, 0.3)},
	}
	a.spawn("sender", func(self *actor) {
		var p process.Pipeline
		a.mustPerform(self, "create the pipeline", func(ctx context.Context) error {
			manifest, err := passRows.Descriptor.ToManifestJSON()
			if err == nil {
				p, _, err = self.Pipelines.Create(ctx, process.CreatePipeline{
					TenantID: "acme", Namespace: hookNamespace, Queue: queue, Manifest: manifest,
				})
			}
			return err
		})
		for number := range a.between(1, 2) {
			a.sendRows(self, p.PipelineID, number)
		}
		a.awaitProcessed(self, p.PipelineID)
		// The last rows may still be on their way to their hooks.
		a.mustPerform(self, "delete the pipeline", func(ctx context.Context) error {
			return self.Pipelines.Delete(ctx, pipelines.Scope{}, p.PipelineID)
		})
	})
}

func (a *hookAudit) mustPerform(self *actor, what string, call func(context.Context) error) {
	if err := self.performUntilAnswered(what, &intent{}, call); err != nil {
		a.failf("wrong reply: %s cannot %s: %v", self.name, what, err)
	}
}

// sendRows sends a batch in which equal rows are common.
func (a *hookAudit) sendRows(self *actor, id string, number int) {
	var batch process.Batch
	for range a.between(1, 3) {
		value, wanted := a.IntN(2), a.chance(0.7)
		if batch.Rows = append(batch.Rows, fmt.Appendf(nil, `{"value":%d,"wanted":%t,"ts":1}`, value, wanted)); wanted {
			a.happened(rowEventName(int64(value), true), true)
		}
	}
	a.mustPerform(self, "send rows", func(ctx context.Context) error {
		_, err := self.Pipelines.Ingest(ctx, pipelines.Scope{}, id, batch, pipelines.IngestOptions{IdempotencyKey: strconv.Itoa(number)})
		return err
	})
}

// awaitProcessed resumes the pipeline after each halt, until it has processed all its input.
func (a *hookAudit) awaitProcessed(self *actor, id string) {
	for {
		switch p, err := a.reader.Pipelines.Get(context.Background(), pipelines.Scope{}, id); {
		case err != nil:
			panic(err)
		case p.Error != nil:
			a.count(hookedHalt)
			a.mustPerform(self, "resume the pipeline", func(ctx context.Context) error {
				_, err := self.Pipelines.Resume(ctx, pipelines.Scope{}, id, process.Resolve{HaltID: p.Error.HaltID})
				return err
			})
		case p.Lag == 0:
			return
		default:
			self.await(&a.pipelineChanged)
		}
	}
}
