package sim

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"strings"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/task"
)

// taskAudit follows every write of a task or a member. It works out which transition of
// the contract the write makes, checks that its author had the right to make it, makes it in
// the model, and compares the two. It shares the stored types with package rules, and none of the logic.
type taskAudit struct {
	*world
	table durable.Table[rules.Task]
	// restartRate is the chance that a handler fans out or continues as new.
	restartRate float64

	units    map[port.Key]*unit
	families []*family
	runs     map[string]*family
	leases   map[string]bool
	// attempts holds each attempt by the call that claimed it, and beaten the heartbeats that have landed.
	attempts map[*intent]*attempt
	beaten   map[*intent]bool
	// expiring holds the task that an actor asks about at the end of its retention.
	expiring map[*actor]*family
	// changed is woken at each change of state.
	changed waitList
}

func newTaskAudit(w *world) *taskAudit {
	return &taskAudit{
		world: w, table: durable.Register(w.reader.Backend, durable.Kind[rules.Task]{}), restartRate: oneOf(w.random, 0, 0.3, 0.7),
		units: map[port.Key]*unit{}, runs: map[string]*family{}, leases: map[string]bool{},
		attempts: map[*intent]*attempt{}, beaten: map[*intent]bool{}, expiring: map[*actor]*family{},
	}
}

func (a *taskAudit) written(by author, writes []port.Write) {
	for _, write := range writes {
		key := write.Record.Key
		if kind, _, _ := strings.Cut(key.Partition, "#"); (kind == "task" || kind == "member") && key.Sort == "-" {
			a.taskWritten(by, write.Record)
		}
	}
}

func (a *taskAudit) taskWritten(by author, record port.Record) {
	stored, err := a.table.Decode(record)
	if err != nil {
		a.failf("unreadable: %v", err)
		return
	}
	t, u := stored.Value, a.units[record.Key]
	var was task.State
	var wasBusy bool
	switch {
	case t.Namespace != taskNamespace:
		return
	case t.Member == nil && (u == nil || u.family.folder != folderOf(t)):
		u = a.createTask(by, t, u)
	case t.Member != nil && (u == nil || u.run != t.RunID):
		u = a.createMember(by, t)
	case onlyOutboxShrinks(u.stored, t):
		was, wasBusy = u.state, u.busy()
	default:
		was, wasBusy = u.state, u.busy()
		a.advance(by, u, t)
	}
	if a.violation != nil {
		return
	}
	a.units[record.Key], u.stored = u, t
	a.compare(u, t)
	a.checkDeadline(u, record)
	if u.state != was {
		a.noteChange(u, wasBusy)
	}
	if wasBusy && !u.busy() && u.memberOf == nil {
		a.inspect(u.family)
	}
}

// onlyOutboxShrinks reports whether a write only removes effects that are done. Anybody may make such a write.
func onlyOutboxShrinks(before, after *rules.Task) bool {
	if len(after.Pending) >= len(before.Pending) {
		return false
	}
	same := *after
	same.Outbox = before.Outbox
	return reflect.DeepEqual(&same, before)
}

// advance makes the transition that the record shows. Most writes make none.
func (a *taskAudit) advance(by author, u *unit, t *rules.Task) {
	latest := u.latest()
	switch {
	case t.Last != nil && (latest == nil || t.Last.Lease.ID != latest.lease || (t.State == task.Running && u.state != task.Running)):
		a.claim(by, u, &t.Last.Lease)
	case u.state == task.Running && t.Last != nil && t.Last.Outcome != "":
		a.endAttempt(by, u, t)
	case u.state == task.Running:
		a.beat(by, u, t)
	case u.state.Ended() && t.RunID != u.run:
		a.retry(by, u, t.RunID)
	case !u.state.Ended() && t.State == task.Cancelled:
		a.cancel(by, u)
	case u.state == task.Queued && t.State == task.Failed:
		a.giveUp(by, u, t)
	case u.fanOut.open() && t.FanOut != nil:
		a.advanceFanOut(by, u, t.FanOut)
	}
}

