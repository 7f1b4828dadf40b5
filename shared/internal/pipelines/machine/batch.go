// Package machine applies input to a process function. It keeps keyed state and event-time
// timers, orders the activations and enforces the manifest's limits. It has no clock,
// randomness or I/O, and calls nothing but the handler that it is given.
//
// The encodings, and the structs with JSON tags, are stored format version 1.
package machine

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/errand/errand/shared/internal/wire/row"
	"github.com/errand/errand/shared/process"
)

// Watermark is how far event time has come. The zero value is none yet.
type Watermark struct {
	US  int64 `json:"us"`
	Set bool  `json:"set"`
}

// Pointer returns the watermark as the API shows it.
func (w Watermark) Pointer() *int64 {
	if !w.Set {
		return nil
	}
	return &w.US
}

func (w Watermark) isLate(us int64) bool { return w.Set && us < w.US }

func (w Watermark) isDue(us int64) bool { return w.Set && us <= w.US }

func (w Watermark) raised(us int64) Watermark {
	if w.isDue(us) {
		return w
	}
	return Watermark{US: us, Set: true}
}

// Batch is input whose rows match the schema. Late rows stay in it and are passed over when it
// runs, so its bytes do not depend on the watermark, and its row indexes are those that the sender used.
type Batch struct {
	Rows        []row.Row
	WatermarkUS *int64
	// LatenessUS is not negative.
	LatenessUS *int64
}

// Admit returns the watermark after the batch, and the indexes of its late rows.
func (b *Batch) Admit(watermark Watermark) (after Watermark, late []int) {
	for i := range b.Rows {
		if watermark.isLate(b.Rows[i].TimeUS) {
			late = append(late, i)
		}
		watermark = b.afterRow(watermark, i)
	}
	return b.afterRows(watermark), late
}

// WatermarkAt returns the watermark that the row at index meets.
func (b *Batch) WatermarkAt(watermark Watermark, index int) Watermark {
	for i := range index {
		watermark = b.afterRow(watermark, i)
	}
	return watermark
}

// These keep one row with a wrong date from making all later rows late. A row that takes the watermark into
// the future may raise it by maxJumpIntoFuture at most, or by maxJumpInFuture if it is in the future already.
const (
	maxJumpIntoFuture = 24 * time.Hour
	maxJumpInFuture   = 366 * 24 * time.Hour
)

// FirstJump finds the first row that, through LatenessUS, would make the watermark jump into the future and
// so make the stream's later rows late. With no watermark yet, a batch that is wholly in the future is no jump.
func (b *Batch) FirstJump(watermark Watermark, now time.Time) (index int, found bool) {
	if b.LatenessUS == nil {
		return 0, false
	}
	for i := range b.Rows {
		next := b.afterRow(watermark, i)
		if next != watermark && process.InFuture(next.US, now) {
			limit := maxJumpIntoFuture
			if process.InFuture(watermark.US, now) {
				limit = maxJumpInFuture
			}
			if watermark.Set && next.US-limit.Microseconds() > watermark.US ||
				!watermark.Set && slices.ContainsFunc(b.Rows, func(r row.Row) bool { return !process.InFuture(r.TimeUS, now) }) {
				return i, true
			}
		}
		watermark = next
	}
	return 0, false
}

// StartsInFuture reports whether the batch's first row would raise the watermark into the future. The batch must have a row.
func (b *Batch) StartsInFuture(now time.Time) bool {
	return process.InFuture(b.afterRow(Watermark{}, 0).US, now)
}

func (b *Batch) afterRow(watermark Watermark, index int) Watermark {
	us := b.Rows[index].TimeUS
	if b.LatenessUS == nil || us < math.MinInt64+*b.LatenessUS {
		return watermark
	}
	return watermark.raised(us - *b.LatenessUS)
}

func (b *Batch) afterRows(watermark Watermark) Watermark {
	if b.WatermarkUS == nil {
		return watermark
	}
	return watermark.raised(*b.WatermarkUS)
}

// Sum returns the hash by which a repeated batch is recognised. It covers the rows and the watermark, not the lateness.
func (b *Batch) Sum() []byte {
	hash := sha256.New()
	hash.Write(appendOptional(nil, b.WatermarkUS))
	for _, r := range b.Rows {
		hash.Write(r.JSON)
	}
	return hash.Sum(nil)
}

// Encode returns the watermark and the lateness, each optional, the number of
// rows, and each row's time, key and JSON.
func (b *Batch) Encode() []byte {
	size := 4 * binary.MaxVarintLen64
	for _, r := range b.Rows {
		size += 2*binary.MaxVarintLen64 + len(r.Key) + len(r.JSON)
	}
	encoded := appendOptional(appendOptional(make([]byte, 0, size), b.WatermarkUS), b.LatenessUS)
	encoded = binary.AppendUvarint(encoded, uint64(len(b.Rows)))
	for _, r := range b.Rows {
		encoded = appendBytes(appendBytes(binary.AppendVarint(encoded, r.TimeUS), r.Key), r.JSON)
	}
	return encoded
}

// DecodeBatch reads what Encode wrote. The rows share memory with encoded.
func DecodeBatch(encoded []byte) (*Batch, error) {
	in := reader{rest: encoded}
	batch := &Batch{WatermarkUS: in.optional(), LatenessUS: in.optional()}
	batch.Rows = make([]row.Row, in.count())
	for i := range batch.Rows {
		batch.Rows[i] = row.Row{TimeUS: in.signed(), Key: string(in.bytes()), JSON: in.bytes()}
	}
	if in.damaged || len(in.rest) > 0 {
		return nil, ErrDamaged
	}
	return batch, nil
}
