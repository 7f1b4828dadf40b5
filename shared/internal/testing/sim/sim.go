// Package sim runs the real engine on memory ports, under a fake clock and
// seeded faults, and audits every write against a model of the contract. The
// model shares the stored format's types with package rules, and none of its logic.
//
// A seed fixes the workload, the faults and the order of every port call, so
// it always gives the same trace.
package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
)

// The deployment under test.
const (
	trackedQueue   = "default"
	untrackedQueue = "untracked"
	window         = 30 * time.Second
	retention      = 2 * time.Hour
)

// Each is several times what any seed needs, so a run or a request that reaches it would never end.
const (
	maxSteps = 500_000
	maxTries = 300
	maxQuiet = 10 * 24 * time.Hour
)

var (
	epoch  = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	queues = map[string]durable.Queue{trackedQueue: {HeartbeatWindow: window}, untrackedQueue: {}}
)

// world is one run: a deployment, its actors and its audit.
type world struct {
	dice
	schedule
	trace     io.Writer
	tally     Tally
	violation error

	// ports are the adapters themselves, behind no fault.
	ports   port.Ports
	weather weather
	stored  inventory
	index   dueIndex
	mail    map[string]*bell
	// lostMail is set once a message is lost, which may cost its work some hours.
	lostMail bool

	// sweeping counts the sweeps under way.
	sweeping int

	actors []*actor
	habits habits
	// feed is nil in a run without a pipeline.
	feed  *feed
	audit *audit
}

// Run plays one seed until nothing is left to happen, and returns the first
// broken promise. It writes every step to trace, unless that is nil.
func Run(seed uint64, trace io.Writer) (Tally, error) {
	w := &world{dice: dice{rand.New(rand.NewPCG(seed, 0))}, trace: trace, tally: NewTally()}
	w.ports = memory.New(func() time.Time { return epoch.Add(w.now) })
	w.weather, w.stored, w.index = newWeather(w.dice), newInventory(), newDueIndex()
	w.mail = map[string]*bell{trackedQueue: {}, untrackedQueue: {}}
	w.audit = newAudit(w)
	w.populate()
	w.play()
	violation := w.violation
	for _, a := range w.actors {
		a.stop()
	}
	return w.tally, violation
}

func (w *world) play() {
	defer func() {
		if cause := recover(); cause != nil {
			w.failf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	for steps := 0; w.violation == nil && w.step(); steps++ {
		if w.now > w.audit.lastChange+maxQuiet || steps == maxSteps {
			w.audit.checkAllEnded()
			w.failf("endless: the run goes on after %d steps", steps)
		}
	}
	w.audit.checkAllEnded()
	w.checkNothingLeft()
}

// failf records a broken promise. The text up to the first colon names its kind.
func (w *world) failf(format string, args ...any) {
	if w.violation == nil {
		w.violation = fmt.Errorf(format, args...)
		w.notef("VIOLATION %v", w.violation)
	}
}

func (w *world) notef(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%10.3f %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) count(e event) {
	w.tally[e]++
	if w.trace != nil {
		w.notef("  * %s", eventNames[e])
	}
}
