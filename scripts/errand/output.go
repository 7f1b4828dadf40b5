package main

import (
	"cmp"
	"fmt"
	"iter"
	"time"

	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/task"
)

// notef tells a person what is going on. A script has no use for it.
func (a *app) notef(format string, args ...any) {
	if !a.json {
		a.notes.Linef(format, args...)
	}
}

// warnf says what the user should know, though the command goes on.
func (a *app) warnf(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); a.json {
		a.notes.JSON(map[string]string{"warning": text})
	} else {
		a.notes.Linef("%s", text)
	}
}

// listing is how a list looks to a person.
type listing[T any] struct {
	header []string
	row    func(T) []string
	// none is said in place of an empty table.
	none string
}

// printList prints a table, or one JSON value a line.
func printList[T any](a *app, items iter.Seq2[T, error], list listing[T]) error {
	table, empty := a.out.Table(list.header...), true
	defer table.Flush()
	for item, err := range items {
		if err != nil {
			return err
		}
		if empty = false; a.json {
			a.out.JSON(item)
		} else {
			table.Row(list.row(item)...)
		}
		if table.Full() {
			table.Flush()
		}
	}
	if empty {
		a.notef("%s", list.none)
	}
	return nil
}

// screenRows is how many rows of a long list a terminal gets without --limit.
const screenRows = 50

// printFirst is printList for at most limit items, and says if there were more.
// Without a limit, only a table on a terminal is cut: a script gets everything.
func printFirst[T any](a *app, limit int, items iter.Seq2[T, error], list listing[T]) error {
	if limit == 0 && !a.json && a.out.IsTerminal() {
		limit = screenRows
	}
	count, more := 0, false
	err := printList(a, func(yield func(T, error) bool) {
		for item, err := range items {
			if more = err == nil && limit > 0 && count == limit; more || !yield(item, err) {
				return
			}
			count++
		}
	}, list)
	if more {
		a.notef("There are more than these %d. Raise --limit to see them.", limit)
	}
	return err
}

// listOf lets printList print a slice.
func listOf[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// showTask prints one task in full.
func (a *app) showTask(t task.Task) {
	if a.json {
		a.out.JSON(t)
		return
	}
	table := a.out.Table()
	table.Field("task", t.TaskID)
	table.Field("run", t.RunID)
	table.Field("state", string(t.State))
	table.Field("waits for", waitCause(t))
	table.Field("program", t.Program.String())
	table.Field("tenant", t.TenantID)
	table.Field("namespace", t.Namespace)
	table.Field("queue", t.Queue)
	if t.CorrelationKey != nil {
		table.Field("correlation", fmt.Sprintf("%q", *t.CorrelationKey))
	}
	if t.Attempt > 0 {
		table.Field("attempt", fmt.Sprintf("%d of %d", t.Attempt, t.RetryPolicy.MaxAttempts))
	}
	table.Field("created", display.Time(t.CreatedAt))
	table.Field("run at", display.Time(t.RunAt))
	table.Field("started", display.Time(t.StartedAt))
	if t.State == task.Running {
		table.Field("last beat", display.Time(t.HeartbeatAt))
	}
	table.Field("ended", display.Time(t.EndedAt))
	if f := t.FanOut; f != nil {
		table.Field("fan-out", fmt.Sprintf("%s, mode %s, %s", f.Program, f.Mode, f.State))
		table.Field("members", memberCounts(f))
	}
	table.Field("data", string(t.Data))
	table.Field("checkpoint", string(t.Checkpoint))
	table.Field("result", string(t.Result))
	table.Field("error", failureText(t.Error))
	table.Flush()
}

// memberCounts leaves out the counts that are zero, but for the first.
func memberCounts(f *task.FanOutStatus) string {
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

// waitCause completes "waits for". It is empty for a task that does not wait.
func waitCause(t task.Task) string {
	until := ""
	if !t.WaitUntil.IsZero() {
		until = ", until " + display.Time(t.WaitUntil)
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
	case task.WaitMembers:
		return "its members"
	default:
		return string(t.WaitReason)
	}
}

// failureText is empty for no failure.
func failureText(failure *task.Failure) string {
	switch {
	case failure == nil:
		return ""
	case failure.Code == task.FailureHandler || failure.Code == task.FailureCancelled:
		return cmp.Or(failure.Message, "the worker gave no reason") // these codes only repeat the state
	default:
		return failure.Error()
	}
}

// taskDetail is the one thing most worth knowing about a task, for a table's last column.
func taskDetail(t task.Task) string {
	switch {
	case t.Error != nil:
		return display.Brief(failureText(t.Error))
	case t.Result != nil:
		return display.Brief(string(t.Result))
	case t.FanOut != nil:
		return memberCounts(t.FanOut)
	case t.WaitReason != "":
		return "waits for " + waitCause(t)
	default:
		return ""
	}
}

// elapsed is empty for something that has not ended.
func elapsed(start, end time.Time) string {
	if end.IsZero() {
		return ""
	}
	return end.Sub(start).Round(time.Millisecond).String()
}
