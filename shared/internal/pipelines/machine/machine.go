package machine

import (
	"context"
	"encoding/json"

	"github.com/errand/errand/shared/internal/wire/row"
	"github.com/errand/errand/shared/process"
)

// Position is how far a batch has come. With the state, it is all that another
// machine needs to carry on, so a commit may fall between any two activations.
type Position struct {
	// Row is the index of the next row.
	Row       int       `json:"row,omitzero"`
	Watermark Watermark `json:"watermark,omitzero"`
	// The output limits hold for a batch's rows, and again for each timer
	// round. So a full batch does not halt because timers happen to fire with it.
	ByRows   Usage `json:"by_rows,omitzero"`
	ByTimers Usage `json:"by_timers,omitzero"`
	// Callbacks counts the timers of the current timer round: a series of at most max_timer_callbacks_per_step.
	Callbacks int64 `json:"callbacks,omitzero"`
}

// Usage is the size of the output of a batch's rows, or of one timer round.
type Usage struct {
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
}

// Fault is why an activation cannot be applied. Everything before that activation has been applied.
type Fault struct { //nolint:errname // It is a halt to record as much as an error.
	Code    process.HaltCode
	Message string
	// Row is the row's index, or Timer is the timer's name.
	Row   *int
	Timer string
	Key   json.RawMessage
}

func (f *Fault) Error() string { return string(f.Code) + ": " + f.Message }

// Machine applies batches to a state, one after another. Each method that takes
// a batch must get the same one until Advance reports it done.
type Machine struct {
	limits     process.Limits
	timerNames map[string]string
	codec      *row.Codec
	handler    process.Handler

	state    *State
	position Position
	applied  int
	// answered holds activations that the handler has seen, in order, not yet applied.
	answered []call
	// output is rows of JSON, each followed by a newline.
	output     []byte
	outputRows int

	// Buffers that are reused.
	planned map[string]struct{}
	timers  []timer
	calls   []call
	asked   []process.Activation
}

// NewMachine returns a machine that changes state, starting from position.
func NewMachine(function process.Function, codec *row.Codec, state *State, position Position) *Machine {
	timerNames := map[string]string{}
	for _, name := range function.Descriptor.TimerNames {
		timerNames[name] = name
	}
	return &Machine{
		limits: function.Descriptor.Limits, timerNames: timerNames, codec: codec, handler: function.Handler,
		state: state, position: position, planned: map[string]struct{}{},
	}
}

// Position returns how far the current batch has come.
func (m *Machine) Position() Position { return m.position }

// Applied counts the activations that this machine has applied or skipped.
func (m *Machine) Applied() int { return m.applied }

// OutputBytes returns the size of the output that has not been taken.
func (m *Machine) OutputBytes() int { return len(m.output) }

// TakeOutput returns the rows put out since the last call, each followed by a
// newline. The bytes last until the next Advance.
func (m *Machine) TakeOutput() (lines []byte, rows int) {
	lines, rows = m.output, m.outputRows
	m.output, m.outputRows = m.output[:0], 0
	return lines, rows
}

// Advance hands the handler the next activations, at most limit, and applies
// its results. It reports whether the batch and its timers are done. The error
// is a *Fault, ErrDamaged or ctx's; what was applied before it stands.
func (m *Machine) Advance(ctx context.Context, batch *Batch, limit int) (done bool, err error) {
	for asked := false; ; {
		next, found := m.seek(batch)
		if !found {
			m.position = Position{Watermark: m.position.Watermark}
			return true, nil
		}
		if len(m.answered) == 0 || m.answered[0].event != next {
			if asked {
				return false, nil
			}
			if err := m.ask(ctx, batch, limit); err != nil {
				return false, err
			}
			asked = true
		}
		answer := &m.answered[0]
		if fault := m.apply(batch, answer); fault != nil {
			m.answered = nil
			return false, m.locate(batch, next, fault)
		}
		m.answered = m.answered[1:]
	}
}

// Skip passes over the next activation without calling the handler. A skipped
// row still raises the watermark, and a skipped timer is removed.
func (m *Machine) Skip(batch *Batch) {
	if next, found := m.seek(batch); found {
		_ = m.apply(batch, &call{event: next}) // An empty result grows nothing, so it breaks no rule.
	}
}

// FaultAtNext returns a fault that names the next activation, or nil if the batch has none left.
func (m *Machine) FaultAtNext(batch *Batch, code process.HaltCode, message string) *Fault {
	next, found := m.seek(batch)
	if !found {
		return nil
	}
	return m.locate(batch, next, &Fault{Code: code, Message: message})
}

func (m *Machine) locate(batch *Batch, failed event, fault *Fault) *Fault {
	if failed.isTimer() {
		fault.Timer = failed.timerRef.name
	} else {
		fault.Row = new(failed.row)
	}
	if key, err := m.codec.AppendKeyJSON(nil, failed.key(batch)); err == nil {
		fault.Key = key
	}
	return fault
}

func (m *Machine) cursor() cursor {
	return cursor{row: m.position.Row, watermark: m.position.Watermark}
}

func (m *Machine) moveTo(c cursor) { m.position.Row, m.position.Watermark = c.row, c.watermark }

func (m *Machine) seek(batch *Batch) (next event, found bool) {
	c := m.cursor()
	next, found = c.seek(batch, m.state)
	m.moveTo(c)
	return next, found
}
