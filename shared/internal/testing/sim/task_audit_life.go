package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

var (
	resubmitted     = newEvent("an expired task is replaced by a new one")
	taskRemoved     = newEvent("a task is removed after retention")
	programUnknown  = newEvent("a program that nobody has fails")
	payloadMissing  = newEvent("a task fails by name, for a damaged payload")
	cancelledEvents = eventsFor("a task is cancelled while", task.Queued, task.Running, task.Waiting)
	retriedEvents   = eventsFor("an operator retries a task that is", task.Succeeded, task.Failed, task.Cancelled)
)

func folderOf(t *rules.Task) string { return "tasks/" + t.TaskID + "/" + t.Nonce + "/" }

// createTask admits a new life of a task id, in place of old, which may be nil.
func (a *taskAudit) createTask(by author, t *rules.Task, old *unit) *unit {
	submitted := asked[[]*submission](by)
	i := slices.IndexFunc(submitted, func(s *submission) bool { return s.tenant == t.TenantID && a.holds(t, t.Data, s.data) })
	if i < 0 {
		a.failf("altered payload: %s wrote the task %s, which is none that it was submitting", by.name, t.TaskID)
		return nil
	}
	if old != nil {
		a.count(resubmitted)
		a.remove(by, old.family)
	}
	s := submitted[i]
	if slices.ContainsFunc(a.families, func(f *family) bool { return f.request.tenant == s.tenant && !f.removed }) {
		a.failf("duplicate: the submission of %s made a second task", s.tenant)
	}
	u := &unit{name: fmt.Sprintf("%s.%d", s.tenant, len(a.families)), spec: s.spec, data: s.data}
	u.family = &family{task: u, id: t.TaskID, folder: folderOf(t), request: s, creator: by.intent}
	a.families = append(a.families, u.family)
	a.beginRun(u, t.RunID)
	if s.plan != nil {
		a.beginFanOut(u, *s.plan, t.FanOut, 0)
	} else {
		u.enqueueRun(by)
	}
	return u
}

// enqueueRun queues a task's first run or an operator's, which both honour run_at.
func (u *unit) enqueueRun(by author) {
	if runAt := u.family.request.runAt; runAt != 0 && by.clock < runAt {
		u.enqueue(runAt)
	} else {
		u.enqueue(anyTime)
	}
}

// anyTime is before every clock, however slow.
const anyTime = -time.Hour

func (a *taskAudit) beginRun(u *unit, run string) {
	if a.runs[run] != nil {
		a.failf("old run: %s goes back to the run %s", u.name, run)
	}
	a.runs[run] = u.family
	u.run, u.ordinal, u.spent = run, 0, 0
}

func (a *taskAudit) cancel(by author, u *unit) {
	switch {
	case u.memberOf != nil && u.memberOf.verdict == "":
		a.failf("uncalled for: %s is cancelled before its fan-out is decided", u.name)
	case u.memberOf == nil && asked[cancelling](by) != cancelling(u.family.id):
		a.failf("uncalled for: %s cancelled %s", by.name, u.name)
	case u.memberOf == nil:
		a.count(cancelledEvents[u.state])
	}
	u.end(by, task.Cancelled, task.FailureCancelled)
	if u.fanOut.open() {
		u.fanOut.verdict = cmp.Or(u.fanOut.verdict, task.Cancelled)
	}
}

func (a *taskAudit) giveUp(by author, u *unit, t *rules.Task) {
	harmed := a.everDamaged[blobKey(t, t.Data)] || a.everDamaged[blobKey(t, t.Checkpoint)]
	if by.accept != nil && harmed && codeOf(t.Error.View()) == task.FailurePayloadMissing {
		a.count(payloadMissing)
		u.end(by, task.Failed, task.FailurePayloadMissing)
		return
	}
	if by.accept == nil || u.program.Version != missingVersion {
		a.failf("uncalled for: %s failed %s without an attempt", by.name, u.name)
	}
	a.count(programUnknown)
	u.end(by, task.Failed, task.FailureUnknownProgram)
}

func (a *taskAudit) retry(by author, u *unit, run string) {
	request := asked[*task.Retry](by)
	if request == nil || request.RunID != u.run || u.busy() || (u.state == task.Succeeded && !u.fanOut.hasWorkLeft()) {
		a.failf("old run: %s restarted %s, which is %s in run %s, for %+v", by.name, u.name, u.state, u.run, request)
		return
	}
	a.count(retriedEvents[u.state])
	a.beginRun(u, run)
	u.result, u.failure = nil, ""
	hasHandler := u.data != nil
	if request.Fresh {
		if u.checkpoint = nil; hasHandler {
			u.fanOut = nil
		}
	}
	if hasHandler && !u.fanOut.hasWorkLeft() {
		u.program.Version = cmp.Or(request.ProgramVersion, u.program.Version)
		u.enqueueRun(by)
		return
	}
	a.rerunFanOut(u, request)
}

func (a *taskAudit) deleted(by author, key port.Key) {
	u := a.units[key]
	switch {
	case u == nil:
	case u.memberOf == nil:
		a.count(taskRemoved)
		a.remove(by, u.family)
	case !u.family.removed:
		a.failf("lost: %s is deleted before its parent", u.name)
	}
	delete(a.units, key)
}

func (a *taskAudit) remove(by author, f *family) {
	if u := f.task; u.busy() || by.clock < u.endedAt+retention {
		a.failf("lost: %s removed %s, which is %s, before its retention was over", by.name, u.name, u.state)
	}
	f.removed = true
}

func (a *taskAudit) folderDeleted(folder string) {
	for _, f := range a.families {
		if !f.removed && f.folder == folder {
			a.failf("lost: the blobs of %s are deleted before it", f.task.name)
		}
	}
}
