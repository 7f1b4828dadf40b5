package process

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Call is one activation of a typed handler, and collects its result. It is
// valid until the handler returns. If the handler fails, none of it counts.
type Call[In, Out any] struct {
	// Row is the input row. For a timer, only its key columns are set.
	Row In
	// Timer is the name of the timer that fired, and empty for a row.
	Timer string
	// Time is the row's or the timer's event time, in UTC.
	Time time.Time
	// State is what the key holds, and follows Set, SetNull and Clear.
	State State

	activation *Activation
	mutation   Mutation
	// All activations of a handler call share one array of rows and one of timers, to save allocations.
	rows   []json.RawMessage
	timers []TimerChange
	err    error
}

// Watermark returns the pipeline's watermark, if it has one yet.
func (c *Call[In, Out]) Watermark() (watermark time.Time, ok bool) {
	if !c.activation.HasWatermark {
		return time.Time{}, false
	}
	return time.UnixMicro(c.activation.WatermarkUS).UTC(), true
}

// Emit puts out a row, whose event time must not be before c.Time. Times are cut to microseconds.
func (c *Call[In, Out]) Emit(row Out) {
	encoded, err := jsonv2.Marshal(&row, timesAsMicroseconds)
	if err != nil {
		c.err = cmp.Or(c.err, fmt.Errorf("emit: %w", err))
		return
	}
	c.rows = append(c.rows, encoded)
}

// Set gives the key's state a value.
func (c *Call[In, Out]) Set(value int64) {
	c.mutation, c.State = Mutation{Kind: MutationSet, Value: value}, State{Kind: StateValue, Value: value}
}

// SetNull makes the key's state null, which is not the same as absent.
func (c *Call[In, Out]) SetNull() {
	c.mutation, c.State = Mutation{Kind: MutationSetNull}, State{Kind: StateNull}
}

// Clear makes the key's state absent. Its timers stay.
func (c *Call[In, Out]) Clear() {
	c.mutation, c.State = Mutation{Kind: MutationClear}, State{}
}

// SetTimer sets or moves one of the key's timers. It fires when the watermark reaches at.
func (c *Call[In, Out]) SetTimer(name string, at time.Time) {
	atUS, err := microseconds(at)
	if err != nil {
		c.err = cmp.Or(c.err, fmt.Errorf("timer %q: %w", name, err))
		return
	}
	c.timers = append(c.timers, TimerChange{Name: name, AtUS: atUS})
}

// CancelTimer removes one of the key's timers, if it is set.
func (c *Call[In, Out]) CancelTimer(name string) {
	c.timers = append(c.timers, TimerChange{Name: name, Cancel: true})
}

func newCall[In, Out any](activations int) *Call[In, Out] {
	return &Call[In, Out]{rows: make([]json.RawMessage, 0, activations), timers: make([]TimerChange, 0, activations)}
}

func (c *Call[In, Out]) begin(a *Activation) error {
	*c = Call[In, Out]{
		Timer: a.Timer, Time: time.UnixMicro(a.EventTimeUS).UTC(), State: a.State,
		activation: a, rows: c.rows[len(c.rows):], timers: c.timers[len(c.timers):],
	}
	columns := a.Row
	if columns == nil {
		columns = a.Key
	}
	if err := jsonv2.Unmarshal(columns, &c.Row, timesAsMicroseconds); err != nil {
		return fmt.Errorf("the row does not fit %T: %w", c.Row, err)
	}
	return nil
}

func (c *Call[In, Out]) result() Result {
	return Result{Rows: slices.Clip(c.rows), Mutation: c.mutation, Timers: slices.Clip(c.timers)}
}

// DecodeRow reads an output row into a struct such as the Out of New. Use it in place
// of json.Unmarshal, which cannot read a row's integer microseconds into a time.Time.
func DecodeRow[T any](row json.RawMessage) (decoded T, err error) {
	err = jsonv2.Unmarshal(row, &decoded, timesAsMicroseconds, jsonv2.MatchCaseInsensitiveNames(true))
	return decoded, err
}

var timesAsMicroseconds = jsonv2.JoinOptions(
	jsonv2.WithMarshalers(jsonv2.MarshalToFunc(func(encoder *jsontext.Encoder, t *time.Time) error {
		us, err := microseconds(*t)
		if err != nil {
			return err
		}
		return encoder.WriteToken(jsontext.Int(us))
	})),
	jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(func(decoder *jsontext.Decoder, t *time.Time) error {
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		us, err := strconv.ParseInt(string(value), 10, 64)
		*t = time.UnixMicro(us).UTC()
		return err
	})),
)

var earliestTime, latestTime = time.UnixMicro(math.MinInt64), time.UnixMicro(math.MaxInt64)

// microseconds refuses a time for which UnixMicro would wrap around.
func microseconds(t time.Time) (int64, error) {
	if t.Before(earliestTime) || t.After(latestTime) {
		return 0, fmt.Errorf("the year %d is outside the range of a timestamp", t.Year())
	}
	return t.UnixMicro(), nil
}
