package sim

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/task"
)

var (
	errCrashed = fmt.Errorf("%w: the process has crashed", errInjected)
	// errRunOver unwinds an actor that is still waiting at the end of a run.
	errRunOver = errors.New("the run is over")

	skewedClock = newEvent("a clock is skewed")
)

// actor is one process: a coroutine with its own clock and services. Only one
// actor runs at a time, and it gives way at each call to a port.
type actor struct {
	*world
	*app.App
	name string
	// number is the actor's place in world.actors.
	number int
	skew   time.Duration

	resume, stop func()
	yield        func(struct{}) bool

	// intent describes the call that the actor is making.
	intent *intent
	// crashed cuts the process off from the ports until its call has unwound.
	crashed bool
	// outage is a fault that the next outageCalls calls meet too.
	outage      fault
	outageCalls int
}

// spawn starts an actor that runs live.
func (w *world) spawn(role string, live func(*actor)) {
	skew := w.upTo(2*w.conditions.skew) - w.conditions.skew
	if skew != 0 {
		w.count(skewedClock)
	}
	w.after(0, w.newActor(fmt.Sprintf("%s-%d", role, len(w.actors)), skew, live).resume)
}

// newActor returns an actor that starts at its first resume.
func (w *world) newActor(name string, skew time.Duration, live func(*actor)) *actor {
	a := &actor{world: w, name: name, number: len(w.actors), skew: skew}
	next, stop := iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != errRunOver { //nolint:errorlint // It is the very value that park throws.
				w.failf("panic: %s: %v\n%s", a.name, cause, debug.Stack())
			}
		}()
		a.yield = yield
		a.boot()
		live(a)
	})
	a.resume, a.stop = func() { next() }, stop
	w.actors = append(w.actors, a)
	return a
}

// boot starts the process anew, with nothing in its memory.
func (a *actor) boot() {
	ports := a.ports
	ports.Store, ports.Blobs = laggingStore{ports.Store, &a.index}, damagedBlobs{ports.Blobs, a.damaged}
	ports = porttest.Intercept(ports, a.call)
	ports.Store = sparseStore{ports.Store, &a.index}
	config := a.config(ports, a.skew)
	config.Log = slog.New(errorLog{slog.DiscardHandler, a})
	a.App, a.crashed = app.New(config), false
	for _, k := range a.kinds {
		if k.booted != nil {
			k.booted(a)
		}
	}
}

// ownTime is what the actor's clock says.
func (a *actor) ownTime() time.Duration { return a.now + a.skew }

// park gives way until something calls resume.
func (a *actor) park() {
	if !a.yield(struct{}{}) {
		panic(errRunOver)
	}
}

func (a *actor) sleep(d time.Duration) {
	a.after(d, a.resume)
	a.park()
}

func (a *actor) await(l *waitList) {
	l.waiting = append(l.waiting, a)
	a.park()
}

// inGoroutine waits for a call into the executor, which must not be made from an actor because it blocks. call must not use the world.
func (a *actor) inGoroutine(call func()) {
	a.goroutines++
	go func() {
		call()
		a.inbox <- handover{ctx: context.Background(), name: "return " + strconv.Itoa(a.number), work: func(chan<- error) { a.resume() }}
	}()
	a.park()
	a.goroutines--
}

// perform makes one call of a service. After a crash it restarts the process
// and returns errCrashed, whatever the service went on to say.
func (a *actor) perform(what string, in *intent, call func(context.Context) error) error {
	in.began, in.startedAt, a.intent = a.ownTime(), a.now, in
	a.notef("%s begins to %s", a.name, what)
	err := call(context.Background())
	if a.crashed {
		a.sleep(a.upTo(10 * time.Second))
		a.boot()
		return errCrashed
	}
	if err != nil {
		a.notef("%s could not %s: %v", a.name, what, err)
		a.checkExplained(err)
	}
	return err
}

// performUntilAnswered repeats a call, as a client does, until it succeeds or is refused.
func (a *actor) performUntilAnswered(what string, in *intent, call func(context.Context) error) error {
	for tries := 1; ; tries++ {
		fresh := *in
		err := a.perform(what, &fresh, call)
		if err == nil || isRefusal(err) {
			return err
		}
		if tries == maxTries {
			a.failf("endless: %s still cannot %s: %v", a.name, what, err)
		}
		a.sleep(a.upTo(2 * time.Second))
	}
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[task.Code](err)
	return refused && !errors.Is(err, task.ErrUnavailable)
}

// checkExplained fails the run on an error that neither a fault nor a request accounts for.
func (a *actor) checkExplained(err error) {
	_, refused := errors.AsType[task.Code](err)
	// Faults make calls slow, so they run into the timeouts of the executor and of the services.
	timedOut := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
	if refused || timedOut || errors.Is(err, errInjected) || errors.Is(err, port.ErrThrottled) {
		return
	}
	if !slices.ContainsFunc(a.kinds, func(k kind) bool { return k.removedUnder != nil && k.removedUnder(a) }) {
		a.failf("unexplained error: %s: %v", a.name, err)
	}
}

// errorLog checks the errors that the services log and do not return.
type errorLog struct {
	slog.Handler
	actor *actor
}

func (errorLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (l errorLog) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if err, ok := attr.Value.Any().(error); ok && !l.actor.crashed {
			l.actor.notef("%s logs %q: %v", l.actor.name, record.Message, err)
			l.actor.checkExplained(err)
		}
	}
	return nil
}
