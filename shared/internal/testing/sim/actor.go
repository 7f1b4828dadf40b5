package sim

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

var (
	errCrashed = fmt.Errorf("%w: the process has crashed", errInjected)
	// errRunOver unwinds an actor that is still waiting at the end of a run.
	errRunOver = errors.New("the run is over")

	skewedClock = newEvent("a clock is skewed")
)

// actor is one process: a coroutine with its own clock and engine. Only one
// actor runs at a time, and it gives way at each port call.
type actor struct {
	*world
	name string
	skew time.Duration

	resume, stop func()
	yield        func(struct{}) bool

	backend   *durable.Backend
	engine    *tasks.Service
	pipelines *pipelines.Service
	runner    *pipelines.Runner
	intent    *intent
	// crashed cuts the process off from the ports until its call has unwound.
	crashed bool
	// outage is a fault that the next outageCalls calls meet too.
	outage      fault
	outageCalls int
	// expiring is a task that the actor asks about at the end of its retention.
	expiring *family
}

// intent is what an actor has asked of its engine. It tells the audit on whose
// authority a write is made. At most one request is set.
type intent struct {
	// began is the actor's clock at the start of the call.
	began time.Duration
	// stream is the pipeline, if it existed then.
	stream *stream

	submit []*submission
	accept *task.DispatchRequest
	// holder is the attempt that beats, with checkpoint, or settles, with outcome.
	holder     *attempt
	checkpoint []byte
	outcome    *outcome
	cancel     string
	retry      *task.Retry

	// manages is an operator's request about the pipeline, and runner is the claim under which a runner acts.
	manages  bool
	runner   *intent
	batch    *batch
	dropLate bool

	// applied is set by the audit when a beat lands, and claimed when a claim does.
	applied bool
	claimed *attempt
}

func (w *world) spawn(role string, live func(*actor)) {
	a := &actor{world: w, name: fmt.Sprintf("%s-%d", role, len(w.actors))}
	if a.skew = w.upTo(2*w.weather.skew) - w.weather.skew; a.skew != 0 {
		w.count(skewedClock)
	}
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
	w.after(0, a.resume)
}

// boot starts the process anew, with nothing in its memory.
func (a *actor) boot() {
	ports := a.ports
	ports.Store = laggingStore{ports.Store, &a.index}
	ports = porttest.Intercept(ports, a.call)
	ports.Store = sparseStore{ports.Store, &a.index}
	a.backend = durable.New(durable.Config{
		Ports:       ports,
		Queues:      queues,
		Retention:   retention,
		Now:         func() time.Time { return epoch.Add(a.clock()) },
		Random:      a.Uint64,
		Parallelism: 1,
		Log:         slog.New(errorLog{slog.DiscardHandler, a}),
	})
	a.engine, a.pipelines, a.crashed = tasks.New(a.backend), pipelines.New(a.backend), false
	a.runner = pipelines.NewRunner(a.pipelines, a.functions())
}

func (a *actor) clock() time.Duration { return a.now + a.skew }

func (a *actor) park() {
	if !a.yield(struct{}{}) {
		panic(errRunOver)
	}
}

func (a *actor) sleep(d time.Duration) {
	a.after(d, a.resume)
	a.park()
}

func (a *actor) await(b *bell) {
	b.waiting = append(b.waiting, a)
	a.park()
}

// perform makes one call of the engine. After a crash it restarts the process
// and returns errCrashed, whatever the engine went on to say.
func (a *actor) perform(what string, in *intent, call func(context.Context) error) error {
	in.began, a.intent = a.clock(), in
	if s := a.audit.stream; s != nil && !s.deleted {
		in.stream = s
	}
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

// insist repeats a call, as a client does, until it succeeds or is refused.
func (a *actor) insist(what string, in *intent, call func(context.Context) error) error {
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
	if !refused && !errors.Is(err, errInjected) && !errors.Is(err, port.ErrThrottled) && !a.outlived() {
		a.failf("unexplained error: %s: %v", a.name, err)
	}
}

// outlived reports whether what a call reads was removed under it. It may then fail, and its repeat is answered.
func (a *actor) outlived() bool {
	return (a.expiring != nil && a.expiring.removed) || (a.intent.stream != nil && a.intent.stream.deleted)
}

// errorLog checks the errors that the engine logs and does not return.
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
