package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/task"
)

// ShowTask prints one task in full.
func (a *App) ShowTask(t task.Task) {
	if a.JSON {
		a.Out.JSON(t)
		return
	}
	table := a.Out.Table()
	table.Field("task", t.TaskID)
	table.Field("run", t.RunID)
	table.Field("state", string(t.State))
	table.Field("waits for", waitCause(t))
	table.Field("waits since", display.Time(t.WaitingSince))
	table.Field("progress", ProgressText(t.Progress))
	table.Field("program", t.Program.String())
	table.Field("tenant", t.TenantID)
	table.Field("namespace", t.Namespace)
	table.Field("queue", t.Queue)
	table.Field("priority", string(t.Priority))
	if t.CorrelationKey != nil {
		table.Field("correlation", fmt.Sprintf("%q", *t.CorrelationKey))
	}
	if t.Attempt > 0 {
		table.Field("attempt", fmt.Sprintf("%d of %d", t.Attempt, t.RetryPolicy.MaxAttempts))
	}
	table.Field("created", display.Time(t.CreatedAt))
	table.Field("schedule", t.Schedule)
	table.Field("tick", display.Time(t.ScheduledFor))
	table.Field("run at", display.Time(t.RunAt))
	table.Field("started", display.Time(t.StartedAt))
	if t.State == task.Running {
		table.Field("last beat", display.Time(t.HeartbeatAt))
	}
	table.Field("ended", display.Time(t.EndedAt))
	if f := t.FanOut; f != nil {
		table.Field("fan-out", fmt.Sprintf("%s, mode %s, %s", f.Program, f.Mode, f.State))
		table.Field("members", MemberCounts(f))
	}
	addWorkflowFields(table, t)
	table.Field("data", string(t.Data))
	table.Field("checkpoint", string(t.Checkpoint))
	table.Field("result", string(t.Result))
	table.Field("lost", strings.Join(t.MissingPayloads, ", "))
	table.Field("error", FailureText(t.Error))
	table.Field("group", t.FailureGroup)
	if t.State == task.Failed || t.State == task.Cancelled {
		table.Field("no retry", t.RetryRefusal)
	}
	table.Flush()
}

// MemberCounts describes a fan-out's progress, as in "3 of 5 succeeded, 2 failed".
func MemberCounts(f *task.FanOutStatus) string {
	text := fmt.Sprintf("%d of %d succeeded", f.Succeeded, f.Total)
	for _, part := range []struct {
		count int
		name  string
	}{{f.Failed, "failed"}, {f.Cancelled, "cancelled"}, {f.Active, "active"}, {f.Pending, "pending"}} {
		if part.count > 0 {
			text += fmt.Sprintf(", %d %s", part.count, part.name)
		}
	}
	return text
}

// waitCause says what a task waits for, worded to follow "waits for". It returns "" if the task does not wait.
func waitCause(t task.Task) string {
	until := ""
	if !t.WaitUntil.IsZero() {
		until = ", until " + display.Time(t.WaitUntil)
	}
	if len(t.WaitingFor) > 0 {
		return stepWaitCause(t) + until
	}
	switch t.WaitReason {
	case task.WaitWorker:
		return fmt.Sprintf("a free worker on the queue %q", t.Queue)
	case task.WaitUnknownProgram:
		return fmt.Sprintf("a worker that has %s; those on the queue %q turn it down", t.Program, t.Queue)
	case task.WaitRunAt:
		return "its time" + until
	case task.WaitRetryDelay:
		return "its next attempt" + until
	case task.WaitSnoozed:
		return "the end of a snooze" + until
	case task.WaitLimit:
		return "the limit " + t.Limit
	case task.WaitMembers:
		return "its members"
	default:
		return string(t.WaitReason)
	}
}

// FailureText describes a failure in one line. It returns "" for nil.
func FailureText(failure *task.Failure) string {
	switch {
	case failure == nil:
		return ""
	case failure.Code == task.FailureHandler || failure.Code == task.FailureCancelled:
		return cmp.Or(failure.Message, "the worker gave no reason") // these codes only repeat the state
	default:
		return failure.Error()
	}
}

// TaskDetail is the one thing most worth knowing about a task, for a table's last column.
func TaskDetail(t task.Task) string {
	switch {
	case t.WaitReason == task.WaitMembers && t.FanOut != nil:
		return MemberCounts(t.FanOut)
	case t.State == task.Running && t.Progress != nil:
		return display.Brief(ProgressText(t.Progress))
	case t.Error != nil && t.WaitReason != task.WaitSnoozed && t.WaitReason != task.WaitUnknownProgram && t.Limit == "":
		return display.Brief(FailureText(t.Error))
	case t.WaitReason != "":
		return "waits for " + waitCause(t)
	case t.Result == nil && t.FanOut != nil:
		return MemberCounts(t.FanOut)
	default:
		return display.Brief(string(t.Result))
	}
}

// EndError returns the error that a command reports for an ended task: nil if it succeeded and has not lost its result.
func EndError(t task.Task) error {
	hint := cmp.Or(t.RetryRefusal, fmt.Sprintf(`"errand retry %s" runs it again.`, t.TaskID))
	if t.Final {
		hint = fmt.Sprintf(`Its handler failed it for good. "errand retry %s --fresh" starts it over.`, t.TaskID)
	}
	if t.Undo == task.UndoHeld && t.CanRetry {
		hint += fmt.Sprintf(` "errand undo %s" gives it up and runs its undos.`, t.TaskID)
	}
	switch {
	case t.State == task.Cancelled:
		return WithHint(errors.New("the task was cancelled"), hint)
	case t.State != task.Succeeded:
		return WithHint(fmt.Errorf("the task failed: %s", FailureText(t.Error)), hint)
	case slices.Contains(t.MissingPayloads, "result"):
		return fmt.Errorf("the task succeeded, but its result is lost: %s", FailureText(t.Error))
	default:
		return nil
	}
}

// IdentityHelp is the warning in the help of the commands that submit.
const IdentityHelp = `A task's id is a hash of what was submitted, so running the command again is
safe. That has two consequences. Unchanged work, such as a nightly payload, does
not run again until retention (30 days by default) after it ended: put the date
in the data, or give a new --idempotency-key. And a new program version is a new
task, which runs even if the old one succeeded.`

// WarnOfRepeat says that a submission made no new task, and what would.
func (a *App) WarnOfRepeat(t task.Task, key string) {
	remedy := "Other data, a new --idempotency-key or a new program version makes a new task."
	if key != "" {
		remedy = "A new --idempotency-key makes a new task."
	}
	a.Warnf("This repeats the task submitted at %s, so it does not run again. %s", display.Time(t.CreatedAt), remedy)
}
