package sim

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/pipelines/machine/machinetest"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/process"
)

var (
	batchAccepted  = newEvent("a batch is accepted")
	outputVerified = newEvent("a pipeline's whole output equals the model's")
	runnerExpired  = newEvent("a sweeper takes a runner's lease")
	recreated      = newEvent("a deleted pipeline is created again")
)

// stream is one life of the run's pipeline, beside a naive model of it.
type stream struct {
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

// pipelineWritten follows a write of a pipeline's head, with those that landed together with it.
func (a *audit) pipelineWritten(by author, writes []port.Write) {
	stored, err := a.heads.Decode(writes[0].Record)
	if err != nil {
		a.failf("unreadable: %v", err)
		return
	}
	h, s := stored.Value, a.stream
	if s == nil || s.run != h.Run {
		s = a.createStream(by, h)
	} else if s.deleted {
		a.failf("old run: %s wrote to a deleted pipeline", by.name)
	}
	a.checkRunner(by, s, h.Lease.ID)
	if s.deleted = h.Deleted != 0; s.deleted && !by.manages {
		a.failf("lost: %s deleted the pipeline", by.name)
	}
	if slices.ContainsFunc(writes, func(w port.Write) bool { return strings.HasSuffix(w.Record.Key.Partition, "#input") }) {
		a.acceptBatch(by, s)
	}
	if !s.deleted {
		a.follow(s, writes[0].Record)
	}
	a.ringAll(&a.streamChanged)
}

func (a *audit) createStream(by author, h *head) *stream {
	if old := a.stream; !by.manages || (old != nil && !old.deleted) {
		a.failf("lost: %s replaced the pipeline", by.name)
	} else if old != nil {
		a.count(recreated)
	}
	a.stream = &stream{
		id: h.ID, run: h.Run, model: machinetest.NewModel(a.feed.function), receipts: map[*batch]process.Receipt{}, createdAt: a.now,
	}
	return a.stream
}

func (a *audit) checkRunner(by author, s *stream, lease string) {
	switch {
	case by.runner != nil && by.runner != s.holder:
		a.failf("stale lease: %s wrote to the pipeline, whose lease it does not hold", by.name)
	case lease == s.lease:
	case lease == "":
		if by.runner == nil && !by.manages {
			a.count(runnerExpired)
		}
		s.lease, s.holder = "", nil
	case by.accept == nil || s.holder != nil:
		a.failf("double claim: %s took the pipeline's lease", by.name)
	default:
		s.lease, s.holder = lease, by.intent
	}
}

func (a *audit) acceptBatch(by author, s *stream) {
	b := by.batch
	if _, again := s.receipts[b]; b == nil || again {
		a.failf("duplicate: %s appended a batch that is in already, or that nobody sent", by.name)
		return
	}
	a.count(batchAccepted)
	dropped := s.model.Apply(b.Batch)
	if len(dropped) > 0 && !by.dropLate {
		a.failf("late row: the batch %s is accepted without %v", b.key, dropped)
	}
	s.receipts[b] = process.Receipt{Sequence: uint64(len(s.receipts) + 1), AcceptedRows: len(b.Rows) - len(dropped), Dropped: dropped}
}

// follow reads the status and any new output, as a client would.
func (a *audit) follow(s *stream, record port.Record) {
	was := s.status
	var err error
	if s.status, err = a.pipelines.Get(context.Background(), pipelines.Scope{}, s.id); err != nil {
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
	if idle := a.now - s.changedAt; was.Lag > 0 && idle > maxIdle && !a.lostMail {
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

func (a *audit) readOutput(s *stream, cursor string) (rows []string, next string) {
	for query := (pipelines.OutputQuery{Cursor: cursor, Limit: 4 * pageLimit}); ; {
		page, err := a.pipelines.Output(context.Background(), pipelines.Scope{}, s.id, query)
		if err != nil {
			a.failf("wrong output: it cannot be read: %v", err)
		}
		if len(page.Items) == 0 {
			return rows, page.NextCursor
		}
		for _, row := range page.Items {
			rows = append(rows, string(row))
		}
		query.Cursor = page.NextCursor
	}
}

// inspectStream checks a pipeline that has done all its input.
func (a *audit) inspectStream(s *stream) {
	if a.now < s.createdAt+retention-a.weather.skew {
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

func (a *audit) checkKey(s *stream, key json.RawMessage) {
	got, err := a.pipelines.KeyState(context.Background(), pipelines.Scope{}, s.id, key)
	want := s.model.KeyState(key)
	if want.ProcessedSequence = s.status.ProcessedSequence; err != nil || !reflect.DeepEqual(got, want) {
		a.failf("wrong state: the key %s holds %+v, %v, and should hold %+v", key, got, err, want)
	}
}

// checkTrimmed checks a pipeline that has been idle for longer than retention.
func (a *audit) checkTrimmed(s *stream) {
	for key := range a.stored.records {
		if strings.HasSuffix(key.Partition, s.run+"#input") || strings.HasSuffix(key.Partition, s.run+"#output") {
			a.failf("left behind: an idle pipeline keeps input or output past retention")
		}
	}
}
