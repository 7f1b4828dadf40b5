package sim

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// errProcessGone answers the executor of a process that has died. It makes the executor give up at once.
var errProcessGone = task.ErrLeaseLost.Problemf("the process has died")

var (
	programDeclined = newEvent("a worker lacks a program")
	idleFrame       = newEvent("a frame starts nothing")
	settleRepeated  = newEvent("an outcome is sent again")
)

// workerProcess is one life of a worker's executor. It implements executor.Tasks: the executor calls
// it from goroutines, and it makes each call in an actor, where the call meets faults and audits.
type workerProcess struct {
	worker   *worker
	executor *executor.Direct
	// delivery is the message in hand, and stop is the graceful stop of its work.
	delivery port.Delivery
	stop     func()
	// claims holds the call that claimed each lease, by its token.
	claims map[string]*intent
	// spare holds the actors that have no call to make. There are several, since heartbeats go on during other calls.
	spare []*callActor

	dead bool
	// While cutOff is above zero, calls wait in reconnected.
	cutOff      int
	reconnected waitList
}

// callActor is an actor that does one piece of work after another for a workerProcess.
type callActor struct {
	*actor
	work func()
}

// inActor is for goroutines. It runs work in an actor with the worker's name and clock, and returns its error.
func (p *workerProcess) inActor(ctx context.Context, name string, work func(*actor) error) error {
	w := p.worker
	return w.submit(ctx, name, func(done chan<- error) {
		c := &callActor{}
		// Each actor has caches of its own, as the instances of the API have, and a call may reach any of them.
		if n := len(p.spare); n > 1 || (n == 1 && w.chance(0.9)) {
			i := w.IntN(n)
			c = p.spare[i]
			p.spare = slices.Delete(p.spare, i, i+1)
		} else {
			c.actor = w.newActor(w.name, w.skew, func(a *actor) {
				for ; ; a.park() {
					c.work()
					p.spare = append(p.spare, c)
				}
			})
		}
		c.work = func() { done <- work(c.actor) }
		c.resume()
	})
}

// call makes one of the executor's calls. A crash in it takes the executor along half of the
// time. Otherwise the executor carries on, as a remote worker does after a crash of the API.
func (p *workerProcess) call(a *actor, what string, in *intent, call func() error) error {
	for p.cutOff > 0 {
		a.await(&p.reconnected)
	}
	if p.dead {
		return errProcessGone
	}
	err := a.perform(what, in, func(context.Context) error { return call() })
	for _, k := range a.kinds {
		if k.answered != nil {
			k.answered(in, err)
		}
	}
	p.dead = p.dead || (errors.Is(err, errCrashed) && a.chance(0.5))
	return err
}

func (p *workerProcess) Accept(
	ctx context.Context, queue string, frame task.DispatchRequest, has func(task.Program) bool,
) (*tasks.Claimed, error) {
	var claimed *tasks.Claimed
	err := p.inActor(ctx, "accept", func(a *actor) error {
		in := &intent{accept: &frame}
		err := p.call(a, "accept", in, func() (err error) {
			claimed, err = a.Tasks.Accept(ctx, queue, frame, func(program task.Program) bool {
				if !has(program) {
					a.count(programDeclined)
				}
				return has(program)
			})
			if claimed != nil {
				in.claimed, p.claims[claimed.Lease] = &claimed.Claim, in
			} else if err == nil {
				a.count(idleFrame)
			}
			return err
		})
		if err == nil && !p.worker.onLambda && !a.deleteMessage(queue, p.delivery) {
			p.dead, err = true, errProcessGone
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return claimed, nil
}

func (p *workerProcess) ReportProgress(ctx context.Context, lease tasks.Lease, progress task.Progress) error {
	return p.inActor(ctx, "beat", func(a *actor) error {
		in := &intent{under: p.claims[lease.String()]}
		return p.call(a, "beat", in, func() error { return a.Tasks.ReportProgress(ctx, lease, progress) })
	})
}

func (p *workerProcess) Heartbeat(ctx context.Context, lease tasks.Lease, checkpoint json.RawMessage) error {
	return p.inActor(ctx, "beat", func(a *actor) error {
		in := &intent{under: p.claims[lease.String()], checkpoint: checkpoint}
		return p.call(a, "beat", in, func() error { return a.Tasks.Heartbeat(ctx, lease, checkpoint) })
	})
}

func (p *workerProcess) Settle(ctx context.Context, lease tasks.Lease, outcome task.Outcome) error {
	if outcome.Kind == task.OutcomeFailed {
		outcome.Error = "it broke" // The executor's text names whichever of two timers fired first, which is by chance if they tie.
	}
	return p.inActor(ctx, "settle", func(a *actor) error {
		in := &intent{under: p.claims[lease.String()], outcome: &outcome}
		err := p.call(a, "settle as "+string(outcome.Kind), in, func() error { return a.Tasks.Settle(ctx, lease, outcome) })
		if err == nil && a.chance(0.05) {
			a.count(settleRepeated)
			return errInjected
		}
		return err
	})
}

func (p *workerProcess) LeaseMembers(
	ctx context.Context, lease tasks.Lease, id string, filter tasks.MemberFilter, paging tasks.Paging,
) (page request.Page[task.Member], err error) {
	paging.Limit = pageLimit
	err = p.inActor(ctx, "members", func(a *actor) error {
		return p.call(a, "read the members", &intent{}, func() (err error) {
			page, err = a.Tasks.LeaseMembers(ctx, lease, id, filter, paging)
			return err
		})
	})
	return page, err
}

func (p *workerProcess) StoreSteps(ctx context.Context, lease tasks.Lease, entries []task.StepEntry) (stored []task.Step, err error) {
	err = p.inActor(ctx, "store steps", func(a *actor) (err error) {
		stored, err = p.storeSteps(ctx, a, lease, entries)
		return err
	})
	return stored, err
}

func (p *workerProcess) storeSteps(
	ctx context.Context, a *actor, lease tasks.Lease, entries []task.StepEntry,
) (stored []task.Step, err error) {
	err = p.call(a, "store steps", &intent{under: p.claims[lease.String()], steps: entries}, func() (err error) {
		stored, err = a.Tasks.StoreSteps(ctx, lease, entries)
		return err
	})
	return stored, err
}

func (p *workerProcess) LeaseSteps(
	ctx context.Context, lease tasks.Lease, id string, paging tasks.Paging,
) (page request.Page[task.Step], err error) {
	err = p.inActor(ctx, "read steps", func(a *actor) error {
		return p.call(a, "read the steps", &intent{}, func() (err error) {
			page, err = a.Tasks.LeaseSteps(ctx, lease, id, paging)
			return err
		})
	})
	return page, err
}

// Watch reports nothing, since only other processes cancel a worker's tasks.
func (*workerProcess) Watch(tasks.Lease) (<-chan struct{}, func()) { return nil, func() {} }
