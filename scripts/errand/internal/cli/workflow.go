package cli

import (
	"fmt"
	"strconv"

	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/task"
)

// addWorkflowFields adds to a task's table what concerns its steps, its parent and its undos.
func addWorkflowFields(table *display.Table, t task.Task) {
	if t.ParentID != "" {
		table.Field("parent", fmt.Sprintf("%s, by its step %q", t.ParentID, t.ParentStep))
	}
	if t.StepCount > 0 {
		table.Field("steps", strconv.Itoa(t.StepCount))
	}
	if t.UnusedSignals > 0 {
		table.Field("signals", fmt.Sprintf("%d unused", t.UnusedSignals))
	}
	if t.Undo == task.UndoHeld {
		table.Field("undos", `held, until "errand retry" goes on with the task or "errand undo" runs them`)
	} else {
		table.Field("undos", string(t.Undo))
	}
}

// stepWaitCause is waitCause for a task that is suspended for some of its steps.
func stepWaitCause(t task.Task) string {
	what := map[task.WaitReason]string{
		task.WaitSleep: "the end of a sleep", task.WaitSignal: "a signal", task.WaitChild: "a child", task.WaitMembers: "its members",
	}[t.WaitReason]
	if what == "" {
		what = string(t.WaitReason)
	}
	if what += fmt.Sprintf(", in the step %q", t.WaitingFor[0]); len(t.WaitingFor) > 1 {
		what += " and others"
	}
	return what
}
