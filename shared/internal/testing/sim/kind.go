package sim

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/task"
)

// kind is all that the core knows about one kind of record, in one run. Its audits see everything that
// happens in the run, and pick out what concerns them. workload and checkAllEnded are required.
type kind struct {
	// workload spawns the kind's actors. They must come to an end, and leave nothing that outlasts retention.
	workload func()
	// programs holds handlers by the id of their program. See usualVersion for the versions.
	programs map[string]func(*job) task.Outcome
	// booted is called each time that a process starts, before it makes a call.
	booted func(*actor)
	// deliver may take a queue message that is not a task's away from the executor, and reports whether it did.
	deliver func(*worker, port.Delivery, task.DispatchRequest) bool

	// written and deleted are called when a write or a transaction lands, and when a record goes.
	written       func(by author, writes []port.Write)
	deleted       func(by author, key port.Key)
	folderDeleted func(folder string)
	// answered is called with the reply to each of the executor's calls: a claim, a heartbeat or an outcome.
	answered func(in *intent, err error)
	// removedUnder reports whether a record that the actor's call was using has been removed meanwhile. The call may then fail.
	removedUnder func(*actor) bool
	// checkAllEnded is called when the run is over, and fails it if any work is stranded.
	checkAllEnded func()
}

// kindSpec says which seeds have a kind. A kind costs the other seeds nothing.
type kindSpec struct {
	name string
	// weight is the kind's share of the seeds. Tasks have 35.
	weight int
	// format is the oldest stored format in which the kind works. Zero stands for any.
	format int
	// start is called once in each run that has the kind.
	start func(*world) kind
}

var kindSpecs []kindSpec

// addKind is for package-level variables.
func addKind(name string, weight, format int, start func(*world) kind) bool {
	kindSpecs = append(kindSpecs, kindSpec{name, weight, format, start})
	return true
}

// pickKinds returns one kind, and now and then a second. If only is set, it returns just the kind with that name.
func pickKinds(r random, only string) []kindSpec {
	var byWeight []int
	for i, spec := range kindSpecs {
		if only == "" || only == spec.name {
			byWeight = append(byWeight, slices.Repeat([]int{i}, spec.weight)...)
		}
	}
	if len(byWeight) == 0 {
		panic("there is no kind " + only)
	}
	first, second := oneOf(r, byWeight...), oneOf(r, byWeight...)
	if first != second && r.chance(0.1) {
		return []kindSpec{kindSpecs[first], kindSpecs[second]}
	}
	return []kindSpec{kindSpecs[first]}
}

// intent is what an actor has asked of a service in one call. It tells the audits on whose authority a write is made.
type intent struct {
	// began is the actor's clock at the start of the call, and startedAt the true time.
	began, startedAt time.Duration
	// request is a client's request, of a type that its kind defines. See asked.
	request any
	// sweeps is set for a sweeper's call.
	sweeps bool
	// faulted is set once the call has met a fault.
	faulted bool
	// movedOn is set by an audit once the call has moved its work on. A message that it sends then is not just passed on.
	movedOn bool

	// accept is the frame for which a worker asks to claim work, and claimed is the executor's answer.
	accept  *task.DispatchRequest
	claimed *task.Claim
	// under is set for a call under a lease, and is the intent that claimed it.
	// The call records outcome, or stores steps, or else is a heartbeat, which may carry checkpoint.
	under      *intent
	outcome    *task.Outcome
	steps      []task.StepEntry
	checkpoint json.RawMessage
}

// author is who made a call to a port, and what their clock said then.
type author struct {
	name  string
	clock time.Duration
	*intent
}

// asked returns the author's request if it is a T, and otherwise the zero T.
func asked[T any](by author) T {
	request, _ := by.request.(T)
	return request
}

var (
	blobPayload = newEvent("a payload is too large for a record")
	hugePayload = newEvent("a payload is too large for a frame")
)

// behaviour is how one run's clients and handlers behave.
type behaviour struct {
	queues []string
	// Each is the chance for one payload or one attempt. trouble is that of a worker that dies, hangs, freezes or is stopped.
	blobs, failures, snoozes, trouble float64
	// payloads counts those made, so that each is unique.
	payloads int
}

func newBehaviour(r random) behaviour {
	return behaviour{
		queues:   oneOf(r, []string{trackedQueue}, []string{trackedQueue}, []string{trackedQueue, untrackedQueue}),
		blobs:    oneOf(r, 0, 0.05, 0.3),
		failures: oneOf(r, 0, 0.1, 0.4),
		snoozes:  oneOf(r, 0, 0.05, 0.2),
		trouble:  oneOf(r, 0, 0.1, 0.4),
	}
}

// newPayload returns canonical JSON that a careless round trip would alter. blobs is the chance that it needs a blob.
func (w *world) newPayload(blobs float64) json.RawMessage {
	padding := 0
	if w.chance(blobs) {
		w.count(blobPayload)
		if padding = 4 << 10; w.chance(0.03) {
			w.count(hugePayload)
			padding = 32 << 10
		}
	}
	w.behaviour.payloads++
	return fmt.Appendf(nil, `[%d,18446744073709551615,-0.0,"\u0000<é>%s"]`, w.behaviour.payloads, strings.Repeat("x", padding))
}

// newDelay is sometimes longer than a message can wait.
func (w *world) newDelay() time.Duration {
	return oneOf(w.random, 0, 0, time.Second, 5*time.Second, 5*time.Second, 90*time.Second, 14*time.Minute, 40*time.Minute)
}
