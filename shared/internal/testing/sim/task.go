package sim

import (
	"time"

	"github.com/errand/errand/shared/task"
)

// taskNamespace holds the tasks of this kind's workload. The audit follows no others.
const taskNamespace = "sim"

var manyLanes = newEvent("a fan-out has more lanes than are opened at once")

var _ = addKind("task", 35, 0, func(w *world) kind {
	a := newTaskAudit(w)
	return kind{
		workload: a.workload, programs: map[string]func(*job) task.Outcome{"job": a.handle, "member": a.handle},
		written: a.written, deleted: a.deleted, folderDeleted: a.folderDeleted, answered: a.answered, checkAllEnded: a.checkAllEnded,
		removedUnder: func(by *actor) bool { return a.expiring[by] != nil && a.expiring[by].removed },
	}
})

// taskClient is an actor that submits or operates tasks.
type taskClient struct {
	*actor
	audit *taskAudit
}

func (a *taskAudit) workload() {
	submissions := a.newSubmissions()
	for range a.between(1, 2) {
		a.spawn("submitter", func(self *actor) { taskClient{self, a}.submitAll(submissions) })
	}
	for _, operate := range []func(taskClient){taskClient.cancelSome, taskClient.retrySome, taskClient.retrySome, taskClient.returnAtExpiry} {
		if a.chance(0.5) {
			a.spawn("operator", func(self *actor) { operate(taskClient{self, a}) })
		}
	}
}

func (a *taskAudit) newSpec(program string) spec {
	return spec{
		queue:   oneOf(a.random, a.behaviour.queues...),
		program: task.Program{ID: program, Version: usualVersion},
		policy:  task.RetryPolicy{MaxAttempts: a.between(1, 4), RetryDelayMS: a.newDelay().Milliseconds()},
		timeout: oneOf(a.random, time.Minute, 2*time.Minute),
	}
}

// newPlan keeps most fan-outs small, which finds more for the time spent. A lane has 16 slots.
func (a *taskAudit) newPlan() *plan {
	p := &plan{spec: a.newSpec("member"), mode: oneOf(a.random, task.All, task.All, task.AllSettled, task.Race)}
	count := a.between(1, 6)
	p.limit = a.between(1, 6)
	switch size := a.IntN(200); {
	case size == 0:
		a.count(manyLanes)
		count, p.limit = a.between(130, 140), a.between(129, 140)
	case size < 30:
		count, p.limit = a.between(17, 40), oneOf(a.random, 17, 18, 33)
	}
	if p.mode == task.All {
		p.maxFailures = oneOf(a.random, 0, 0, 1, count/2, count)
	}
	for range count {
		p.items = append(p.items, a.newPayload(a.behaviour.blobs/4))
	}
	return p
}

func (p *plan) request() task.FanOut {
	return task.FanOut{
		Program: p.program, Items: p.items, Queue: p.queue, RetryPolicy: p.policy, AttemptTimeoutMS: p.timeout.Milliseconds(),
		MaxConcurrency: p.limit, Mode: p.mode, MaxFailures: p.maxFailures,
	}
}
