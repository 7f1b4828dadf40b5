package sim

import (
	"context"
	"errors"
	"time"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// maxTurns bounds the fan-outs and continuations of one task, so that it ends.
const maxTurns = 3

var (
	workerDied     = newEvent("a worker dies during an attempt")
	workerStalled  = newEvent("a worker stalls past its window")
	workerHung     = newEvent("a hung handler keeps beating")
	beatRefused    = newEvent("a stale lease beats")
	settleRefused  = newEvent("a stale lease settles")
	settleOvertook = newEvent("a stale lease settles while its replacement runs")
	settleRepeated = newEvent("an outcome is sent again")
	outcomeRefused = newEvent("an outcome is refused, and a failure is recorded instead")
	membersRead    = newEvent("a handler reads its members")
)

// handler is a worker's part in one attempt.
type handler struct {
	*actor
	attempt *attempt
	held    tasks.Lease
}

func (h handler) run() {
	if h.attempt.given.FanOut != nil && !h.readMembers() {
		return
	}
	beats := oneOf(h.dice, 0, 0, 0, 0, 1, 2)
	if h.chance(h.habits.trouble) {
		switch h.IntN(6) {
		case 0:
			h.count(workerDied)
			h.boot()
			return
		case 1:
			h.count(workerHung)
			beats = int(h.attempt.unit.timeout/(window/4)) + 1
		default:
			h.count(workerStalled)
			h.stall(h.overtaken)
		}
	}
	for range beats {
		// A worker that is told of its loss may answer all the same.
		if err := h.beat(); errors.Is(err, errCrashed) || (isRefusal(err) && h.chance(0.5)) {
			return
		} else if isRefusal(err) {
			break
		}
	}
	h.sleep(h.upTo(time.Second))
	o := h.newOutcome()
	if err := h.settle(o); errors.Is(err, task.ErrInvalidInput) {
		h.count(outcomeRefused)
		_ = h.settle(&outcome{Outcome: task.Outcome{Kind: task.OutcomeFailed, Error: "refused", Retryable: new(false)}})
	} else if err == nil && h.chance(0.05) {
		h.count(settleRepeated)
		_ = h.settle(o)
	}
}

func (h handler) overtaken() bool {
	u := h.attempt.unit
	return u.latest() != h.attempt && u.state == task.Running
}

// readMembers reports whether the process is still alive.
func (h handler) readMembers() bool {
	u := h.attempt.unit
	joined := u.fanOut
	var members []task.Member
	err := h.perform("read the members", &intent{}, func(ctx context.Context) (err error) {
		members, err = readAll(func(paging tasks.Paging) (request.Page[task.Member], error) {
			return h.engine.LeaseMembers(ctx, h.held, u.family.id, tasks.MemberFilter{}, paging)
		})
		return err
	})
	if err == nil && h.attempt.kind == "" {
		h.count(membersRead)
		h.audit.checkMembers(u, joined, members)
	}
	return !errors.Is(err, errCrashed)
}

func (h handler) beat() error {
	h.sleep(window / 4)
	in := &intent{holder: h.attempt}
	if h.chance(0.4) {
		in.checkpoint = h.newPayload(h.habits.blobs)
	}
	err := h.perform("beat for "+h.attempt.unit.name, in, func(ctx context.Context) error {
		return h.engine.Heartbeat(ctx, h.held, in.checkpoint)
	})
	if isRefusal(err) {
		h.count(beatRefused)
	}
	if (err == nil && !in.applied) || (isRefusal(err) && h.attempt.kind == "") {
		h.failf("wrong reply: a beat for %s answered %v", h.attempt.unit.name, err)
	}
	return err
}

// settle goes on after a crash half of the time, as a remote worker does after its API's.
func (h handler) settle(o *outcome) error {
	u := h.attempt.unit
	for {
		if h.overtaken() {
			h.count(settleOvertook)
		}
		err := h.perform("settle "+u.name+" as "+string(o.Kind), &intent{holder: h.attempt, outcome: o}, func(ctx context.Context) error {
			return h.send(ctx, o.Outcome)
		})
		recorded := h.attempt.settled == o
		switch {
		case err == nil && !recorded:
			h.failf("lost: an outcome for %s is acknowledged, and not recorded", u.name)
		case errors.Is(err, task.ErrLeaseLost):
			h.count(settleRefused)
			if h.attempt.kind == "" || (recorded && u.latest() == h.attempt && u.run == u.family.task.run) {
				h.failf("wrong reply: an outcome for %s is refused, and its lease stands", u.name)
			}
		case isRefusal(err) && o.plan != nil && o.FanOut.Pages != nil:
		case isRefusal(err):
			h.failf("wrong reply: an outcome for %s is refused: %v", u.name, err)
		}
		if err == nil || isRefusal(err) || (errors.Is(err, errCrashed) && h.chance(0.5)) {
			return err
		}
		h.sleep(h.upTo(2 * time.Second))
	}
}

func (h handler) send(ctx context.Context, o task.Outcome) error {
	if err := request.CheckOutcome(&o); err != nil {
		return err
	}
	return h.engine.Settle(ctx, h.held, o)
}

func (h handler) newOutcome() *outcome {
	o := &outcome{}
	u := h.attempt.unit
	switch {
	case h.chance(h.habits.failures):
		o.Kind, o.Error, o.Retryable = task.OutcomeFailed, "it broke", oneOf(h.dice, nil, nil, new(false))
		if o.Retryable == nil && h.chance(0.3) {
			o.RetryAfterMS = new(h.newDelay().Milliseconds())
		}
	case h.chance(h.habits.snoozes):
		o.Kind, o.DelayMS = task.OutcomeSnoozed, h.newDelay().Milliseconds()
	case u.memberOf != nil || u.family.turns == maxTurns || !h.chance(h.habits.turns):
		o.Kind, o.Result = task.OutcomeSucceeded, h.newPayload(h.habits.blobs)
		return o
	case h.chance(0.4):
		u.family.turns++
		o.Kind, o.Data = task.OutcomeContinued, h.newPayload(h.habits.blobs)
		return o
	default:
		u.family.turns++
		o.Kind, o.plan = task.OutcomeFanOut, h.newPlan()
		if o.FanOut = new(o.plan.request()); h.chance(0.05) {
			h.spoil(o.FanOut)
		}
	}
	if h.chance(0.5) {
		o.Checkpoint = h.newPayload(h.habits.blobs)
	}
	return o
}

// spoil makes a fan-out that is refused only after some of it is stored: its last page was never uploaded.
func (h handler) spoil(f *task.FanOut) {
	_ = h.perform("upload", &intent{}, func(ctx context.Context) error { return h.upload(ctx, f) })
	f.Items, f.Pages = nil, append(f.Pages, h.backend.NewNonce())
}
