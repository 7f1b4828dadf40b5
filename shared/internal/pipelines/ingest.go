package pipelines

import (
	"bytes"
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/pipelines/machine"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/wire/row"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// maxInputBytes caps max_input_bytes, since a small body can leave out a great many nullable columns.
const maxInputBytes = 32 << 20

// IngestOptions are what a batch's request says outside its body.
type IngestOptions struct {
	IdempotencyKey string
	// DropLate accepts a batch that has late rows, and leaves those out.
	DropLate bool
}

// receipt is stored for each idempotency key. Together with the repeated batch, it is enough to give the first answer again.
type receipt struct {
	Sequence    uint64            `json:"seq"`
	BatchSHA256 []byte            `json:"sha"`
	Manifest    manifestRef       `json:"manifest"`
	Before      machine.Watermark `json:"before,omitzero"`
	LatenessUS  *int64            `json:"lateness,omitzero"`
	// Request is the nonce of the request that wrote the receipt. It tells that request from its repeats.
	Request   string      `json:"request"`
	ExpiresAt record.Time `json:"exp"`
}

func (r *receipt) place() durable.Placement { return durable.Placement{TTL: r.ExpiresAt.UTC()} }

// ingestion is one request to add a batch to the input log.
type ingestion struct {
	*Service
	IngestOptions
	sent    process.Batch
	request string
	// receipt has a Value once the idempotency key is known to be used, by this request or another.
	receipt durable.Stored[receipt]

	manifest manifestRef
	batch    *machine.Batch
	sum      []byte
	staged   entry
	// futureRow is set if the batch is a single row in the future that must not set the first watermark.
	futureRow bool
}

// Ingest appends a batch to a pipeline's input, whole or not at all.
func (s *Service) Ingest(ctx context.Context, scope Scope, id string, batch process.Batch, options IngestOptions) (process.Receipt, error) {
	h, err := s.find(ctx, scope, id)
	if err != nil {
		return process.Receipt{}, err
	}
	in := &ingestion{Service: s, IngestOptions: options, sent: batch, request: s.backend.NewNonce()}
	// Every batch gets a key. After a write whose reply was lost, its receipt shows whether the batch was added.
	in.IdempotencyKey = cmp.Or(in.IdempotencyKey, in.request)
	if err := in.findReceipt(ctx, h); err != nil {
		return process.Receipt{}, err
	}
	if err := in.check(ctx, h, batch); err != nil {
		return process.Receipt{}, err
	}
	if in.receipt.Value != nil {
		return in.answer()
	}
	// The upload is slow, so do it before this request makes the process's other writers of the head wait.
	if _, err := in.admit(ctx, h); err != nil {
		return process.Receipt{}, err
	}
	tries := 0
	_, err = s.update(ctx, id, func(seen *head) (durable.Rule[head], error) {
		if !seen.isRun(h.RunID) {
			return nil, scope.require(nil, id)
		}
		if tries++; tries > 1 || seen.Input.Last != h.Input.Last {
			if err := in.findReceipt(ctx, seen); err != nil || in.receipt.Value != nil {
				return in.alreadyAdded, err
			}
		}
		return in.prepareAppend(ctx, seen)
	})
	if err != nil {
		return process.Receipt{}, err
	}
	return in.answer()
}

// findReceipt looks up the idempotency key. Call it after reading h: if h counts an earlier copy
// of this batch, the receipt is then found, and the batch is not refused as late by its own watermark.
func (in *ingestion) findReceipt(ctx context.Context, h *head) (err error) {
	in.receipt, err = in.receipts.Get(ctx, durable.KeyOf(kindReceipt, durable.Digest(h.RunID, in.IdempotencyKey)))
	if r := in.receipt.Value; r != nil && r.ExpiresAt <= in.now() {
		in.receipt.Value = nil
	}
	return err
}

// check reads the rows by the manifest. A repeated batch is checked by the manifest that first accepted it.
func (in *ingestion) check(ctx context.Context, h *head, batch process.Batch) error {
	if in.manifest = h.Manifest; in.receipt.Value != nil {
		in.manifest = in.receipt.Value.Manifest
	}
	b, err := in.binding(ctx, h, in.manifest)
	if err != nil {
		return err
	}
	if int64(len(batch.Rows)) > b.Limits.MaxInputRows {
		return task.ErrInvalidInput.Problemf("the batch has %d rows, and max_input_rows is %d",
			len(batch.Rows), b.Limits.MaxInputRows).At("/rows")
	}
	in.batch = &machine.Batch{Rows: make([]row.Row, len(batch.Rows)), WatermarkUS: batch.WatermarkUS, LatenessUS: batch.LatenessUS}
	size, limit := int64(0), min(b.Limits.MaxInputBytes, maxInputBytes)
	for i, raw := range batch.Rows {
		if in.batch.Rows[i], err = b.codec.Input(raw); err != nil {
			return pointUnder(rowPointer(i), err)
		}
		if size += int64(len(in.batch.Rows[i].JSON)); size > limit {
			return task.ErrInvalidInput.Problemf("with this row the batch has %d canonical bytes, and max_input_bytes allows %d",
				size, limit).At(rowPointer(i))
		}
	}
	in.sum = in.batch.Sum()
	return nil
}

func rowPointer(index int) string { return "/rows/" + strconv.Itoa(index) }

// admit checks the batch's times against h's watermark, and stages it as h's next input. It returns the watermark after the batch.
func (in *ingestion) admit(ctx context.Context, h *head) (after machine.Watermark, err error) {
	in.batch.LatenessUS = in.sent.LatenessUS
	futureRow := false
	if now := in.backend.Now(); !in.sent.AllowJumps {
		if i, jumps := in.batch.FirstJump(h.Watermark, now); jumps {
			return after, task.ErrInvalidInput.Problemf("the row's time %s would move the watermark far into the future, and make later rows late; "+
				"correct it, or set allow_jumps", time.UnixMicro(in.batch.Rows[i].TimeUS).UTC().Format(time.RFC3339)).At(rowPointer(i))
		}
		// One row cannot show whether it is a mistake or the start of a stream in the future. The next batch does.
		if futureRow = !h.Watermark.Set && !h.SawFutureRow && len(in.batch.Rows) == 1 && in.batch.StartsInFuture(now); futureRow {
			in.batch.LatenessUS = nil
		}
	}
	after, late := in.batch.Admit(h.Watermark)
	if len(late) > 0 && !in.DropLate {
		first := late[0]
		return after, task.ErrLateRow.Problemf("the row's time %d is before the watermark %d; late=drop leaves out the batch's late rows (%d)",
			in.batch.Rows[first].TimeUS, in.batch.WatermarkAt(h.Watermark, first).US, len(late)).At(rowPointer(first))
	}
	input, sequence := h.log(logInput), h.Input.Last+1
	if futureRow != in.futureRow || !strings.HasPrefix(in.staged.Blob, input.folder(sequence)) {
		in.staged, err = in.stage(ctx, input, sequence, in.batch.Encode())
	}
	in.futureRow = futureRow
	return after, err
}

// prepareAppend returns the rule that adds the batch and its receipt, provided that no other batch has been added since seen.
func (in *ingestion) prepareAppend(ctx context.Context, seen *head) (durable.Rule[head], error) {
	after, err := in.admit(ctx, seen)
	runID, sequence := seen.RunID, seen.Input.Last+1
	return func(h *head, _ bool) (record.Change, error) {
		if !h.isRun(runID) || h.Input.Last+1 != sequence {
			return record.Change{}, durable.ErrStale
		}
		m := in.backend.Moment()
		in.receipt.Value = &receipt{
			Sequence: sequence, BatchSHA256: in.sum, Manifest: in.manifest, Before: h.Watermark,
			LatenessUS: in.batch.LatenessUS, Request: in.request, ExpiresAt: m.Now.Add(m.Retention),
		}
		logged, logErr := in.insert(h, logInput, sequence, in.staged, m.Now)
		keyed, keyErr := in.receipts.Replace(in.receipt, in.receipt.Value)
		h.SawFutureRow = h.SawFutureRow || in.futureRow
		return h.accept(m, after).And(record.Change{With: []port.Write{logged, keyed}}), cmp.Or(logErr, keyErr)
	}, err
}

// alreadyAdded is the rule for a batch whose receipt exists. If this request wrote the
// receipt without seeing its write succeed, it has yet to send the message for a runner.
func (in *ingestion) alreadyAdded(h *head, _ bool) (record.Change, error) {
	if in.receipt.Value.Request != in.request || !h.needsRunner() {
		return record.Change{}, nil
	}
	return record.Change{Effects: []record.Effect{{Kind: record.DispatchEffect}}}, nil
}

// answer builds the reply from the stored receipt, so that a repeat gets what the first request got.
func (in *ingestion) answer() (process.Receipt, error) {
	r := in.receipt.Value
	if !bytes.Equal(r.BatchSHA256, in.sum) {
		return process.Receipt{}, task.ErrIdempotencyConflict.Problemf("this Idempotency-Key was used for batch %d, which differs", r.Sequence)
	}
	in.batch.LatenessUS = r.LatenessUS
	after, late := in.batch.Admit(r.Before)
	return process.Receipt{
		Sequence: r.Sequence, AcceptedRows: len(in.batch.Rows) - len(late), Dropped: late,
		WatermarkUS: after.Pointer(), Repeated: r.Request != in.request,
	}, nil
}
