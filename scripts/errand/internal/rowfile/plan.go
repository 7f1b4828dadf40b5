package rowfile

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// envelopeBytes is room for what a request holds besides its rows.
const envelopeBytes = 128

// Options says what the rows are for.
type Options struct {
	Format
	Descriptor process.ProcessFunctionDescriptor
	// WatermarkUS is the pipeline's, and LatenessUS is what the batches will carry. Each may be nil.
	WatermarkUS, LatenessUS *int64
	// BatchRows lowers the manifest's bound on a batch, unless it is 0.
	BatchRows int64
	Now       time.Time
}

// Plan is a file's checked rows, cut into batches. The caller must call Close.
type Plan struct {
	Batches []Batch
	Rows    int
	// EarliestUS and LatestUS are the range of the rows' times.
	EarliestUS, LatestUS int64
	// Digest identifies the rows, however the file spelled them.
	Digest [sha256.Size]byte
	// Bad lists the invalid rows, which are in no batch. Jumps lists implausible times.
	// Notes lists things that are valid but may be mistakes.
	Bad, Jumps, Notes Findings

	options  Options
	timeline timeline
	spool    input.Spool
}

// Batch is a run of rows that fits one request.
type Batch struct {
	// First is the index of its first row among all, and Line is where that is in the file.
	First, Line, Rows int
	// Behind is set if it has a row older than the watermark that the pipeline had before this send.
	Behind bool

	late          Findings
	offset, bytes int64
}

// NewPlan returns a plan with no rows.
func NewPlan(options Options) *Plan {
	return &Plan{options: options, timeline: newTimeline(&options), EarliestUS: math.MaxInt64, LatestUS: math.MinInt64}
}

// Read checks the whole of a file. It may be called once.
func (p *Plan) Read(ctx context.Context, file *input.File) error {
	checker, err := client.NewRowChecker(p.options.Descriptor)
	if err != nil {
		return err
	}
	sum, keys := sha256.New(), newLookalikes(&p.options.Descriptor, &p.Notes)
	spool := bufio.NewWriterSize(io.MultiWriter(&p.spool, sum), headBytes)
	for r, err := range records(file, &p.options.Descriptor, p.options.Format, &p.Notes) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		row, err := p.check(checker, r)
		if err != nil {
			p.Bad.addf("line %d: %v", r.line, err)
			continue
		}
		p.add(r.line, row.Row, row.EventTimeUS)
		keys.see(r.line, row.Key)
		// Flush returns the first error.
		_, _ = spool.Write(row.Row)
		_ = spool.WriteByte('\n')
	}
	err = spool.Flush()
	sum.Sum(p.Digest[:0])
	return err
}

func (p *Plan) maxBatchBytes() int64 {
	return min(p.options.Descriptor.Limits.MaxInputBytes, task.MaxBodyBytes-envelopeBytes)
}

func (p *Plan) check(checker *client.RowChecker, r record) (row client.CheckedRow, err error) {
	if r.fault != nil {
		return row, r.fault
	}
	row, err = checker.Check(r.json)
	if problem, ok := errors.AsType[*task.Problem](err); ok {
		return row, errors.New(problem.Detail)
	}
	if int64(len(row.Row)) > p.maxBatchBytes() {
		return row, fmt.Errorf("the row takes %d bytes as JSON, and a batch holds at most %d", len(row.Row), p.maxBatchBytes())
	}
	return row, err
}

func (p *Plan) add(line int, row []byte, us int64) {
	batch := p.batchFor(line, int64(len(row))+1)
	p.Rows++
	p.EarliestUS, p.LatestUS = min(p.EarliestUS, us), max(p.LatestUS, us)
	if watermark := p.timeline.watermarkUS; us < watermark {
		batch.Behind = batch.Behind || p.options.WatermarkUS != nil && us < *p.options.WatermarkUS
		batch.late.add(func() string {
			return fmt.Sprintf("line %d: %s is before the watermark, %s", line, FormatTime(us), FormatTime(watermark))
		})
		return
	}
	if reason := p.timeline.implausible(us); reason != "" {
		p.Jumps.addf("line %d: %s", line, reason)
	}
	p.timeline.advance(us)
}

// batchFor counts a row in the last batch, or in a new one if that is full.
func (p *Plan) batchFor(line int, size int64) *Batch {
	limits := &p.options.Descriptor.Limits
	// A batch's output is bounded too, and most functions put out a row for each that comes in.
	maxRows := min(limits.MaxInputRows, limits.MaxOutputRows)
	if p.options.BatchRows > 0 {
		maxRows = min(limits.MaxInputRows, p.options.BatchRows)
	}
	if len(p.Batches) == 0 {
		p.Batches = []Batch{{Line: line}}
	} else if last := &p.Batches[len(p.Batches)-1]; int64(last.Rows) == maxRows || last.bytes+size > p.maxBatchBytes() {
		p.Batches = append(p.Batches, Batch{First: p.Rows, Line: line, offset: last.offset + last.bytes})
	}
	batch := &p.Batches[len(p.Batches)-1]
	batch.Rows++
	batch.bytes += size
	return batch
}

// Late returns the late rows of the batches from that index on.
func (p *Plan) Late(from int) (late Findings) {
	for _, batch := range p.Batches[from:] {
		late.merge(batch.late)
	}
	return late
}

// CheckWatermark adds to Jumps if a watermark after the last row is implausible.
func (p *Plan) CheckWatermark(us int64) {
	if reason := p.timeline.implausible(us); reason != "" && us > p.timeline.mostUS {
		p.Jumps.addf("the final watermark: %s", reason)
	}
}

// Load returns a batch as it is to be sent.
func (p *Plan) Load(batch Batch) (process.Batch, error) {
	lines := make([]byte, batch.bytes)
	if _, err := p.spool.ReadAt(lines, batch.offset); err != nil {
		return process.Batch{}, err
	}
	rows := make([]json.RawMessage, 0, batch.Rows)
	for line := range bytes.Lines(lines) {
		rows = append(rows, line[:len(line)-1])
	}
	return process.Batch{Rows: rows, LatenessUS: p.options.LatenessUS}, nil
}

// Close frees the rows.
func (p *Plan) Close() { p.spool.Close() }
