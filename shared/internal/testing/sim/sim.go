// Package sim runs the real services and the real executor on memory ports, under a fake clock and
// seeded faults, and audits every write against a model of the contract. A seed fixes the workload,
// the faults and the order of every call to a port, so it always gives the same trace.
//
// # Adding a kind of record
//
// The core knows nothing of tasks or pipelines, which are in task*.go and pipeline*.go. To add a kind,
// write one file that calls addKind; relay_test.go is a short example. Wire the kind's service into
// package app, and every simulated process has it. The file brings three things:
//
//   - A workload: actors, started with world.spawn, that call the service through actor.perform.
//   - Handlers, which the real executor runs for the kind's programs.
//   - Audits, which see every write with the request that caused it, and call world.failf.
//
// Draw all chance from the world and never range over a map to decide what happens, or seeds will not replay.
// Declare the situations that matter with newEvent: the test fails if no seed reaches one. Give tasks that the
// kind submits a namespace of their own, since the audit of tasks follows only the namespace "sim".
//
// A seed has one kind, and sometimes two. To give every seed the same kind:
//
//	go test ./shared/internal/testing/sim -run Simulation -args -kind task -seeds 500
//
// # Planting a bug
//
// To see that an audit can fail, call plant in a test file, as task_planted_test.go does. The test edits a
// copy of one source file, builds the simulation with "go test -overlay", and expects a violation:
//
//	go test ./shared/internal/testing/sim -run Planted -v -args -planted
package sim

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/task"
)

// The deployment under test. Workers on the untracked queue send no heartbeats.
const (
	trackedQueue   = "default"
	untrackedQueue = "untracked"
	window         = 30 * time.Second
	retention      = 2 * time.Hour
)

// Each is several times what any seed needs, so a run or a request that reaches it would never end.
const (
	maxTimers = 500_000
	maxTries  = 300
	maxQuiet  = 10 * 24 * time.Hour
)

// maxIdle is less than the hours after which the sweeper sends a message again. Only a lost message may make work wait longer.
const maxIdle = 5 * time.Hour

var (
	epoch  = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	queues = map[string]durable.Queue{trackedQueue: {HeartbeatWindow: window}, untrackedQueue: {}}
)

// world is one run of one seed: a deployment, its actors and its audits.
type world struct {
	random
	clock
	trace     io.Writer
	tally     Tally
	violation error

	// format is the deployment's stored format.
	format int
	// billed is the Config.BilledWrites of every process.
	billed     bool
	conditions conditions
	behaviour  behaviour
	kinds      []kind
	actors     []*actor
	// lastChange is when work last moved on, or when its delay ends. Kinds report it, and a run fails that goes on for long after it.
	lastChange time.Duration

	// ports are the adapters themselves, behind no fault. The audits read through reader, and
	// through damagedReader to see what damaged blobs do to a client.
	ports                 port.Ports
	reader, damagedReader *app.App
	stored                inventory
	index                 dueIndex
	// damaged holds what actors get when they read a damaged blob. A nil value stands for a lost one.
	damaged     map[string][]byte
	everDamaged map[string]bool

	idleWorkers map[string]*waitList
	// frames holds each message that was sent, decoded, by its body.
	frames map[string]*task.DispatchRequest
	sent   map[messageID]*sends
	// lostMessage is set once a message is lost, which may cost its work some hours.
	lostMessage bool
	// sweeping counts the sweepers that are at work.
	sweepers, sweeping int
}

// Run plays one seed until nothing is left to happen, and returns the first broken promise.
// It must be called inside synctest.Test. It writes all that happens to trace, unless that is nil.
// If onlyKind is not empty, the run has that kind of record and no other.
func Run(seed uint64, onlyKind string, trace io.Writer) (Tally, error) {
	w := &world{
		random: random{rand.New(rand.NewPCG(seed, 0))}, clock: newClock(), trace: trace, tally: NewTally(),
		stored: newInventory(), index: newDueIndex(), damaged: map[string][]byte{}, everDamaged: map[string]bool{},
		idleWorkers: map[string]*waitList{trackedQueue: {}, untrackedQueue: {}},
		frames:      map[string]*task.DispatchRequest{}, sent: map[messageID]*sends{},
	}
	specs := pickKinds(w.random, onlyKind)
	w.format = w.between(1, durable.NewestFormat)
	for _, spec := range specs {
		w.format = max(w.format, spec.format)
	}
	w.billed = w.between(1, 3) == 1
	w.ports = memory.New(func() time.Time { return epoch.Add(w.now) })
	w.reader = app.New(w.config(w.ports, 0))
	damaged := w.ports
	damaged.Blobs = damagedBlobs{w.ports.Blobs, w.damaged}
	w.damagedReader = app.New(w.config(damaged, 0))
	w.conditions, w.behaviour = newConditions(w.random), newBehaviour(w.random)
	if err := w.reader.Backend.RaiseFormat(context.Background()); err != nil {
		return w.tally, err
	}
	for _, spec := range specs {
		w.kinds = append(w.kinds, spec.start(w))
	}
	for _, k := range w.kinds {
		k.workload()
	}
	w.startWorkers()
	w.startSweepers()
	w.play()
	violation := w.violation
	for _, a := range w.actors {
		a.stop()
	}
	w.releaseGoroutines()
	return w.tally, violation
}

// config describes the deployment to a process whose clock is off by skew.
func (w *world) config(ports port.Ports, skew time.Duration) durable.Config {
	return durable.Config{
		Ports: ports, Queues: queues, Retention: retention, Parallelism: 1, Format: w.format, Random: w.Uint64, BilledWrites: w.billed,
		Now: func() time.Time { return epoch.Add(w.now + skew) },
	}
}

func (w *world) play() {
	defer func() {
		if cause := recover(); cause != nil {
			w.failf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	endless := false
	for w.violation == nil && !endless && w.fireNext() {
		endless = w.now > w.lastChange+maxQuiet || w.fired == maxTimers
	}
	for _, k := range w.kinds {
		k.checkAllEnded()
	}
	if endless {
		w.failf("endless: the run goes on after %d timers", w.fired)
	}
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
