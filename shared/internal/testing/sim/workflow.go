package sim

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

const (
	flowNamespace = "workflows"
	flowTimeout   = 2 * time.Minute
)

var (
	flowProgram = task.Program{ID: "workflow", Version: usualVersion}

	signalRepeated   = newEvent("a signal is repeated with its key")
	signalRefused    = newEvent("a signal comes after its task has ended")
	flowRetryRefused = newEvent("a retry of a workflow is refused")
)

var _ = addKind("workflow", 30, 2, func(w *world) kind {
	a := &workflowAudit{
		world: w, table: durable.Register(w.reader.Backend, durable.Kind[rules.Task]{}),
		scripts: map[string]*flowScript{}, flows: map[port.Key]*flow{}, starts: map[string]*flowStart{}, fanOuts: map[string]*flowStep{},
		attempts: map[*intent]*flowAttempt{}, stepsKeys: map[string]bool{},
	}
	return kind{
		workload: a.workload, programs: map[string]func(*job) task.Outcome{flowProgram.ID: a.handle},
		written: a.written, deleted: a.deleted, answered: a.answered, checkAllEnded: a.checkAllEnded,
	}
})

// workflowClient is an actor that submits, signals or operates workflows.
type workflowClient struct {
	*actor
	audit *workflowAudit
}

// The requests about a workflow, besides a *flowScript to submit.
type (
	flowCancel struct{ *flow }
	flowUndo   struct{ *flow }
	flowRetry  struct {
		*flow
		task.Retry
	}
	flowSignal struct {
		to       *flow
		name     string
		data     json.RawMessage
		key      string
		accepted bool
	}
)

func (a *workflowAudit) workload() {
	roles := []func(workflowClient){workflowClient.submit, workflowClient.answerWaits, workflowClient.runHeldUndos}
	for _, role := range []func(workflowClient){
		workflowClient.signalSome, workflowClient.cancelSome, workflowClient.retrySome, workflowClient.cancelAsChildWins,
	} {
		if a.chance(0.6) {
			roles = append(roles, role)
		}
	}
	for _, role := range roles {
		a.spawn("client", func(self *actor) { role(workflowClient{self, a}) })
	}
}

func (a workflowClient) submit() {
	script := a.audit.newScript(a.between(2, 6), a.between(1, 2), false)
	submission := task.SubmitTask{
		TenantID: "w", Namespace: flowNamespace, Queue: oneOf(a.random, a.behaviour.queues...), Program: flowProgram, Data: script.data,
		RetryPolicy: a.audit.newPolicy(), AttemptTimeoutMS: flowTimeout.Milliseconds(),
	}
	err := a.performUntilAnswered("submit a workflow", &intent{request: script}, func(ctx context.Context) error {
		_, _, err := a.Tasks.Submit(ctx, &submission, tasks.Options{IdempotencyKey: "key"})
		return err
	})
	if err != nil || len(a.audit.all) == 0 {
		a.failf("lost: the submission of a workflow answered %v, and none is stored", err)
	}
}

// awaitFlow waits until some task is wanted, and returns one such. Half of the time it takes the oldest, which has most to go wrong.
func (a workflowClient) awaitFlow(wanted func(*flow) bool) *flow {
	for {
		found := slices.DeleteFunc(slices.Clone(a.audit.all), func(f *flow) bool { return f.removed || f.memberOf != nil || !wanted(f) })
		if len(found) > 0 {
			return oneOf(a.random, found[0], oneOf(a.random, found...))
		}
		a.await(&a.audit.changed)
	}
}

// letWritesPass makes the actor's next call come just after a write, when there is most to race with.
func (a workflowClient) letWritesPass(most int) {
	for range a.between(0, most) {
		a.await(&a.audit.changed)
	}
}

// answerWaits signals each wait that has no timeout, so that every workflow can end.
func (a workflowClient) answerWaits() {
	endless := func(s *flowStep) bool { return s.pending() && s.Signal != "" && s.TimeoutMS == nil }
	for {
		f := a.awaitFlow(func(f *flow) bool { return !f.ended() && slices.ContainsFunc(f.steps, endless) })
		name := f.steps[slices.IndexFunc(f.steps, endless)].Signal
		a.sleep(a.upTo(oneOf(a.random, 0, 4*a.conditions.latency, time.Minute)))
		a.signal(f, name)
	}
}

// signalSome sends signals whether or not they are waited for, some just as a wait times out, and repeats old ones.
func (a workflowClient) signalSome() {
	var keyed []*flowSignal
	count := oneOf(a.random, 1, 2, 3, 3, 12) // With 12, the keys of the first ones leave the task's record.
	for range count {
		if count < 12 {
			a.letWritesPass(6)
		}
		f := a.awaitFlow(func(f *flow) bool { return !f.ended() })
		name := oneOf(a.random, flowSignals...)
		i := slices.IndexFunc(f.steps, func(s *flowStep) bool { return s.pending() && s.Signal != "" && s.TimeoutMS != nil })
		if i >= 0 && count < 12 {
			name = f.steps[i].Signal
			a.sleep(min(f.steps[i].earliestEnd-a.ownTime()-a.upTo(3*a.conditions.latency), time.Hour))
		}
		if s := a.signal(f, name); s.key != "" && s.accepted {
			keyed = append(keyed, s)
		}
	}
	if len(keyed) > 0 {
		a.count(signalRepeated)
		a.send(keyed[0])
	}
}