func (a *taskAudit) compare(u *unit, t *rules.Task) {
	if t.State != u.state || t.RunID != u.run || t.Ordinal != u.ordinal {
		a.failf("wrong state: %s is %s in run %s at ordinal %d, and should be %s in run %s at ordinal %d",
			u.name, t.State, t.RunID, t.Ordinal, u.state, u.run, u.ordinal)
	}
	if latest := u.latest(); latest != nil && (t.Last == nil || t.Last.Outcome != latest.kind || t.Last.Number != latest.number) {
		a.failf("outcome changed: %s has the attempt %+v, and should have number %d as %q", u.name, t.Last, latest.number, latest.kind)
	}
	if f := u.fanOut; (f == nil) != (t.FanOut == nil) || (f != nil && (t.FanOut.Joined != f.joined || t.FanOut.Verdict != f.verdict)) {
		a.failf("wrong fan-out: %s has %+v", u.name, t.FanOut)
	}
	if !a.holds(t, t.Data, u.data) || !a.holds(t, t.Checkpoint, u.checkpoint) || !a.holds(t, t.Result, u.result) {
		a.failf("altered payload: %s should have the data %.40q, checkpoint %.40q and result %.40q", u.name, u.data, u.checkpoint, u.result)
	}
}

// holds reports whether one of a record's payloads is want, and is stored.
func (a *taskAudit) holds(t *rules.Task, payload *work.Payload, want []byte) bool {
	got, err := a.bytesOf(t, payload)
	return err == nil && bytes.Equal(got, want)
}

// bytesOf returns the true bytes of one of a record's payloads, whatever damage the actors see. No payload gives nil.
func (w *world) bytesOf(t *rules.Task, payload *work.Payload) ([]byte, error) {
	if payload == nil {
		return nil, nil
	}
	if payload.Blob == "" {
		return payload.Inline, nil
	}
	key := blobKey(t, payload)
	value, stored := w.stored.blobs[key]
	if !stored || value.sum != payload.Blob || len(value.bytes) < payload.Size || len(bytes.TrimSpace(value.bytes[payload.Size:])) > 0 {
		return nil, fmt.Errorf("the blob %s is not stored, or is not what its record says", key)
	}
	return value.bytes[:payload.Size], nil
}

// blobKey is empty if the payload is nil or in the record.
func blobKey(t *rules.Task, payload *work.Payload) string {
	if payload.BlobName() == "" {
		return ""
	}
	return cmp.Or(payload.Owner, new(t.Owner())).Folder() + payload.Blob
}

func (a *taskAudit) checkDeadline(u *unit, record port.Record) {
	if !u.busy() {
		return
	}
	place := record.Indexes[port.IndexDue]
	switch {
	case place == (port.Key{}) || !record.TTL.IsZero():
		a.failf("no deadline: %s is %s, and nobody need look at it again", u.name, u.state)
	case u.state == task.Running && dueOf(place) > u.latest().expiresBy(a.now+a.conditions.skew):
		a.failf("late deadline: the lease of %s is not looked at until %v", u.name, dueOf(place))
	}
}

func (a *taskAudit) noteChange(u *unit, wasBusy bool) {
	a.notef("  = %s is %s", u.name, u.state)
	f := u.family
	if idle := a.now - f.changedAt; idle > maxIdle && !a.lostMessage && (wasBusy || u.memberOf != nil) {
		a.failf("stalled: %s waited for %v, though no message was lost", u.name, idle)
	}
	f.changedAt = max(f.changedAt, a.now, u.notBefore)
	a.lastChange = max(a.lastChange, f.changedAt)
	a.wakeAll(&a.changed)
}

func (a *taskAudit) checkAllEnded() {
	for _, f := range a.families {
		if f.task.busy() {
			a.failf("stranded: %s stays %s for ever", f.task.name, f.task.state)
		}
	}
}
