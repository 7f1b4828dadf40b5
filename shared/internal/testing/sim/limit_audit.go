package sim

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/limits/slots"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// limitPatience is longer than any hold, rate or pause here, and shorter than the deadline with which a parked task rescues itself.
const limitPatience = 90 * time.Minute

var (
	limitsKey = durable.KeyOf("deployment", "limits")

	taskParked       = eventsFor("a task is parked", "before its message", "at its claim", "in a line")
	slotRepaired     = newEvent("the sweeper frees a slot that was left taken")
	holderCancelled  = newEvent("a running holder of a slot is cancelled")
	concurrencyFull  = newEvent("a claim takes a key's last slot")
	rateReached      = newEvent("a claim is the last that a rate allows")
	claimedInOldRule = newEvent("a claim may go by limits that have changed")
)

// limitAudit checks every claim against the declared limits. It works out keys and counts by itself, from the tasks' records.
type limitAudit struct {
	*world
	tasks    durable.Table[rules.Task]
	keys     durable.Table[slots.Key]
	declared durable.Table[durable.DeclaredSet[task.Limit]]

	versions []limitVersion
	stored   map[string]*rules.Task
	holders  map[port.Key]int
	// claims holds every claim. movedAt is when a task last started, stopped or ended, or the limits changed.
	claims  []*limitClaim
	movedAt time.Duration
}

// limitVersion is the declared limits from some time on.
type limitVersion struct {
	from time.Duration
	*durable.DeclaredSet[task.Limit]
}

type limitClaim struct {
	task, lease, program string
	account              byte
	// at is the claim's time as stored. since is the earliest true time whose limits the claim may have gone by.
	at     record.Time
	since  time.Duration
	atWork bool
}

func newLimitAudit(w *world) *limitAudit {
	b := w.reader.Backend
	return &limitAudit{
		world: w, stored: map[string]*rules.Task{}, holders: map[port.Key]int{},
		tasks: durable.Register(b, durable.Kind[rules.Task]{}), keys: durable.Register(b, durable.Kind[slots.Key]{}),
		declared: durable.Register(b, durable.Kind[durable.DeclaredSet[task.Limit]]{}),
		versions: []limitVersion{{DeclaredSet: &durable.DeclaredSet[task.Limit]{}}},
	}
}

func decoded[T any](w *world, table durable.Table[T], raw port.Record) *T {
	stored, err := table.Decode(raw)
	if err != nil {
		w.failf("unreadable: %v", err)
		return new(T)
	}
	return stored.Value
}

func (a *limitAudit) written(by author, writes []port.Write) {
	for _, write := range writes {
		switch kind, _, _ := strings.Cut(write.Record.Key.Partition, "#"); {
		case write.Record.Key == limitsKey:
			a.versions = append(a.versions, limitVersion{a.now, decoded(a.world, a.declared, write.Record)})
			a.moved()
		case kind == "limit":
			a.keyWritten(by, write.Record.Key, decoded(a.world, a.keys, write.Record))
		case (kind == "task" || kind == "member") && write.Record.Key.Sort == "-":
			if t := decoded(a.world, a.tasks, write.Record); t.Namespace == limitNamespace {
				a.taskWritten(by, write.Record.Key.Partition, t)
			}
		}
	}
}

func (a *limitAudit) moved() { a.movedAt, a.lastChange = a.now, max(a.lastChange, a.now) }

func (a *limitAudit) keyWritten(by author, key port.Key, k *slots.Key) {
	if by.sweeps && len(k.Holders) < a.holders[key] {
		a.count(slotRepaired)
	}
	a.holders[key] = len(k.Holders)
	for _, holder := range k.Holders {
		if t := a.stored[holder.Task]; t != nil && t.State.Ended() && epoch.Add(a.now).Sub(t.EndedAt.UTC()) > limitPatience {
			a.failf("slot leaks: %s still has a slot of %s, long after its end", holder.Task, k.Limit)
		}
	}
}

