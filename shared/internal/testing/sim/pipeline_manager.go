package sim

import (
	"context"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/process"
)

var (
	haltEvents = eventsFor("a pipeline halts as",
		process.HaltHandlerFailed, process.HaltLimitExceeded, process.HaltRunnerLost, process.HaltUnreadable)

	haltResumed     = newEvent("a halted pipeline is resumed")
	haltSkipped     = newEvent("a row or a timer is skipped")
	upgraded        = newEvent("a pipeline is upgraded")
	deletedMidway   = newEvent("a pipeline is deleted while it has a runner")
	pipelineTrimmed = newEvent("an idle pipeline outlasts retention")
)

// manage takes the pipeline from its creation to its deletion.
func (a pipelineClient) manage() {
	s := a.createPipeline()
	if a.chance(0.3) {
		a.awaitWrites(s)
		a.upgrade(s)
	}
	if a.chance(0.2) {
		a.awaitWrites(s)
		a.deletePipeline(s)
		s = a.createPipeline()
	}
	for a.audit.input.senders > 0 || s.status.Lag > 0 {
		a.await(&a.audit.changed)
	}
	a.audit.inspect(s)
	if a.chance(0.3) {
		a.sleep(retention + time.Hour)
		a.count(pipelineTrimmed)
		a.audit.checkTrimmed(s)
		a.audit.inspect(s)
	}
	a.deletePipeline(s)
}

// awaitWrites lets a few writes of the pipeline go by.
func (a pipelineClient) awaitWrites(s *pipeline) {
	for left := a.between(1, 12); left > 0 && (a.audit.input.senders > 0 || s.status.Lag > 0); left-- {
		a.await(&a.audit.changed)
	}
}

// command makes a request that must succeed.
func (a pipelineClient) command(what string, call func(context.Context) error) {
	if err := a.performUntilAnswered(what, &intent{request: managing{}}, call); err != nil {
		a.failf("wrong reply: %s could not %s: %v", a.name, what, err)
		a.park()
	}
}

func (a pipelineClient) createPipeline() *pipeline {
	a.command("create the pipeline", func(ctx context.Context) error {
		manifest, err := a.audit.input.function.Descriptor.ToManifestJSON()
		if err == nil {
			_, _, err = a.Pipelines.Create(ctx, process.CreatePipeline{
				TenantID: "p", Namespace: "sim", Queue: a.audit.input.queue, Manifest: manifest,
			})
		}
		return err
	})
	return a.audit.pipeline
}

// upgrade changes only how handler calls are split, which must not show in the output.
func (a pipelineClient) upgrade(s *pipeline) {
	a.count(upgraded)
	next, from := a.audit.input.function.Descriptor, s.status.ManifestSHA256
	next.Limits.MaxBatchRows = 5
	a.command("upgrade the pipeline", func(ctx context.Context) error {
		manifest, err := next.ToManifestJSON()
		if err == nil {
			_, err = a.Pipelines.Upgrade(ctx, pipelines.Scope{}, s.id, process.Upgrade{FromSHA256: from, Manifest: manifest})
		}
		return err
	})
}

func (a pipelineClient) deletePipeline(s *pipeline) {
	if s.holder != nil {
		a.count(deletedMidway)
	}
	a.command("delete the pipeline", func(ctx context.Context) error { return a.Pipelines.Delete(ctx, pipelines.Scope{}, s.id) })
	if !s.deleted {
		a.failf("wrong reply: the pipeline's deletion is acknowledged, and not stored")
	}
}

// resolveHalts skips what the model skips, and resumes after anything else, with any damaged blobs restored.
func (a pipelineClient) resolveHalts() {
	for {
		s := a.audit.pipeline
		if s == nil || s.deleted || s.status.Error == nil {
			a.await(&a.audit.changed)
			continue
		}
		halt := *s.status.Error
		counted, expected := haltEvents[halt.Code]
		if !expected || (halt.Code == process.HaltUnreadable && !a.hadDamage(pipelineBlobs)) {
			a.failf("wrong halt: %+v", halt)
			return
		}
		a.count(counted)
		resolve, resolved := (*pipelines.Service).Skip, haltSkipped
		if halt.Code == process.HaltUnreadable {
			a.restore(pipelineBlobs)
		}
		if halt.Code == process.HaltRunnerLost || halt.Code == process.HaltUnreadable || strings.Contains(halt.Message, errFlaky.Error()) {
			resolve, resolved = (*pipelines.Service).Resume, haltResumed
		}
		a.count(resolved)
		_ = a.performUntilAnswered("end a halt", &intent{request: managing{}}, func(ctx context.Context) error {
			_, err := resolve(a.Pipelines, ctx, pipelines.Scope{}, s.id, process.Resolve{HaltID: halt.HaltID})
			return err
		})
	}
}
