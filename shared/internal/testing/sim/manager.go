package sim

import (
	"context"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/process"
)

var (
	haltEvents = eventsFor("a pipeline halts as", process.HaltHandlerFailed, process.HaltLimitExceeded, process.HaltRunnerLost)

	haltResumed     = newEvent("a halted pipeline is resumed")
	haltSkipped     = newEvent("a row or a timer is skipped")
	upgraded        = newEvent("a pipeline is upgraded")
	deletedMidway   = newEvent("a pipeline is deleted while it has a runner")
	pipelineTrimmed = newEvent("an idle pipeline outlasts retention")
)

// manage takes the pipeline from its creation to its deletion.
func (a *actor) manage() {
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
	for a.feed.senders > 0 || s.status.Lag > 0 {
		a.await(&a.audit.streamChanged)
	}
	a.audit.inspectStream(s)
	if a.chance(0.3) {
		a.sleep(retention + time.Hour)
		a.count(pipelineTrimmed)
		a.audit.checkTrimmed(s)
		a.audit.inspectStream(s)
	}
	a.deletePipeline(s)
}

// awaitWrites lets a few writes of the pipeline go by.
func (a *actor) awaitWrites(s *stream) {
	for left := a.between(1, 12); left > 0 && (a.feed.senders > 0 || s.status.Lag > 0); left-- {
		a.await(&a.audit.streamChanged)
	}
}

// command makes a request that must succeed.
func (a *actor) command(what string, call func(context.Context) error) {
	if err := a.insist(what, &intent{manages: true}, call); err != nil {
		a.failf("wrong reply: %s could not %s: %v", a.name, what, err)
		a.park()
	}
}

func (a *actor) createPipeline() *stream {
	a.command("create the pipeline", func(ctx context.Context) error {
		manifest, err := a.feed.function.Descriptor.ToManifestJSON()
		if err == nil {
			_, _, err = a.pipelines.Create(ctx, process.CreatePipeline{TenantID: "p", Namespace: "sim", Queue: a.feed.queue, Manifest: manifest})
		}
		return err
	})
	return a.audit.stream
}

// upgrade changes only how handler calls are split, which must not show in the output.
func (a *actor) upgrade(s *stream) {
	a.count(upgraded)
	next, from := a.feed.function.Descriptor, s.status.ManifestSHA256
	next.Limits.MaxBatchRows = 5
	a.command("upgrade the pipeline", func(ctx context.Context) error {
		manifest, err := next.ToManifestJSON()
		if err == nil {
			_, err = a.pipelines.Upgrade(ctx, pipelines.Scope{}, s.id, process.Upgrade{FromSHA256: from, Manifest: manifest})
		}
		return err
	})
}

func (a *actor) deletePipeline(s *stream) {
	if s.holder != nil {
		a.count(deletedMidway)
	}
	a.command("delete the pipeline", func(ctx context.Context) error { return a.pipelines.Delete(ctx, pipelines.Scope{}, s.id) })
	if !s.deleted {
		a.failf("wrong reply: the pipeline's deletion is acknowledged, and not stored")
	}
}

// resolveHalts skips what the model skips, and resumes after anything else.
func (a *actor) resolveHalts() {
	for {
		s := a.audit.stream
		if s == nil || s.deleted || s.status.Error == nil {
			a.await(&a.audit.streamChanged)
			continue
		}
		halt := *s.status.Error
		counted, expected := haltEvents[halt.Code]
		if !expected {
			a.failf("wrong halt: %+v", halt)
			return
		}
		a.count(counted)
		resolve, resolved := (*pipelines.Service).Skip, haltSkipped
		if halt.Code == process.HaltRunnerLost || strings.Contains(halt.Message, errFlaky.Error()) {
			resolve, resolved = (*pipelines.Service).Resume, haltResumed
		}
		a.count(resolved)
		_ = a.insist("end a halt", &intent{manages: true}, func(ctx context.Context) error {
			_, err := resolve(a.pipelines, ctx, pipelines.Scope{}, s.id, process.Resolve{HaltID: halt.HaltID})
			return err
		})
	}
}
