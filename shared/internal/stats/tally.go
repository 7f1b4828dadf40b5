package stats

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/DataDog/sketches-go/ddsketch"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/task"
)

// sketchAccuracy leaves room, within the 2% that is promised, for rounding. It is part of the stored format.
const sketchAccuracy = 0.015

// measure is a kind of duration that has percentiles.
type measure int

const (
	measureNothing measure = iota
	measureWait
	measureRun
)

// Counts is the stored counts of a cell.
type Counts struct {
	Submitted int64 `json:"in,omitzero"`
	Succeeded int64 `json:"ok,omitzero"`
	Failed    int64 `json:"failed,omitzero"`
	Cancelled int64 `json:"cancelled,omitzero"`
	Retried   int64 `json:"retried,omitzero"`
}

func (c *Counts) add(other Counts) {
	c.Submitted += other.Submitted
	c.Succeeded += other.Succeeded
	c.Failed += other.Failed
	c.Cancelled += other.Cancelled
	c.Retried += other.Retried
}

func (c Counts) weight() int64 { return c.Submitted + c.Succeeded + c.Failed + c.Cancelled + c.Retried }

// tally is a cell in a form that can be added to. Its zero value is empty.
type tally struct {
	Counts
	wait, run durations
}

func (t *tally) addEvent(event trendEvent) {
	t.add(event.counts)
	switch event.measure {
	case measureWait:
		t.wait.add(event.took)
	case measureRun:
		t.run.add(event.took)
	case measureNothing:
	}
}

func (t *tally) addCell(c trendCell) error {
	t.add(c.Counts)
	return cmp.Or(t.wait.addEncoded(c.Wait), t.run.addEncoded(c.Run))
}

func (t *tally) addTally(other *tally) {
	t.add(other.Counts)
	t.wait.merge(other.wait)
	t.run.merge(other.run)
}

func (t *tally) cell() trendCell {
	return trendCell{Counts: t.Counts, Wait: t.wait.encode(), Run: t.run.encode()}
}

func (t *tally) figures() task.Figures {
	return task.Figures{
		Submitted: t.Submitted, Succeeded: t.Succeeded, Failed: t.Failed, Cancelled: t.Cancelled, Retried: t.Retried,
		WaitMS: t.wait.percentiles(), RunMS: t.run.percentiles(),
	}
}

// durations is a sketch of some durations in milliseconds. Sketches merge without losing accuracy, which percentiles do not.
// The library's calls fail only for an accuracy, a value or a quantile that is out of range, or for sketches of two accuracies.
type durations struct{ sketch *ddsketch.DDSketch }

func (d *durations) open() *ddsketch.DDSketch {
	if d.sketch == nil {
		d.sketch, _ = ddsketch.NewDefaultDDSketch(sketchAccuracy)
	}
	return d.sketch
}

// add counts a negative duration, which two clocks can give, as none.
func (d *durations) add(took time.Duration) { _ = d.open().Add(float64(max(took.Milliseconds(), 0))) }

func (d *durations) merge(other durations) {
	if other.sketch != nil {
		_ = d.open().MergeWith(other.sketch)
	}
}

func (d *durations) addEncoded(encoded []byte) error {
	if len(encoded) == 0 {
		return nil
	}
	if err := d.open().DecodeAndMergeWith(encoded); err != nil {
		return fmt.Errorf("%w: a sketch of durations: %w", durable.ErrUnreadable, err)
	}
	return nil
}

func (d *durations) encode() (encoded []byte) {
	if d.sketch != nil {
		d.sketch.Encode(&encoded, true)
	}
	return encoded
}

// percentiles uses the nearest rank, so each is close to a duration that was measured, and the 99th of a few is their longest.
func (d *durations) percentiles() *task.Percentiles {
	if d.sketch == nil || d.sketch.IsEmpty() {
		return nil
	}
	count := d.sketch.GetCount()
	at := func(percent float64) float64 {
		// The library takes the value at the rank quantile × (count − 1), rounded down. The half keeps rounding errors from changing it.
		rank := math.Ceil(percent*count/100) - 1
		value, _ := d.sketch.GetValueAtQuantile(min((rank+0.5)/max(count-1, 1), 1))
		return math.Round(value*1000) / 1000
	}
	return &task.Percentiles{Count: int64(count), P50: at(50), P95: at(95), P99: at(99)}
}
