package sim

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/pipelines/machine/machinetest"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

var (
	batchAccepted  = newEvent("a batch is accepted")
	outputVerified = newEvent("a pipeline's whole output equals the model's")
	runnerExpired  = newEvent("a sweeper takes a runner's lease")
	damageRead     = newEvent("a client's read of a pipeline meets a damaged blob")
	recreated      = newEvent("a deleted pipeline is created again")
)

// pipelineBlobs is the folder of all pipelines' blobs.
const pipelineBlobs = "pipelines/"

// pipelineAudit follows every write of the run's pipeline, and compares what a client can then read with a model.
type pipelineAudit struct {
	*world
	heads durable.Table[head]
	input *pipelineInput
	// runners holds the runner of each worker's process.
	runners map[*app.App]*pipelines.Runner
	// pipeline is the latest life of the pipeline, and changed is woken at each write of it.
	pipeline *pipeline
	changed  waitList
	// deletedAt is when a pipeline was last deleted.
	deletedAt time.Duration
}

func (a *pipelineAudit) removedUnder(by *actor) bool {
	return a.deletedAt > 0 && a.deletedAt >= by.intent.startedAt
}

func (a *pipelineAudit) checkAllEnded() {
	if s := a.pipeline; s != nil && !s.deleted {
		a.failf("stranded: the pipeline leaves %d batches undone for ever", s.status.Lag)
	}
}

// pipeline is one life of the run's pipeline, from its creation to its deletion, beside a naive model of it.
type pipeline struct {
	id, run string
	model   *machinetest.Model
	// receipts holds the answer that each accepted batch must get.
	receipts map[*batch]process.Receipt

	// holder is the claim that made the lease that stands.
	lease  string
	holder *intent

	// status is as of the last write, and the output has been compared as far as cursor.
	status    process.Pipeline
	cursor    string
	compared  int
	changedAt time.Duration
	createdAt time.Duration
	deleted   bool
}

// head is what the audit reads of a pipeline's record.
type head struct {
	ID      string `json:"id"`
	Run     string `json:"run"`
	Deleted int64  `json:"deleted"`
	Lease   struct {
		ID string `json:"id"`
	} `json:"lease"`
}

// written follows a write of a pipeline's head, with those that landed together with it.
func (a *pipelineAudit) written(by author, writes []port.Write) {
	if key := writes[0].Record.Key; !strings.HasPrefix(key.Partition, "pipeline#") {
		return
	}
	stored, err := a.heads.Decode(writes[0].Record)
	if err != nil {
		a.failf("unreadable: %v", err)
		return
	}
	h, s := stored.Value, a.pipeline
	if s == nil || s.run != h.Run {
		s = a.created(by, h)
	} else if s.deleted {
		a.failf("old run: %s wrote to a deleted pipeline", by.name)
	}
	a.checkRunner(by, s, h.Lease.ID)
	if s.deleted = h.Deleted != 0; s.deleted && !managed(by) {
		a.failf("lost: %s deleted the pipeline", by.name)
	} else if s.deleted {
		a.deletedAt = a.now
	}
	if slices.ContainsFunc(writes, func(w port.Write) bool { return strings.HasSuffix(w.Record.Key.Partition, "#input") }) {
		a.acceptBatch(by, s)
	}
	if !s.deleted {
		a.follow(s, writes[0].Record)
	}
	a.wakeAll(&a.changed)
}

func (a *pipelineAudit) created(by author, h *head) *pipeline {
	if old := a.pipeline; !managed(by) || (old != nil && !old.deleted) {
		a.failf("lost: %s replaced the pipeline", by.name)
	} else if old != nil {
		a.count(recreated)
	}
	a.pipeline = &pipeline{
		id: h.ID, run: h.Run, model: machinetest.NewModel(a.input.function), receipts: map[*batch]process.Receipt{}, createdAt: a.now,
	}
	return a.pipeline
}

func (a *pipelineAudit) checkRunner(by author, s *pipeline, lease string) {
	switch {
	case by.under != nil && by.under != s.holder:
		a.failf("stale lease: %s wrote to the pipeline, whose lease it does not hold", by.name)
	case lease == s.lease:
	case lease == "":
		if by.under == nil && !managed(by) {
			a.count(runnerExpired)
		}
		s.lease, s.holder = "", nil
	case by.accept == nil || s.holder != nil:
		a.failf("double claim: %s took the pipeline's lease", by.name)
	default:
		s.lease, s.holder = lease, by.intent
	}
}

func (a *pipelineAudit) acceptBatch(by author, s *pipeline) {
	b := asked[sending](by).batch
	if _, again := s.receipts[b]; b == nil || again {
		a.failf("duplicate: %s appended a batch that is in already, or that nobody sent", by.name)
		return
	}
	a.count(batchAccepted)
	dropped := s.model.Apply(b.Batch)
	if len(dropped) > 0 && !asked[sending](by).dropLate {
		a.failf("late row: the batch %s is accepted without %v", b.key, dropped)
	}
	s.receipts[b] = process.Receipt{Sequence: uint64(len(s.receipts) + 1), AcceptedRows: len(b.Rows) - len(dropped), Dropped: dropped}
}

