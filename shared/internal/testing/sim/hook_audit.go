package sim

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

var (
	eventBySweeper = newEvent("the sweeper starts the task of a hook")
	eventRepeated  = newEvent("an event is delivered again")
	equalRows      = newEvent("equal rows match a hook")
	loopStopped    = newEvent("a task that an end started ends")
)

// hookAudit checks that each event is delivered at least once, under one id, and starts exactly one task.
// It names an event by what the event says, so it does not depend on how ids are made. Only equal rows share a name.
type hookAudit struct {
	*world
	table durable.Table[rules.Task]
	// runners is nil in a run without a pipeline.
	runners         *pipelineAudit
	pipelineChanged waitList

	events map[string]*hookEvents
	// bodies holds what was delivered under each id.
	bodies map[string]string
	// afterEnd has every task that the hook started, by its nonce, and says whether a task's end started it.
	afterEnd map[string]bool
}

// hookEvents counts the events that have one name: how many should lead to a request and to a task, and how many have.
type hookEvents struct{ wantDelivered, wantStarted, delivered, started int }

func newHookAudit(w *world) *hookAudit {
	return &hookAudit{
		world: w, table: durable.Register(w.reader.Backend, durable.Kind[rules.Task]{}),
		events: map[string]*hookEvents{}, bodies: map[string]string{}, afterEnd: map[string]bool{},
	}
}

func endEventName(runID string, state task.State) string {
	return fmt.Sprint("the run ", runID, " ", state)
}

func haltEventName(haltID uint64) string { return fmt.Sprint("the halt ", haltID) }

func rowEventName(value int64, wanted bool) string { return fmt.Sprint("the row ", value, " ", wanted) }

// happened notes an event, which must be delivered, and must start a task if startsTask is set.
func (a *hookAudit) happened(name string, startsTask bool) {
	if a.events[name] == nil {
		a.events[name] = &hookEvents{}
	} else {
		a.count(equalRows)
	}
	if a.events[name].wantDelivered++; startsTask {
		a.events[name].wantStarted++
	}
}

// eventOf returns the name of an event and its counts, and fails the run if no such thing has happened.
func (a *hookAudit) eventOf(body []byte) (name string, _ *hookEvents) {
	// The data has the fields of a task, of a pipeline or of a row.
	e, ok := record.Decode[task.Event[struct {
		RunID string     `json:"run_id"`
		State task.State `json:"state"`
		Error struct {
			HaltID uint64 `json:"halt_id"`
		} `json:"error"`
		Row struct {
			Value  int64 `json:"value"`
			Wanted bool  `json:"wanted"`
		} `json:"row"`
	}]](body)
	switch d := e.Data; e.Type {
	case task.EventPipelineRow:
		name = rowEventName(d.Row.Value, d.Row.Wanted)
	case task.EventPipelineHalted:
		name = haltEventName(d.Error.HaltID)
	case task.EventType("task." + d.State):
		name = endEventName(d.RunID, d.State)
	}
	if !ok || a.events[name] == nil {
		a.failf("invented event: %s", body)
		return name, &hookEvents{}
	}
	return name, a.events[name]
}

func (a *hookAudit) written(by author, writes []port.Write) {
	for _, write := range writes {
		switch kind, id, _ := strings.Cut(write.Record.Key.Partition, "#"); {
		case kind == "task" && write.Record.Key.Sort == "-":
			a.taskWritten(by, write.Record)
		case kind == "pipeline" && a.runners != nil:
			a.pipelineWritten(id)
		}
	}
}

func (a *hookAudit) pipelineWritten(id string) {
	a.wakeAll(&a.pipelineChanged)
	p, err := a.reader.Pipelines.Get(context.Background(), pipelines.Scope{}, id)
	if err != nil {
		a.runners.deletedAt = a.now
	}
	if p.State == process.PipelineHalted && a.events[haltEventName(p.Error.HaltID)] == nil {
		a.happened(haltEventName(p.Error.HaltID), true)
	}
}

func (a *hookAudit) taskWritten(by author, raw port.Record) {
	stored, err := a.table.Decode(raw)
	if err != nil {
		a.failf("unreadable: %v", err)
		return
	}
	t := stored.Value
	if t.Namespace != hookNamespace {
		return
	}
	a.lastChange = max(a.lastChange, a.now)
	if _, known := a.afterEnd[t.Nonce]; t.ProgramID == followUpProgram && !known {
		a.started(by, t)
	}
	if name := endEventName(t.RunID, t.State); t.State.Ended() && a.events[name] == nil {
		if a.happened(name, !a.afterEnd[t.Nonce]); a.afterEnd[t.Nonce] {
			a.count(loopStopped)
		}
	}
}

func (a *hookAudit) started(by author, t *rules.Task) {
	view, err := a.reader.Tasks.Get(context.Background(), tasks.Scope{}, t.TaskID, 0)
	if err != nil {
		a.failf("unreadable: %v", err)
	}
	name, counts := a.eventOf(view.Data)
	a.afterEnd[t.Nonce] = strings.HasPrefix(name, "the run ")
	if counts.started++; counts.started > counts.wantStarted {
		a.failf("extra task: %s has started %d tasks, and should start %d", name, counts.started, counts.wantStarted)
	}
	if by.sweeps {
		a.count(eventBySweeper)
	}
}

// received is called for each request that the receiver takes.
func (a *hookAudit) received(id string, body []byte) {
	if first, repeated := a.bodies[id]; repeated {
		if a.count(eventRepeated); first != string(body) {
			a.failf("altered event: %s was %s, and is now %s", id, first, body)
		}
		return
	}
	a.bodies[id] = string(body)
	name, counts := a.eventOf(body)
	if counts.delivered++; counts.delivered > counts.wantDelivered {
		a.failf("extra id: %s is delivered under %d ids, and should have %d", name, counts.delivered, counts.wantDelivered)
	}
}

func (a *hookAudit) checkAllEnded() {
	for _, name := range slices.Sorted(maps.Keys(a.events)) {
		if e := a.events[name]; e.delivered < e.wantDelivered || e.started < e.wantStarted {
			a.failf("lost event: %s has %d deliveries of %d, and %d tasks of %d", name, e.delivered, e.wantDelivered, e.started, e.wantStarted)
		}
	}
}
