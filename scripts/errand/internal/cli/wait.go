package cli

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
	// A waiting command asks why its task has not started after firstExplainPause, and then every explainPause.
	firstExplainPause = 2 * time.Second
	explainPause      = 30 * time.Second
	outagePause       = time.Second
	// parallelCalls bounds the requests of a command that works through many tasks.
	// On AWS each occupies a Lambda instance, and a new account may have only 10.
	parallelCalls = 4
)

// Watcher waits for tasks, and tells the user what holds them up. It is safe
// for concurrent use.
type Watcher struct {
	*App
	Client *client.Client
	// Bar is taken off the screen before each note.
	Bar *display.Progress
	// onCounts, if set, is given a fan-out's counts now and then.
	onCounts func(*task.FanOutStatus)
	// showsProgress is set if Bar shows the progress that the handler reports.
	showsProgress bool

	said sync.Map
}

// Watch returns a Watcher that shows no progress bar.
func (a *App) Watch(c *client.Client) *Watcher {
	return &Watcher{App: a, Client: c, Bar: &display.Progress{}}
}

// Await returns a task once it has ended, however often the service restarts.
func (w *Watcher) Await(ctx context.Context, id string) (ended task.Task, err error) {
	reporting, stopReporting := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	defer reporter.Wait()
	defer stopReporting()
	reporter.Go(func() { w.reportProgress(reporting, id) })

	wait := w.Client.Wait
	if w.showsProgress {
		wait = w.followProgress
	}
	err = w.RetryOutages(ctx, func() (err error) {
		ended, err = wait(ctx, id)
		return err
	})
	return ended, err
}

// RetryOutages repeats a call for as long as the service is unreachable or overloaded.
// The client by itself gives up after some seconds.
func (w *Watcher) RetryOutages(ctx context.Context, call func() error) error {
	for {
		err := call()
		away := errors.Is(err, client.ErrUnreachable) || errors.Is(err, task.ErrUnavailable) || errors.Is(err, task.ErrThrottled)
		if !away || ctx.Err() != nil {
			return err
		}
		w.SayOnce(fmt.Sprintf("The service at %s is away. Waiting for it to come back.", w.ServiceURL()))
		select {
		case <-time.After(outagePause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// reportProgress tells the user how a task is doing until ctx ends. It drops errors, since Await gets the same ones.
func (w *Watcher) reportProgress(ctx context.Context, id string) {
	var progress <-chan time.Time
	if w.onCounts != nil {
		progress = time.Tick(progressInterval)
	}
	for explain := time.After(firstExplainPause); ; {
		select {
		case <-ctx.Done():
			return
		case <-progress:
			if t, err := w.Client.Get(ctx, id); err == nil && t.FanOut != nil {
				w.onCounts(t.FanOut)
			}
		case <-explain:
			if t, err := w.Client.Get(ctx, id); err == nil {
				w.explain(ctx, t)
			}
			explain = time.After(explainPause)
		}
	}
}

func (w *Watcher) explain(ctx context.Context, t task.Task) {
	if f := t.FanOut; t.WaitReason == task.WaitMembers && f != nil && f.Succeeded+f.Failed == 0 {
		// No member has ended yet, so report why the first one waits.
		for member, err := range w.Client.Members(ctx, t.TaskID, client.MemberOptions{}) {
			if err == nil && member.State == task.Queued {
				t.State, t.Program, t.WaitReason, t.Error = member.State, f.Program, member.WaitReason, member.Error
			}
			break
		}
	}
	switch t.WaitReason {
	case "", task.WaitMembers:
	case task.WaitRetryDelay:
		w.SayOnce("Waiting for a retry after: " + display.Brief(FailureText(t.Error)))
	default:
		w.SayOnce("Waiting for " + waitCause(t) + ".")
	}
}

// SayOnce prints a warning unless this Watcher has printed it before.
func (w *Watcher) SayOnce(text string) {
	if _, said := w.said.LoadOrStore(text, true); !said {
		w.Bar.Clear()
		w.Warnf("%s", text)
	}
}

// AwaitOne waits for t to end. On a terminal it shows a fan-out's progress, or the handler's, as a bar.
func (a *App) AwaitOne(ctx context.Context, c *client.Client, t task.Task) (task.Task, error) {
	w := a.Watch(c)
	if t.WaitReason == task.WaitMembers && t.FanOut != nil && a.Notes.IsTerminal() {
		w.Bar = a.Notes.Progress("members", t.FanOut.Total)
		w.onCounts = func(f *task.FanOutStatus) {
			if f.Failed > 0 {
				w.Bar.Label(fmt.Sprintf("members (%d failed)", f.Failed))
			}
			w.Bar.Set(f.Succeeded + f.Failed + f.Cancelled)
		}
	} else if a.Notes.IsTerminal() {
		w.Bar, w.showsProgress = a.Notes.LaterProgress(), true
	}
	defer w.Bar.Clear()
	ended, err := w.Await(ctx, t.TaskID)
	if errors.Is(err, context.Canceled) {
		err = WithHint(err, fmt.Sprintf(`The task goes on. "errand get %s --wait" follows it, and "errand cancel" stops it.`, t.TaskID))
	}
	return ended, err
}

// CallEach makes a call for each item, several at a time, and hands the answers
// to use in the order of the items. It stops at the first error that use returns.
func CallEach[T any](items []T, call func(T) (task.Task, error), use func(T, task.Task, error) error) error {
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