// follow reads the status and any new output, as a client would.
func (a *pipelineAudit) follow(s *pipeline, record port.Record) {
	was := s.status
	var err error
	if s.status, err = a.reader.Pipelines.Get(context.Background(), pipelines.Scope{}, s.id); err != nil {
		a.failf("wrong reply: the pipeline cannot be read: %v", err)
	}
	now := s.status
	if now.AcceptedSequence != uint64(len(s.receipts)) || now.ProcessedSequence < was.ProcessedSequence {
		a.failf("wrong position: the pipeline has done %d of %d batches, and had done %d of %d",
			now.ProcessedSequence, now.AcceptedSequence, was.ProcessedSequence, len(s.receipts))
	}
	if now.Lag > 0 && now.Error == nil && record.Indexes[port.IndexDue] == (port.Key{}) {
		a.failf("no deadline: the pipeline has input, and nobody need look at it again")
	}
	if idle := a.now - s.changedAt; was.Lag > 0 && idle > maxIdle && !a.lostMessage {
		a.failf("stalled: the pipeline waited for %v, though no message was lost", idle)
	}
	s.changedAt, a.lastChange = a.now, max(a.lastChange, a.now)
	if now.OutputRows != was.OutputRows {
		var rows []string
		rows, s.cursor = a.readOutput(s, s.cursor)
		if rest := s.model.Output[s.compared:]; len(rows) > len(rest) || !slices.Equal(rows, rest[:len(rows)]) {
			a.failf("wrong output: after row %d come %.300q, and the model has %.300q", s.compared, rows, rest)
			return
		}
		s.compared += len(rows)
	}
	if uint64(s.compared) != now.OutputRows || (now.Lag == 0 && s.compared != len(s.model.Output)) {
		a.failf("wrong output: %d rows can be read, %d are counted, and the model has %d", s.compared, now.OutputRows, len(s.model.Output))
	}
}

func (a *pipelineAudit) readOutput(s *pipeline, cursor string) (rows []string, next string) {
	for query := (pipelines.OutputQuery{Cursor: cursor, Limit: 4 * pageLimit}); ; {
		page, err := a.reader.Pipelines.Output(context.Background(), pipelines.Scope{}, s.id, query)
		if err != nil {
			a.failf("wrong output: it cannot be read: %v", err)
		}
		checkDamagedRead(a.world, page, func(p *pipelines.Service) (process.Output, error) {
			return p.Output(context.Background(), pipelines.Scope{}, s.id, query)
		})
		if len(page.Items) == 0 {
			return rows, page.NextCursor
		}
		for _, row := range page.Items {
			rows = append(rows, string(row))
		}
		query.Cursor = page.NextCursor
	}
}

// inspect checks a pipeline that has done all its input.
func (a *pipelineAudit) inspect(s *pipeline) {
	if a.now < s.createdAt+retention-a.conditions.skew {
		a.count(outputVerified)
		if rows, _ := a.readOutput(s, ""); !slices.Equal(rows, s.model.Output) {
			a.failf("wrong output: from the start there are %d rows, which are not the model's %d", len(rows), len(s.model.Output))
		}
	}
	keys, timers, size := s.model.Size()
	if got := s.status; got.Keys != keys || got.Timers != timers || got.StateBytes != size || got.Skipped != uint64(s.model.Skipped) {
		a.failf("wrong state: the pipeline has %d keys, %d timers, %d bytes and %d skips, and the model %d, %d, %d and %d",
			got.Keys, got.Timers, got.StateBytes, got.Skipped, keys, timers, size, s.model.Skipped)
	}
	for i := range machinetest.Keys {
		a.checkKey(s, machinetest.Key(i))
	}
}

func (a *pipelineAudit) checkKey(s *pipeline, key json.RawMessage) {
	got, err := a.reader.Pipelines.KeyState(context.Background(), pipelines.Scope{}, s.id, key)
	want := s.model.KeyState(key)
	if want.ProcessedSequence = s.status.ProcessedSequence; err != nil || !reflect.DeepEqual(got, want) {
		a.failf("wrong state: the key %s holds %+v, %v, and should hold %+v", key, got, err, want)
	}
	checkDamagedRead(a.world, got, func(p *pipelines.Service) (process.KeyState, error) {
		return p.KeyState(context.Background(), pipelines.Scope{}, s.id, key)
	})
}

// checkDamagedRead repeats a read where blobs are damaged. It must give the same value, or fail by name.
func checkDamagedRead[T any](w *world, want T, read func(*pipelines.Service) (T, error)) {
	if len(w.damaged) == 0 {
		return
	}
	if got, err := read(w.damagedReader.Pipelines); errors.Is(err, task.ErrPayloadMissing) {
		w.count(damageRead)
	} else if err != nil || !reflect.DeepEqual(got, want) {
		w.failf("damage unnoticed: a read of the pipeline gives %.300v, %v, in place of %.300v", got, err, want)
	}
}

// checkTrimmed checks a pipeline that has been idle for longer than retention.
func (a *pipelineAudit) checkTrimmed(s *pipeline) {
	for key := range a.stored.records {
		if strings.HasSuffix(key.Partition, s.run+"#input") || strings.HasSuffix(key.Partition, s.run+"#output") {
			a.failf("left behind: an idle pipeline keeps input or output past retention")
		}
	}
}