func (a *limitAudit) taskWritten(by author, name string, t *rules.Task) {
	was := a.stored[name]
	if a.stored[name] = t; was == nil {
		a.moved()
		return
	}
	if was.Parked() && a.now-a.movedAt > limitPatience && !a.lostMessage {
		a.failf("stranded: %s has waited for the limit %s while nothing ran for %v", name, was.HeldBy(), a.now-a.movedAt)
	}
	if t.State != was.State {
		a.moved()
	}
	if t.Offer() != was.Offer() && t.LimitWait().Order != 0 {
		by.movedOn = true
	}
	switch wait := t.LimitWait(); {
	case !t.Parked() || wait.Row == was.LimitWait().Row:
	case wait.Key == wait.Line:
		a.count(taskParked["in a line"])
	case by.accept != nil:
		a.count(taskParked["at its claim"])
	default:
		a.count(taskParked["before its message"])
	}
	// A cancel does not end an attempt's work. Only a later write can say that it has stopped.
	cancelledNow := was.State == task.Running && t.State == task.Cancelled
	if cancelledNow && t.HoldsSlots() {
		a.count(holderCancelled)
	}
	running := t.State == task.Running
	for _, c := range a.claims {
		if c.task == name && !cancelledNow && ((!running && !t.Stopping) || t.Last.Lease.ID != c.lease) {
			c.atWork = false
		}
	}
	if running && (was.Last == nil || was.Last.Lease.ID != t.Last.Lease.ID) {
		a.claimed(&limitClaim{
			task: name, lease: t.Last.Lease.ID, program: t.ProgramID, account: t.Data.Inline[1], atWork: true,
			at: t.Last.Lease.StartedAt, since: by.startedAt - durable.DeclarationsCacheLife,
		})
	}
}

// loosest returns the most that any version of a limit has allowed since the given time. It is nil if one had no such limit.
func (a *limitAudit) loosest(name string, since time.Duration) (loosest *task.Limit) {
	for i, version := range a.versions {
		if i+1 < len(a.versions) && a.versions[i+1].from < since {
			continue
		}
		declared := version.Find(name)
		if declared == nil {
			return nil
		}
		limit := declared.Value
		if loosest != nil {
			a.count(claimedInOldRule)
			limit.Paused = limit.Paused && loosest.Paused
			if limit.Concurrency > 0 {
				limit.Concurrency = max(limit.Concurrency, loosest.Concurrency) * min(loosest.Concurrency, 1)
			}
		}
		loosest = &limit
	}
	return loosest
}

func (a *limitAudit) claimed(claim *limitClaim) {
	a.claims = append(a.claims, claim)
	for _, declared := range a.versions[len(a.versions)-1].Items {
		if !slices.Contains(declared.Value.Match.Programs, claim.program) {
			continue
		}
		if limit := a.loosest(declared.Name, claim.since); limit != nil && limit.Paused {
			a.failf("pause is passed: %s is claimed although %s is paused", claim.task, declared.Name)
		}
		// The claims of the same key that were certainly bound by this limit, as it has been since then.
		var same []*limitClaim
		for _, c := range a.claims {
			if slices.Contains(declared.Value.Match.Programs, c.program) && (declared.Value.Per == nil || c.account == claim.account) &&
				a.loosest(declared.Name, c.since) != nil {
				same = append(same, c)
			}
		}
		a.checkRate(declared.Name, declared.Value.Rate, same)
		a.checkConcurrency(declared.Name, slices.DeleteFunc(same, func(c *limitClaim) bool { return !c.atWork }))
	}
}

func (a *limitAudit) checkConcurrency(name string, atWork []*limitClaim) {
	since := a.now
	for _, c := range atWork {
		since = min(since, c.since)
	}
	switch allowed := a.loosest(name, since).Concurrency; {
	case allowed > 0 && len(atWork) > allowed:
		a.failf("concurrency is passed: %d attempts are at work on a key of %s, which allows %d", len(atWork), name, allowed)
	case allowed > 0 && len(atWork) == allowed:
		a.count(concurrencyFull)
	}
}

func (a *limitAudit) checkRate(name string, rate *task.Rate, claims []*limitClaim) {
	if rate == nil {
		return
	}
	for _, first := range claims {
		within := 0
		for _, c := range claims {
			if c.at >= first.at && c.at <= first.at+record.Time(rate.PerMS) {
				within++
			}
		}
		if within > rate.Count {
			a.failf("rate is passed: a key of %s has %d claims in %d ms, and allows %d", name, within, rate.PerMS, rate.Count)
		} else if within == rate.Count {
			a.count(rateReached)
		}
	}
}

func (a *limitAudit) checkAllEnded() {
	for _, name := range slices.Sorted(maps.Keys(a.stored)) {
		if t := a.stored[name]; !t.State.Ended() {
			a.failf("stranded: %s is still %s, and held by %q", name, t.State, t.HeldBy())
		}
	}
	delete(a.world.stored.records, limitsKey) // The declarations are meant to stay.
}
