package sim_test

var _ = plant(map[string]plantedBug{
	"a claim leaves out the steps in pages": {
		"tasks/steps_list.go", "slices.Concat(paged, log.Recent, log.Pending)", "slices.Concat(paged[:0], log.Recent, log.Pending)",
		"workflow", "step repeated",
	},
	"a retry forgets a step that succeeded": {
		"tasks/steps/retry.go", "case last && s.Error != nil:", "case last:", "workflow", "step repeated",
	},
	"a signal stays after a wait has taken it": {
		"tasks/steps/signals.go", "return wait.Error == nil", "return false", "workflow", "signal used twice",
	},
	"a signal that nothing waits for is dropped": {
		"tasks/steps/signals.go", "if wait == nil {\n\t\t\treturn false", "if wait == nil {\n\t\t\treturn true", "workflow", "signal lost",
	},
	"a task suspends for a step that has just ended": {
		"tasks/rules/steps.go", "task.Waiting, 0\n\treturn t.wake(m)",
		"task.Waiting, 0\n\tif !t.Suspended() {\nreturn record.Write()\n}\nreturn t.wake(m)", "workflow", "missed wake",
	},
	"a retry leaves an any pending whose step has ended": {
		"tasks/steps/retry.go", "\tnext.decideRaces()\n", "", "workflow", "missed wake",
	},
	"an undo does not wait for a cancelled attempt": {
		"tasks/rules/end.go", "t.Stopping = t.Parent != nil || t.Steps != nil", "t.Stopping = false", "workflow", "early undo",
	},
	"an undo does not wait for a cancelled member": {
		"tasks/rules/fanout.go", "(wasRunning && awaited)", "(wasRunning && awaited && false)", "workflow", "early undo",
	},
	"undos run oldest first": {
		"tasks/rules/steps.go", "append(log.Undos, s.Number)", "append([]int{s.Number}, log.Undos...)", "workflow", "undo order",
	},
})
