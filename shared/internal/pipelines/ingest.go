package pipelines

import (
	"bytes"
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/errand/errand/shared/internal/pipelines/machine"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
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

// receipt is the record of an idempotency key: with the batch itself, enough to give the first answer again.
type receipt struct {
	Sequence    uint64            `json:"seq"`
	BatchSHA256 []byte            `json:"sha"`
	Manifest    manifestRef       `json:"manifest"`
	Before      machine.Watermark `json:"before,omitzero"`
	LatenessUS  *int64            `json:"lateness,omitzero"`
	// Request tells the request that wrote this from its repeats.
	Request   string     `json:"request"`
	ExpiresAt rules.Time `json:"exp"`
}

func (r *receipt) place() durable.Placement { return durable.Placement{TTL: r.ExpiresAt.UTC()} }

// ingestion is one batch on its way into the input log.
type ingestion struct {
	*Service
	IngestOptions
	request string
	// receipt has a Value if the key is known. Only a batch after the sequence seen can change that.
	receipt durable.Stored[receipt]
	seen    uint64
	tries   int

	manifest manifestRef
	batch    *machine.Batch
	encoded  []byte
	sum      []byte
	staged   entry
}

// Ingest appends a batch to a pipeline's input, whole or not at all.
func (s *Service) Ingest(ctx context.Context, scope Scope, id string, batch process.Batch, options IngestOptions) (process.Receipt, error) {
	h, err := s.find(ctx, scope, id)
	if err != nil {
		return process.Receipt{}, err
	}
	in := &ingestion{Service: s, IngestOptions: options, request: s.backend.NewNonce()}
	// Without a key, a write of unknown fate could not be told from another sender's.
	in.IdempotencyKey = cmp.Or(in.IdempotencyKey, in.request)
	if err := in.recall(ctx, h); err != nil {
		return process.Receipt{}, err
	}
	if err := in.check(ctx, h, batch); err != nil {
		return process.Receipt{}, err
	}
	if in.receipt.Value != nil {
		return in.answer(in.receipt.Value)
	}
	in.encoded = in.batch.Encode()
	// The upload is slow, so it comes before the turn at the head.
	if _, err := in.admit(ctx, h); err != nil {
		return process.Receipt{}, err
	}
	var accepted *receipt
	_, err = s.update(ctx, id, func(current *head) (c change, err error) {
		if !current.isRun(h.RunID) {
			return change{}, scope.admit(nil, id)
		}
		c, accepted, err = in.append(ctx, current)
		return c, err
	})
	if err != nil {
		return process.Receipt{}, err
	}
	return in.answer(accepted)
}

// recall looks the key up. It reads after h was read, so a batch is never found late behind itself.
func (in *ingestion) recall(ctx context.Context, h *head) (err error) {
	in.seen = h.Input.Last
	in.receipt, err = in.receipts.Get(ctx, durable.KeyOf(kindReceipt, durable.Digest(h.RunID, in.IdempotencyKey)))
	if r := in.receipt.Value; r != nil && r.ExpiresAt <= in.now() {
		in.receipt.Value = nil
	}
	return err
}

// check reads the rows. A repeat is held to the limits that it first met.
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
			return under(rowPointer(i), err)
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

// admit readies the batch to be the next of h, and returns the watermark after it.
func (in *ingestion) admit(ctx context.Context, h *head) (after machine.Watermark, err error) {
	after, late := in.batch.Admit(h.Watermark)
	if len(late) > 0 && !in.DropLate {
		first := late[0]
		return after, task.ErrLateRow.Problemf("the row's time %d is before the watermark %d; late=drop leaves out the batch's late rows (%d)",
			in.batch.Rows[first].TimeUS, in.batch.WatermarkAt(h.Watermark, first).US, len(late)).At(rowPointer(first))
	}
	input, sequence := h.log(logInput), h.Input.Last+1
	if !strings.HasPrefix(in.staged.Blob, input.folder(sequence)) {
		in.staged, err = in.stage(ctx, input, sequence, in.encoded)
	}
	return after, err
}

// append is the rule that takes the batch in, unless its key shows that it is in already.
func (in *ingestion) append(ctx context.Context, h *head) (change, *receipt, error) {
	if in.tries++; in.tries > 1 || h.Input.Last != in.seen {
		if err := in.recall(ctx, h); err != nil {
			return change{}, nil, err
		}
		if r := in.receipt.Value; r != nil {
			// If this request's own write landed unseen, its message is still owed.
			return change{send: r.Request == in.request && h.needsRunner()}, r, nil
		}
	}
	after, err := in.admit(ctx, h)
	if err != nil {
		return change{}, nil, err
	}
	m := in.moment()
	accepted := &receipt{
		Sequence: h.Input.Last + 1, BatchSHA256: in.sum, Manifest: in.manifest, Before: h.Watermark,
		LatenessUS: in.batch.LatenessUS,
		Request:    in.request, ExpiresAt: m.Now.Add(m.Retention),
	}
	h.Input.Last, h.Watermark = accepted.Sequence, after
	c := change{head: h}
	if h.Due == 0 {
		c = h.release(m, 0)
	}
	logged, logErr := in.insert(h, logInput, accepted.Sequence, in.staged, m.Now)
	keyed, keyErr := in.receipts.Replace(in.receipt, accepted)
	c.also = []port.Write{logged, keyed}
	return c, accepted, cmp.Or(logErr, keyErr)
}

func (in *ingestion) answer(r *receipt) (process.Receipt, error) {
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
