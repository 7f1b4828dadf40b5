package sim

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// flow is the model of one task or member of the workflow kind. It takes its payloads from what clients and handlers sent.
type flow struct {
	name, id string
	// stored is the record as last written.
	stored *rules.Task
	// start is set if a step started the task, and memberOf if it is a member.
	start    *flowStart
	memberOf *flowStep

	data, result json.RawMessage
	// steps holds the run's steps, oldest first, and awaited the names that the task is suspended for.
	steps   []*flowStep
	awaited []string
	// stepsKey is empty until the first claim after a change of the effect keys.
	stepsKey string
	// unused holds the signals that no wait has taken, oldest first.
	unused []*flowSignal
	// children holds what the calls of all its runs have started, and members those of all its fan-outs.
	children []*flowStart
	members  []*flow

	latest *flowAttempt
	// spent counts the attempts since the last new step.
	spent int
	// readyAt is the true time from which the task could be claimed.
	// endedAt is a lower bound of when its retention began, by the clock of whoever began it.
	readyAt, endedAt time.Duration
	// ends counts how often the task has ended, and firstEnd is how it did so first.
	ends     int
	firstEnd task.State
	final    bool
	removed  bool

	// undos holds those that are registered and have not begun, oldest first, and undone those that have begun.
	undos, undone []*flowStart
	undo          task.UndoState
	// undoneByOperator is set if the undos were held, so that the task's parent did not wait for them.
	undoneByOperator bool
}

// flowStep is one stored step, with the entry that asked for it.
type flowStep struct {
	task.StepEntry
	key   string
	state task.StepState
	// outcome and failure are set when the step ends, and order counts the steps that ended before it.
	outcome json.RawMessage
	failure task.FailureCode
	order   int
	// followed is set once a new step is stored after this one has ended.
	followed bool
	// A sleep or a timeout is over at some time from earliestEnd to latestEnd.
	earliestEnd, latestEnd time.Duration

	start  *flowStart
	fanOut *flowFanOut
}

// flowStart is a task that a step asks for.
type flowStart struct {
	owner *flow
	task.StepEntry
	// task is nil until it has been created.
	task *flow
	// cancelWanted is set once its owner may cancel it, and retriesWanted counts the retries that its owner has asked for.
	cancelWanted  bool
	retriesWanted int
	// reverses is what an undo must be told.
	reverses *task.Reversed
}

// flowFanOut is the members of a fan-out step. One that has not started is nil.
type flowFanOut struct {
	owner   *flow
	members []*flow
	// leftBehind is set if the owner need not wait for the members to stop: it has withdrawn the step, or had no undo to think of.
	leftBehind bool
}

// flowAttempt is one claim.
type flowAttempt struct {
	flow  *flow
	claim *intent
	lease string
	// given and data are what the worker must be handed. steps follows the run's steps for as long as the attempt stands.
	given []flowStep
	steps []*flowStep
	data  json.RawMessage
	// heardAt is a lower bound of its last sign of life, by its worker's clock.
	heardAt, window time.Duration
	// over is set once it has been settled or has lost its lease.
	over bool
}

// mayBeAtWork reports whether no clock that is at most at now can say that the attempt's lease has run out.
func (t *flowAttempt) mayBeAtWork(now time.Duration) bool {
	return t != nil && !t.over && now < t.claim.began+flowTimeout && (t.window == 0 || now < t.heardAt+t.window)
}

func (s *flowStep) pending() bool { return s.state == task.StepPending }

func findFlowStep(steps []*flowStep, name string) *flowStep {
	if i := slices.IndexFunc(steps, func(s *flowStep) bool { return s.Name == name }); i >= 0 {
		return steps[i]
	}
	return nil
}

func (f *flow) step(name string) *flowStep { return findFlowStep(f.steps, name) }

func (f *flow) ended() bool { return f.stored.State.Ended() }

func (f *flow) isChild() bool { return f.start != nil && f.start.Kind() == task.StepCall }

// waits reports whether some step that the task was suspended for is pending.
func (f *flow) waits() bool {
	return slices.ContainsFunc(f.awaited, func(name string) bool { return f.step(name).pending() })
}

// firstEnded returns the step that ended first among those that an any names, or nil.
func (f *flow) firstEnded(names []string) (first *flowStep) {
	for _, s := range f.steps {
		if !s.pending() && slices.Contains(names, s.Name) && (first == nil || s.order < first.order) {
			first = s
		}
	}
	return first
}

// mayRefuseRetry reports whether the task, or a child that a plain retry may run again, takes only a fresh retry.
func (f *flow) mayRefuseRetry() bool {
	return f.final || (f.undo != "" && f.undo != task.UndoHeld) || slices.ContainsFunc(f.steps, func(s *flowStep) bool {
		return s.Kind() == task.StepCall && s.state != task.StepSucceeded && !s.followed && s.start.task != nil && s.start.task.mayRefuseRetry()
	})
}

// releaseChildren is for a task that ends or continues as new.
func (f *flow) releaseChildren() {
	for _, s := range f.steps {
		if s.Kind() == task.StepCall && s.pending() {
			s.start.cancelWanted = true
		}
	}
}
