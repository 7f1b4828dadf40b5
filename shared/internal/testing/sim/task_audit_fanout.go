package sim

import (
	"cmp"
	"fmt"

	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

var (
	joinEvents = map[task.Mode]map[task.State]event{
		task.All:        eventsFor("a fan-out of mode all joins as", task.Succeeded, task.Failed, task.Cancelled),
		task.AllSettled: eventsFor("a fan-out of mode all_settled joins as", task.Succeeded, task.Cancelled),
		task.Race:       eventsFor("a fan-out of mode race joins as", task.Succeeded, task.Failed, task.Cancelled),
	}
	itemMissing    = newEvent("a member fails by name, for a damaged page of items")
	lanesJoined    = newEvent("a fan-out of several lanes joins")
	handlerJoined  = newEvent("a handler's fan-out joins")
	limitReached   = newEvent("max_concurrency holds members back")
	successCarried = newEvent("a retry carries a member's success over")
)

func (a *taskAudit) beginFanOut(u *unit, p plan, stored *fanout.Progress, base uint64) {
	u.state = task.Waiting
	u.fanOut = &fanOut{plan: p, run: u.run, base: base, members: make([]*unit, len(p.items))}
	if stored != nil {
		u.fanOut.id = stored.Plan.ID
	}
}

func (a *taskAudit) rerunFanOut(u *unit, request *task.Retry) {
	old := u.fanOut
	a.beginFanOut(u, old.plan, nil, 0)
	f := u.fanOut
	f.id, f.program.Version = old.id, cmp.Or(request.ProgramVersion, f.program.Version)
	for i, member := range old.members {
		if member != nil && member.state == task.Succeeded && !request.Fresh && f.mode != task.Race {
			a.count(successCarried)
			f.members[i] = member
		}
	}
}

func (a *taskAudit) createMember(by author, t *rules.Task) *unit {
	family, index := a.runs[t.RunID], t.Member.Index
	if family == nil || !family.task.fanOut.open() || family.task.fanOut.id != t.Member.FanOutID || family.task.fanOut.run != t.RunID {
		a.failf("old run: %s wrote member %d of a fan-out that is over, or never was", by.name, index)
		return nil
	}
	f := family.task.fanOut
	u := &unit{
		name: fmt.Sprintf("%s[%d]", family.task.name, index), spec: f.spec,
		run: f.run, ordinal: f.base + uint64(index), family: family, memberOf: f,
	}
	if f.members[index] != nil {
		a.failf("duplicate: %s is started again", u.name)
	}
	f.members[index] = u
	if t.State == task.Cancelled {
		a.cancel(by, u)
		return u
	}
	if t.State == task.Failed && a.hadDamage(family.folder+f.id) {
		a.count(itemMissing)
		u.end(by, task.Failed, task.FailurePayloadMissing)
		return u
	}
	u.data = f.items[index]
	u.enqueue(anyTime)
	if active := f.active(); active > f.limit {
		a.failf("over max_concurrency: %s has %d active members, and may have %d", family.task.name, active, f.limit)
	} else if active == f.limit && active < len(f.items) {
		a.count(limitReached)
	}
	return u
}

func (a *taskAudit) advanceFanOut(by author, u *unit, stored *fanout.Progress) {
	f := u.fanOut
	if f.verdict == "" && stored.Verdict != "" {
		if f.verdict, f.winner = stored.Verdict, stored.Winner; !f.justified() {
			a.failf("wrong verdict: the %s fan-out of %s is %s with %d succeeded and %d failed of %d",
				f.mode, u.name, f.verdict, f.count(task.Succeeded), f.count(task.Failed), len(f.items))
		}
	}
	if stored.Joined {
		a.join(by, u, stored)
	}
}

// justified reports whether what the members have done so far gives the verdict.
func (f *fanOut) justified() bool {
	failed := f.count(task.Failed)
	switch {
	case f.verdict == task.Cancelled:
		return false
	case f.mode == task.Race:
		return f.winner != nil && f.members[*f.winner] != nil && f.members[*f.winner].state == f.verdict
	case f.mode == task.All && failed > f.maxFailures:
		return f.verdict == task.Failed
	default:
		return f.verdict == task.Succeeded && f.count(task.Succeeded)+failed == len(f.items)
	}
}

func (a *taskAudit) join(by author, u *unit, stored *fanout.Progress) {
	f := u.fanOut
	want := f.status()
	if f.verdict == "" || f.active() > 0 {
		a.failf("early join: %s joins as %q with %d members active", u.name, f.verdict, f.active())
	}
	if stored.Counts != (fanout.Counts{Succeeded: want.Succeeded, Failed: want.Failed, Cancelled: want.Cancelled}) {
		a.failf("wrong counts: %s joins with %+v, and should have %+v", u.name, stored.Counts, *want)
	}
	f.joined = true
	a.count(joinEvents[f.mode][f.verdict])
	if stored.Plan.Lanes() > 1 {
		a.count(lanesJoined)
	}
	switch {
	case u.state.Ended():
	case u.data != nil:
		a.count(handlerJoined)
		u.ordinal, u.spent = f.base+uint64(len(f.items)), 0
		u.enqueue(anyTime)
	case f.verdict == task.Succeeded:
		u.end(by, task.Succeeded, "")
	default:
		u.end(by, task.Failed, task.FailureFanOut)
	}
}
