package sim

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/errand/errand/shared/task"
)

// flowScript is the code of one workflow: what its handler does for one value of its data.
type flowScript struct {
	data   json.RawMessage
	stages []flowStage
	// next is set if the handler ends by continuing as new. Otherwise it succeeds, unless final is set.
	next  *flowScript
	final bool
}

// flowStage is steps that the handler stores together, and those that it then waits for.
type flowStage struct {
	// entries leaves the outcome of a work step empty, for the handler to fill in.
	entries []task.StepEntry
	awaited []string
	// catches is set if the handler goes on after an awaited step has failed.
	catches bool
}

// scriptWriter makes up one script.
type scriptWriter struct {
	*workflowAudit
	script *flowScript
	// depth is how many more levels of tasks the script may start. A member has fewer kinds of step.
	depth  int
	member bool
	// names counts the steps, and withdrawable holds those that a later stage may withdraw.
	names        int
	withdrawable []string
}

var flowSignals = []string{"approve", "reject"}

func (a *workflowAudit) newScript(stages, depth int, member bool) *flowScript {
	w := &scriptWriter{workflowAudit: a, script: &flowScript{data: a.newPayload(a.behaviour.blobs / 2)}, depth: depth, member: member}
	a.scripts[string(w.script.data)] = w.script
	for range stages {
		w.addStage()
	}
	if w.script.final = a.chance(0.15); !member && stages > 0 && a.chance(0.15) {
		w.script.next = a.newScript(stages/2, depth, false)
	}
	return w.script
}

func (w *scriptWriter) addStage() {
	switch pick := w.IntN(10); {
	case pick < 2:
		w.awaitAll(w.several(func() task.StepEntry { return task.StepEntry{Name: w.name()} })...)
	case pick < 4 && w.depth > 0 && !w.member:
		undo, charge := task.StepEntry{Name: w.name(), Undo: w.call(0)}, task.StepEntry{Name: w.name()}
		undo.Reverses = oneOf(w.random, "", charge.Name, charge.Name)
		w.add(nil, undo)
		w.awaitAll(charge)
		w.withdrawable = append(w.withdrawable, undo.Name)
	case pick < 6:
		w.awaitAll(w.several(w.wait)...)
	case pick == 6:
		w.awaitFirst(append(w.several(w.wait), w.wait())...)
	case pick == 7 && w.depth > 0 && !w.member:
		w.addFanOut()
	case pick == 8 && len(w.withdrawable) > 0:
		w.add(nil, task.StepEntry{Name: w.name(), Withdraw: oneOf(w.random, w.withdrawable...)})
	default:
		entry := w.wait()
		if entry.Call != nil {
			entry.Call.Detached = w.chance(0.4)
		}
		w.add(nil, entry)
		w.withdrawable = append(w.withdrawable, entry.Name)
	}
}

func (w *scriptWriter) name() string {
	w.names++
	return "s" + strconv.Itoa(w.names)
}

func (w *scriptWriter) several(next func() task.StepEntry) (entries []task.StepEntry) {
	for range oneOf(w.random, 1, 1, 1, 2, 3) {
		entries = append(entries, next())
	}
	return entries
}

func (w *scriptWriter) add(awaited []string, entries ...task.StepEntry) {
	w.script.stages = append(w.script.stages, flowStage{entries: entries, awaited: awaited, catches: w.chance(0.6)})
}

func entryNames(entries []task.StepEntry) (names []string) {
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names
}

func (w *scriptWriter) awaitAll(entries ...task.StepEntry) { w.add(entryNames(entries), entries...) }

func (w *scriptWriter) awaitFirst(entries ...task.StepEntry) {
	first := task.StepEntry{Name: w.name(), Any: entryNames(entries)}
	w.withdrawable = append(w.withdrawable, first.Any...)
	if w.chance(0.3) {
		w.add(nil, entries...) // Some may then have ended before the any is stored.
		entries = nil
	}
	w.add([]string{first.Name}, append(entries, first)...)
}

// wait returns a step that does not end at once.
func (w *scriptWriter) wait() task.StepEntry {
	entry, delay := task.StepEntry{Name: w.name()}, w.newDelay()
	if w.chance(0.02) {
		delay = 72 * time.Hour
	}
	switch pick := w.IntN(5); {
	case pick < 2 && w.depth > 0:
		entry.Call = w.call(w.depth - 1)
	case pick < 4 && !w.member:
		entry.Signal, entry.TimeoutMS = oneOf(w.random, flowSignals...), oneOf(w.random, nil, new(delay.Milliseconds()))
	default:
		entry.SleepMS = new(delay.Milliseconds())
	}
	return entry
}

func (w *scriptWriter) call(depth int) *task.Call {
	return &task.Call{
		Program: flowProgram, Data: w.newScript(w.between(0, depth+1), depth, false).data,
		Queue: oneOf(w.random, w.behaviour.queues...), RetryPolicy: w.newPolicy(), AttemptTimeoutMS: flowTimeout.Milliseconds(),
	}
}

// addFanOut waits for a fan-out or withdraws it, since a task may have only one at a time.
func (w *scriptWriter) addFanOut() {
	f := &task.FanOut{
		Program: flowProgram, RetryPolicy: w.newPolicy(), AttemptTimeoutMS: flowTimeout.Milliseconds(),
		MaxConcurrency: w.between(1, 3), Mode: oneOf(w.random, task.All, task.AllSettled),
	}
	for range w.between(1, 3) {
		f.Items = append(f.Items, w.newScript(w.between(0, 2), w.depth-1, true).data)
	}
	entry := task.StepEntry{Name: w.name(), FanOut: f}
	if w.chance(0.6) {
		w.awaitAll(entry)
		return
	}
	w.awaitFirst(entry, w.wait())
	w.add(nil, task.StepEntry{Name: w.name(), Withdraw: entry.Name})
}

func (a *workflowAudit) newPolicy() task.RetryPolicy {
	return task.RetryPolicy{MaxAttempts: a.between(1, 3), RetryDelayMS: oneOf[int64](a.random, 0, 1000, 90_000)}
}
