package machine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/shared/process"
)

const (
	// MaxOutputRowBytes keeps every output row small enough for a reply.
	MaxOutputRowBytes = 2 << 20
	// maxSetbacks is how often timers that set each other may do so without moving forward in time.
	maxSetbacks = 1000
)

func invalid(format string, args ...any) *Fault {
	return &Fault{Code: process.HaltInvalidResult, Message: fmt.Sprintf(format, args...)}
}

// checkLimit returns a fault if a count grows past its limit. A count that is over a limit which an upgrade lowered may stay or shrink.
func checkLimit(name string, limit, before, after int64) *Fault {
	if after <= limit || after <= before {
		return nil
	}
	return &Fault{Code: process.HaltLimitExceeded, Message: fmt.Sprintf("%s is %d, and this would make %d", name, limit, after)}
}

// apply makes the whole of one result take effect, or none of it.
func (m *Machine) apply(batch *Batch, c *call) *Fault {
	if c.failure != nil {
		return &Fault{Code: process.HaltHandlerFailed, Message: c.failure.Error()}
	}
	key := c.event.key(batch)
	held := m.state.get(key)
	next, fault := m.nextKeyState(held, c)
	if fault != nil {
		return fault
	}
	if fault := m.checkSize(m.state.size.replace(held.size(key), next.size(key))); fault != nil {
		return fault
	}
	position := m.position
	if fault := m.emit(c, c.event.timeUS(batch), position.count(c.event, m.limits)); fault != nil {
		return fault
	}
	m.state.put(key, next)
	m.position = position
	m.applied++
	if !c.event.isTimer() {
		after := m.cursor()
		after.passRow(batch)
		m.moveTo(after)
	}
	return nil
}

// count notes one activation, and returns the usage that its output adds to: that of the batch's rows, or of the current timer round.
func (p *Position) count(e event, limits process.Limits) *Usage {
	if !e.isTimer() || p.Callbacks >= limits.MaxTimerCallbacksPerStep {
		p.Callbacks, p.ByTimers = 0, Usage{}
	}
	if !e.isTimer() {
		return &p.ByRows
	}
	p.Callbacks++
	return &p.ByTimers
}

func (m *Machine) checkSize(after Size) *Fault {
	before := m.state.size
	if fault := checkLimit("max_keys", m.limits.MaxKeys, before.Keys, after.Keys); fault != nil {
		return fault
	}
	if fault := checkLimit("max_timers", m.limits.MaxTimers, before.Timers, after.Timers); fault != nil {
		return fault
	}
	return checkLimit("max_state_bytes", m.limits.MaxStateBytes, before.Bytes, after.Bytes)
}

// emit adds a result's rows to the output and to used. After a fault the output is as it was.
func (m *Machine) emit(c *call, activationUS int64, used *Usage) *Fault {
	output := m.output
	for i, raw := range c.result.Rows {
		longer, timeUS, err := m.codec.AppendOutput(output, raw)
		size := len(longer) - len(output)
		switch {
		case err != nil:
			return invalid("output row %d does not match the output schema: %v", i, err)
		case timeUS < activationUS:
			return invalid("output row %d has the time %d, before its activation's %d", i, timeUS, activationUS)
		case size > MaxOutputRowBytes:
			return invalid("output row %d has %d bytes, over the limit of %d for one row", i, size, MaxOutputRowBytes)
		}
		after := Usage{Rows: used.Rows + 1, Bytes: used.Bytes + int64(size)}
		if fault := checkLimit("max_output_rows", m.limits.MaxOutputRows, used.Rows, after.Rows); fault != nil {
			return fault
		}
		if fault := checkLimit("max_output_bytes", m.limits.MaxOutputBytes, used.Bytes, after.Bytes); fault != nil {
			return fault
		}
		longer = append(longer, '\n')
		output, *used = longer, after
	}
	m.output = output
	m.outputRows += len(c.result.Rows)
	return nil
}

// nextKeyState returns what a key holds after a result. The slice of timers is reused by the next call.
func (m *Machine) nextKeyState(held keyState, c *call) (next keyState, fault *Fault) {
	if next.state, fault = mutate(held.state, c.result.Mutation); fault != nil {
		return next, fault
	}
	m.timers = append(m.timers[:0], held.timers...)
	timers := m.timers
	var fired timer
	if c.event.isTimer() {
		i, _ := findTimer(timers, c.event.timerRef.name)
		fired = timers[i]
		timers = slices.Delete(timers, i, i+1)
	}
	for _, change := range c.result.Timers {
		// The manifest's copy of the name is kept, so that all timers share it.
		name, declared := m.timerNames[change.Name]
		if !declared {
			return next, invalid("the timer %q is not in the manifest's timer_names", change.Name)
		}
		i, isSet := findTimer(timers, name)
		if isSet {
			timers = slices.Delete(timers, i, i+1)
		}
		if change.Cancel {
			continue
		}
		set := timer{name: name, atUS: change.AtUS}
		if c.event.isTimer() {
			if set, fault = fired.checkSuccessor(set); fault != nil {
				return next, fault
			}
		}
		timers = slices.Insert(timers, i, set)
	}
	m.timers, next.timers = timers, timers
	return next, nil
}

func findTimer(timers []timer, name string) (index int, found bool) {
	return slices.BinarySearchFunc(timers, name, func(t timer, name string) int { return strings.Compare(t.name, name) })
}

// checkSuccessor checks a timer that is set while t fires, and refuses one that could make timers fire for ever.
func (t timer) checkSuccessor(child timer) (timer, *Fault) {
	forward := child.atUS > t.atUS
	if child.name == t.name && !forward {
		return child, invalid("the timer %q fired at %d and set itself for %d; it must move forward", t.name, t.atUS, child.atUS)
	}
	peakUS := t.atUS
	if t.setbacks > 0 {
		peakUS = t.peakUS
	}
	if child.atUS > peakUS {
		return child, nil
	}
	child.peakUS, child.setbacks = peakUS, t.setbacks
	if !forward {
		child.setbacks++
	}
	if child.setbacks > maxSetbacks {
		return child, invalid("the timers %q and %q keep setting each other without passing %d; they must move forward",
			t.name, child.name, peakUS)
	}
	return child, nil
}

func mutate(state process.State, mutation process.Mutation) (process.State, *Fault) {
	switch mutation.Kind {
	case process.MutationUnchanged:
		return state, nil
	case process.MutationSet:
		return process.State{Kind: process.StateValue, Value: mutation.Value}, nil
	case process.MutationSetNull:
		return process.State{Kind: process.StateNull}, nil
	case process.MutationClear:
		return process.State{}, nil
	default:
		return state, invalid("the mutation has the unknown kind %d", mutation.Kind)
	}
}
