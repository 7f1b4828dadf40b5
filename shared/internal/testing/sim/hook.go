package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/hooks"
	"github.com/errand/errand/shared/internal/hooks/delivery"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const (
	hookNamespace = "hooks"
	// A client submits tasks of originProgram, and the hook starts those of followUpProgram.
	originProgram, followUpProgram = "origin", "follow-up"
)

var (
	receiverRefused = newEvent("a receiver refuses an event")
	receiverCutOff  = newEvent("a receiver takes an event, and its reply is lost")
)

// The deployment has two hooks for every event in hookNamespace: one calls a URL, and the other starts a task.
var _ = addKind("hook", 5, 2, func(w *world) kind {
	a := newHookAudit(w)
	return kind{
		workload: a.workload, deliver: a.deliverToRunner, written: a.written, checkAllEnded: a.checkAllEnded,
		removedUnder: func(by *actor) bool { return a.runners != nil && a.runners.removedUnder(by) },
		programs: map[string]func(*job) task.Outcome{
			originProgram: endSomehow, followUpProgram: endSomehow, hooks.DeliveryProgram.ID: a.deliver,
		},
	}
})

func (a *hookAudit) workload() {
	queue := oneOf(a.random, a.behaviour.queues...)
	for _, hook := range [][2]string{
		{"call", `{"url":"https://receiver.invalid/"}`},
		{"start", fmt.Sprintf(`{"task":{"queue":%q,"program":{"id":%q,"version":%q}}}`, queue, followUpProgram, usualVersion)},
	} {
		spec, err := request.Hook(fmt.Appendf(nil, `{"on":["succeeded","failed","cancelled","pipeline_halted","pipeline_row"],
			"match":{"namespace":%q,"row":{"wanted":true}},"to":%s}`, hookNamespace, hook[1]))
		if err == nil {
			// The reader writes past the inventory, so the hooks may outlast the run.
			_, _, err = a.reader.Hooks.Put(context.Background(), hook[0], spec)
		}
		if err != nil {
			panic(err)
		}
	}
	if a.idleWorkers[durable.BuiltInQueue] == nil {
		a.idleWorkers[durable.BuiltInQueue] = &waitList{}
	}
	for range a.between(1, 2) {
		a.spawn("worker", func(self *actor) {
			(&worker{actor: self, queue: durable.BuiltInQueue, onLambda: self.chance(0.5)}).serve()
		})
	}
	// The audit of the kind "pipeline" follows every pipeline, so this kind has one only when it is alone.
	if len(a.kinds) == 1 && a.chance(0.5) {
		a.startPipeline(queue)
		return
	}
	for i := range a.between(1, 3) {
		a.spawn("client", func(self *actor) { submitAndOperate(self, queue, i) })
	}
}

// submitAndOperate submits one task, and then cancels and retries it at random.
func submitAndOperate(a *actor, queue string, number int) {
	submission := task.SubmitTask{
		TenantID: "acme", Namespace: hookNamespace, Queue: queue, Program: task.Program{ID: originProgram, Version: usualVersion},
		Data: []byte(strconv.Itoa(number)), RetryPolicy: task.RetryPolicy{MaxAttempts: a.between(1, 2)}, AttemptTimeoutMS: 60_000,
	}
	var t task.Task
	call := func(what string, do func(context.Context) (task.Task, error)) {
		_ = a.performUntilAnswered(what, &intent{}, func(ctx context.Context) error { // A refusal is as good as a success here.
			reply, err := do(ctx)
			if err == nil {
				t = reply
			}
			return err
		})
	}
	call("submit", func(ctx context.Context) (task.Task, error) {
		submitted, _, err := a.Tasks.Submit(ctx, &submission, tasks.Options{})
		return submitted, err
	})
	for range a.IntN(4) {
		if a.sleep(a.upTo(oneOf(a.random, a.conditions.latency, time.Minute))); a.chance(0.4) {
			call("cancel", func(ctx context.Context) (task.Task, error) { return a.Tasks.Cancel(ctx, tasks.Scope{}, t.TaskID) })
		} else {
			call("retry", func(ctx context.Context) (task.Task, error) {
				return a.Tasks.Retry(ctx, tasks.Scope{}, t.TaskID, task.Retry{RunID: t.RunID})
			})
		}
	}
}

func endSomehow(j *job) task.Outcome {
	if j.meetTrouble(func() bool { return false }); j.chance(0.5) {
		return executor.Failure(errFlaky)
	}
	return task.Outcome{Kind: task.OutcomeSucceeded}
}

// deliver runs the real handler of deliveries, with the audit in place of the network.
func (a *hookAudit) deliver(j *job) (outcome task.Outcome) {
	if err := j.perform("deliver an event", &intent{}, func(ctx context.Context) error {
		outcome = delivery.NewHandler(j.Backend, j.Hooks, delivery.Config{Transport: a})(ctx, j.Attempt)
		return nil
	}); err != nil {
		return executor.Failure(err)
	}
	j.meetTrouble(func() bool { return false })
	return outcome
}

// RoundTrip is the receiver.
func (a *hookAudit) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(""))}
	if a.spendFault(0.2) {
		a.count(receiverRefused)
		reply.StatusCode = http.StatusServiceUnavailable
		return reply, nil
	}
	body, err := io.ReadAll(r.Body)
	if a.received(r.Header.Get("webhook-id"), body); a.spendFault(0.1) {
		a.count(receiverCutOff)
		return nil, errors.New("the connection was reset")
	}
	return reply, err
}
