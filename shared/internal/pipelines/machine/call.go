package machine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/errand/errand/shared/process"
)

// call is one activation, with the handler's answer once there is one.
type call struct {
	event     event
	watermark Watermark
	result    process.Result
	// failure is the handler's error, in place of a result.
	failure error
}

// ask has the handler answer the next activations.
//
// A result changes only its own key, so activations of distinct keys go to the handler in one call.
// A result may set a timer that must fire before the other results of that call are applied. The handler
// is then called for that timer alone. The other results stay valid, because none of them is for the timer's key.
func (m *Machine) ask(ctx context.Context, batch *Batch, limit int) error {
	var calls []call
	if len(m.answered) > 0 {
		calls = m.plan(nil, batch, 1)
	} else {
		m.calls = m.plan(m.calls[:0], batch, min(int64(limit), m.limits.MaxBatchRows))
		calls = m.calls
	}
	calls, err := m.answer(ctx, batch, calls)
	if err != nil {
		return err
	}
	m.answered = append(calls, m.answered...)
	return nil
}

// plan appends to an empty list the activations to come, up to the first that repeats a key or
// begins another timer round.
func (m *Machine) plan(calls []call, batch *Batch, limit int64) []call {
	clear(m.planned)
	ahead := m.cursor()
	callbacks := m.position.Callbacks % m.limits.MaxTimerCallbacksPerStep
	for int64(len(calls)) < limit {
		next, found := ahead.seek(batch, m.state)
		if !found || next.isTimer() && callbacks == m.limits.MaxTimerCallbacksPerStep {
			break
		}
		key := next.key(batch)
		if _, repeated := m.planned[key]; repeated {
			break
		}
		m.planned[key] = struct{}{}
		calls = append(calls, call{event: next, watermark: ahead.watermark})
		if next.isTimer() {
			ahead.fired = next.timerRef
			callbacks++
		} else {
			ahead.passRow(batch)
			callbacks = 0
		}
	}
	return calls
}

// answer fills in calls. If the handler fails, it returns them only up to the
// one at fault. A failed call has no results, so those before it are asked again.
func (m *Machine) answer(ctx context.Context, batch *Batch, calls []call) ([]call, error) {
	activations, err := m.activations(batch, calls)
	if err != nil {
		return nil, err
	}
	results, failure := m.invoke(ctx, activations)
	if failure == nil {
		for i := range calls {
			calls[i].result = results[i]
		}
		return calls, nil
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	failed := 0
	if named, ok := errors.AsType[*process.ActivationError](failure); ok && named.Index >= 0 && named.Index < len(calls) {
		failed = named.Index
		if named.Err != nil {
			failure = named.Err
		}
	} else if len(calls) > 1 {
		return m.search(ctx, batch, calls, failure)
	}
	calls[failed].failure = failure
	if failed > 0 {
		earlier, err := m.answer(ctx, batch, calls[:failed])
		if err != nil || earlier[len(earlier)-1].failure != nil {
			return earlier, err
		}
	}
	return calls[:failed+1], nil
}

// search finds which activation failed when the handler's error does not say, by asking
// for each alone. If none fails alone, the failure is put down to the first.
func (m *Machine) search(ctx context.Context, batch *Batch, calls []call, failure error) ([]call, error) {
	for i := range calls {
		if _, err := m.answer(ctx, batch, calls[i:i+1]); err != nil {
			return nil, err
		}
		if calls[i].failure != nil {
			return calls[:i+1], nil
		}
	}
	calls[0].failure = fmt.Errorf("%w (in a call of %d activations from this one, none of which fails alone)", failure, len(calls))
	return calls[:1], nil
}

func (m *Machine) activations(batch *Batch, calls []call) ([]process.Activation, error) {
	const typicalKeyBytes = 32
	m.asked = slices.Grow(m.asked[:0], len(calls))
	activations := m.asked[:len(calls)]
	keys := make([]byte, 0, len(calls)*typicalKeyBytes)
	for i := range calls {
		c := &calls[i]
		key, start := c.event.key(batch), len(keys)
		var err error
		if keys, err = m.codec.AppendKeyJSON(keys, key); err != nil {
			return nil, ErrDamaged
		}
		activations[i] = process.Activation{
			Key: slices.Clip(keys[start:]), EventTimeUS: c.event.timeUS(batch), Timer: c.event.timerRef.name,
			State: m.state.get(key).state, WatermarkUS: c.watermark.US, HasWatermark: c.watermark.Set,
		}
		if !c.event.isTimer() {
			activations[i].Row = batch.Rows[c.event.row].JSON
		}
	}
	return activations, nil
}

func (m *Machine) invoke(ctx context.Context, activations []process.Activation) (results []process.Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	results, err = m.handler(ctx, activations)
	if err == nil && len(results) != len(activations) {
		return nil, fmt.Errorf("the handler returned %d results for %d activations", len(results), len(activations))
	}
	return results, err
}
