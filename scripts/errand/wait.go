package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

const (
	progressInterval = 500 * time.Millisecond
	// The pause before each look at why a task waits doubles, from the first to the longest.
	firstExplainPause   = 2 * time.Second
	longestExplainPause = time.Minute
	outagePause         = time.Second
	// parallelCalls bounds the requests of a command that works through many tasks.
	parallelCalls = 16
)

// watcher waits for tasks, and tells the user what holds them up. It is safe
// for concurrent use.
type watcher struct {
	*app
	client *client.Client
	// bar is taken off the screen before each note.
	bar *display.Progress
	// onCounts, if set, is given a fan-out's counts now and then.
	onCounts func(*task.FanOutStatus)

	said sync.Map
}

// await returns a task once it has ended, however often the service restarts.
func (w *watcher) await(ctx context.Context, id string) (ended task.Task, err error) {
	looking, stopLooking := context.WithCancel(ctx)
	var looker sync.WaitGroup
	defer looker.Wait()
	defer stopLooking()
	looker.Go(func() { w.keepLooking(looking, id) })

	err = w.persist(ctx, func() (err error) {
		ended, err = w.client.Wait(ctx, id)
		return err
	})
	return ended, err
}

// persist repeats a call for as long as the service is away. The client alone
// gives up after some seconds.
func (w *watcher) persist(ctx context.Context, call func() error) error {
	for {
		err := call()
		away := errors.Is(err, client.ErrUnreachable) || errors.Is(err, task.ErrUnavailable) || errors.Is(err, task.ErrThrottled)
		if !away || ctx.Err() != nil {
			return err
		}
		w.sayOnce(fmt.Sprintf("The service at %s is away. Waiting for it to come back.", w.serviceURL()))
		select {
		case <-time.After(outagePause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// keepLooking only informs, so it drops errors: the wait itself meets the same ones.
func (w *watcher) keepLooking(ctx context.Context, id string) {
	var progress <-chan time.Time
	if w.onCounts != nil {
		progress = time.Tick(progressInterval)
	}
	pause := firstExplainPause
	for explain := time.After(pause); ; {
		select {
		case <-ctx.Done():
			return
		case <-progress:
			if t, err := w.client.Get(ctx, id); err == nil && t.FanOut != nil {
				w.onCounts(t.FanOut)
			}
		case <-explain:
			if t, err := w.client.Get(ctx, id); err == nil {
				w.explain(ctx, t)
			}
			pause = min(2*pause, longestExplainPause)
			explain = time.After(pause)
		}
	}
}

func (w *watcher) explain(ctx context.Context, t task.Task) {
	if f := t.FanOut; t.State == task.Waiting && f != nil && f.Succeeded+f.Failed == 0 {
		// While no member has ended, the first one speaks for the rest.
		for member, err := range w.client.Members(ctx, t.TaskID, client.MemberOptions{}) {
			if err == nil && member.State == task.Queued {
				t.State, t.Program, t.WaitReason, t.Error = member.State, f.Program, member.WaitReason, member.Error
			}
			break
		}
	}
	switch {
	case t.State != task.Queued:
	case t.WaitReason == task.WaitRetryDelay:
		w.sayOnce("Waiting for a retry after: " + display.Brief(failureText(t.Error)))
	default:
		w.sayOnce("Waiting for " + waitCause(t) + ".")
	}
}

func (w *watcher) sayOnce(text string) {
	if _, said := w.said.LoadOrStore(text, true); !said {
		w.bar.Clear()
		w.warnf("%s", text)
	}
}

// awaitOne waits for a task that the service has already shown, with a bar if it is a fan-out.
func (a *app) awaitOne(ctx context.Context, c *client.Client, t task.Task) (task.Task, error) {
	w := &watcher{app: a, client: c, bar: &display.Progress{}}
	if t.State == task.Waiting && t.FanOut != nil && a.notes.IsTerminal() {
		w.bar = a.notes.Progress("members", t.FanOut.Total)
		w.onCounts = func(f *task.FanOutStatus) {
			if f.Failed > 0 {
				w.bar.Label(fmt.Sprintf("members (%d failed)", f.Failed))
			}
			w.bar.Set(f.Succeeded + f.Failed + f.Cancelled)
		}
	}
	defer w.bar.Clear()
	ended, err := w.await(ctx, t.TaskID)
	if errors.Is(err, context.Canceled) {
		err = withHint(err, fmt.Sprintf(`The task goes on. "errand get %s --wait" follows it, and "errand cancel" stops it.`, t.TaskID))
	}
	return ended, err
}

// verdict is nil for a task that succeeded.
func verdict(t task.Task) error {
	hint := fmt.Sprintf(`"errand retry %s" runs it again.`, t.TaskID)
	switch t.State {
	case task.Succeeded:
		return nil
	case task.Cancelled:
		return withHint(errors.New("the task was cancelled"), hint)
	default:
		return withHint(fmt.Errorf("the task failed: %s", failureText(t.Error)), hint)
	}
}

// callEach makes a call for each item, several at a time, and hands the answers
// to use in the order of the items. It stops at the first error that use returns.
func callEach[T any](items []T, call func(T) (task.Task, error), use func(T, task.Task, error) error) error {
	for group := range slices.Chunk(items, parallelCalls) {
		answers, errs := make([]task.Task, len(group)), make([]error, len(group))
		var calls sync.WaitGroup
		for i, item := range group {
			calls.Go(func() { answers[i], errs[i] = call(item) })
		}
		calls.Wait()
		for i, item := range group {
			if err := use(item, answers[i], errs[i]); err != nil {
				return err
			}
		}
	}
	return nil
}