func (a workflowClient) signal(f *flow, name string) *flowSignal {
	s := &flowSignal{to: f, name: name, data: a.newPayload(a.behaviour.blobs)}
	if a.chance(0.8) {
		s.key = "k" + strconv.Itoa(a.behaviour.payloads)
	}
	a.send(s)
	return s
}

// send repeats only a signal that has a key.
func (a workflowClient) send(s *flowSignal) {
	perform := a.perform
	if s.key != "" {
		perform = a.performUntilAnswered
	}
	ends := s.to.ends
	wasEnded := s.to.ended()
	err := perform("signal "+s.to.name, &intent{request: s}, func(ctx context.Context) error {
		return a.Tasks.Signal(ctx, tasks.Scope{}, s.to.id, task.Signal{Name: s.name, Data: s.data}, s.key)
	})
	switch {
	case err == nil && !s.accepted:
		a.failf("signal lost: a signal for %s is acknowledged, and not stored", s.to.name)
	case errors.Is(err, task.ErrConflict) && !s.accepted && (wasEnded || s.to.ends > ends):
		a.count(signalRefused)
	case isRefusal(err) && !a.expired(s.to, err):
		a.failf("wrong reply: a signal for %s is refused: %v", s.to.name, err)
	}
}

func (a workflowClient) expired(f *flow, err error) bool {
	return errors.Is(err, task.ErrNotFound) && f.ended() && a.now+a.conditions.skew >= f.endedAt+retention
}

func (a workflowClient) cancelSome() {
	for range a.between(1, 2) {
		a.letWritesPass(oneOf(a.random, 6, 15, 40))
		a.cancel(a.awaitFlow(func(f *flow) bool { return !f.ended() }))
	}
}

// cancelAsChildWins cancels a task while the success of a child that would win an any is on its way, and then retries it.
func (a workflowClient) cancelAsChildWins() {
	f := a.awaitFlow(func(f *flow) bool {
		return !f.ended() && !f.isChild() && slices.ContainsFunc(f.steps, func(s *flowStep) bool {
			return s.pending() && s.Call != nil && s.start.task != nil && s.start.task.stored.State == task.Succeeded &&
				slices.ContainsFunc(f.steps, func(race *flowStep) bool { return race.pending() && slices.Contains(race.Any, s.Name) })
		})
	})
	if a.cancel(f); f.stored.State == task.Cancelled {
		a.retry(f, task.Retry{RunID: f.stored.RunID})
	}
}

func (a workflowClient) cancel(f *flow) {
	ends := f.ends
	err := a.performUntilAnswered("cancel "+f.name, &intent{request: flowCancel{f}}, func(ctx context.Context) error {
		_, err := a.Tasks.Cancel(ctx, tasks.Scope{}, f.id)
		return err
	})
	if err != nil || f.ends == ends {
		a.failf("wrong reply: %s is %s after a cancel that answered %v", f.name, f.stored.State, err)
	}
}

func (a workflowClient) retrySome() {
	for range a.between(1, 3) {
		f := a.awaitFlow(func(f *flow) bool { return f.ended() && f.stored.State != task.Succeeded && !f.isChild() })
		request := task.Retry{RunID: f.stored.RunID, Fresh: a.chance(0.2)}
		if !request.Fresh && len(f.steps) > 0 && a.chance(0.25) {
			request.FromStep = oneOf(a.random, f.steps...).Name
		}
		a.sleep(a.upTo(oneOf(a.random, 0, 5*time.Second, 2*time.Minute)))
		// A retry is unavailable until the task's work has stopped, which can take longer than a client keeps asking.
		for f.stored.Busy() && (a.chance(0.9) || a.lostMessage) {
			a.await(&a.audit.changed)
		}
		a.retry(f, request)
	}
}

func (a workflowClient) retry(f *flow, request task.Retry) {
	for range 5 {
		undoing := f.undo == task.UndoRunning
		err := a.perform("retry "+f.name, &intent{request: flowRetry{f, request}}, func(ctx context.Context) error {
			_, err := a.Tasks.Retry(ctx, tasks.Scope{}, f.id, request)
			return err
		})
		switch {
		case f.stored.RunID != request.RunID || a.expired(f, err):
			return
		case errors.Is(err, task.ErrConflict) && (undoing || f.undo == task.UndoRunning || (!request.Fresh && f.mayRefuseRetry())):
			a.count(flowRetryRefused)
			return
		case err == nil || isRefusal(err):
			a.failf("wrong reply: %s is still in the run %s after a retry that answered %v", f.name, request.RunID, err)
		}
		a.sleep(a.upTo(window))
	}
}

// runHeldUndos decides for the undos of each task that holds some, unless a retry comes first.
func (a workflowClient) runHeldUndos() {
	for {
		f := a.awaitFlow(func(f *flow) bool { return f.undo == task.UndoHeld })
		run := f.stored.RunID
		a.sleep(a.upTo(oneOf(a.random, 5*time.Second, 5*time.Minute, 2*retention)))
		err := a.performUntilAnswered("undo "+f.name, &intent{request: flowUndo{f}}, func(ctx context.Context) error {
			_, err := a.Tasks.Undo(ctx, tasks.Scope{}, f.id)
			return err
		})
		if f.stored.RunID == run && (err != nil || f.undo == task.UndoHeld) {
			a.failf("wrong reply: the undos of %s are %s after a request that answered %v", f.name, f.undo, err)
		}
	}
}
