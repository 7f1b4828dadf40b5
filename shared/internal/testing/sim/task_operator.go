package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

var (
	retryRepeated = newEvent("a retry names a run that is over")
	retryExpired  = newEvent("a retry comes after retention")
)

// cancelling is the request to cancel the task with this id.
type cancelling string

// awaitTask waits until some stored task is wanted, and returns one such.
func (a taskClient) awaitTask(wanted func(*unit) bool) *family {
	for {
		found := slices.DeleteFunc(slices.Clone(a.audit.families), func(f *family) bool { return f.removed || !wanted(f.task) })
		if len(found) > 0 {
			return oneOf(a.random, found...)
		}
		a.await(&a.audit.changed)
	}
}

// cancelSome cancels just after a change of state, when there is most to race with.
func (a taskClient) cancelSome() {
	for range a.between(1, 3) {
		for range a.between(1, oneOf(a.random, 3, 10, 60)) {
			a.await(&a.audit.changed)
		}
		f := a.awaitTask((*unit).busy)
		a.checkProgress(f)
		var reply task.Task
		err := a.performUntilAnswered("cancel "+f.task.name, &intent{request: cancelling(f.id)}, func(ctx context.Context) (err error) {
			reply, err = a.Tasks.Cancel(ctx, tasks.Scope{}, f.id)
			return err
		})
		if err != nil || (reply.RunID == f.task.run && !f.task.state.Ended() && reply.State.Ended()) {
			a.failf("wrong reply: %s is %s after a cancel that answered %s, %v", f.task.name, f.task.state, reply.State, err)
		}
	}
}

// checkProgress reads the live counts of a fan-out, which may be behind and never ahead.
func (a taskClient) checkProgress(f *family) {
	var view task.Task
	running := f.task.fanOut
	err := a.perform("get "+f.task.name, &intent{}, func(ctx context.Context) (err error) {
		view, err = a.Tasks.Get(ctx, tasks.Scope{}, f.id, 0)
		return err
	})
	if got := view.FanOut; err == nil && running != nil && running == f.task.fanOut &&
		(got.Pending < 0 || got.Active > running.limit ||
			got.Succeeded > running.count(task.Succeeded) || got.Failed > running.count(task.Failed)) {
		a.failf("wrong counts: %s shows %+v", f.task.name, *got)
	}
}

func (a taskClient) retrySome() {
	for range a.between(1, 2) {
		f := a.awaitTask(func(u *unit) bool { return u.state.Ended() && (u.state != task.Succeeded || u.fanOut.hasWorkLeft()) })
		run := f.task.run
		for range a.between(1, 2) {
			a.sleep(a.upTo(oneOf(a.random, 0, 5*time.Second, 2*time.Minute)))
			a.retry(f, run)
		}
	}
}

func (a taskClient) retry(f *family, run string) {
	if run != f.task.run {
		a.count(retryRepeated)
	}
	request := task.Retry{RunID: run, Fresh: a.chance(0.25), ProgramVersion: oneOf(a.random, "", "", newerVersion)}
	err := a.performUntilAnswered("retry "+f.task.name, &intent{request: &request}, func(ctx context.Context) error {
		_, err := a.Tasks.Retry(ctx, tasks.Scope{}, f.id, request)
		return err
	})
	switch u := f.task; {
	case errors.Is(err, task.ErrNotFound):
		a.count(retryExpired)
		if !f.removed && u.run == run && a.ownTime() < u.endedAt+retention {
			a.failf("lost: %s is not found within its retention", u.name)
		}
	case u.run != run || f.removed:
	case err == nil || u.state != task.Succeeded || u.fanOut.hasWorkLeft():
		a.failf("wrong reply: %s is still in the run %s after a retry that answered %v", u.name, run, err)
	}
}

// returnAtExpiry retries or resubmits a task while the sweeper is removing it.
func (a taskClient) returnAtExpiry() {
	f := a.awaitTask(func(u *unit) bool { return u.state.Ended() })
	run := f.task.run
	a.audit.expiring[a.actor] = f
	a.sleep(f.task.endedAt + retention - a.now + a.upTo(oneOf(a.random, 10*a.conditions.latency, sweepPeriod)) - 5*a.conditions.latency)
	if a.chance(0.5) {
		a.retry(f, run)
	} else {
		a.submit(f.request)
	}
}
