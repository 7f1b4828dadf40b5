package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
)

// fault is what goes wrong with one port call.
type fault string

const (
	crashBefore fault = "a crash before a call"
	crashAfter  fault = "a crash after a call"
	throttle    fault = "a throttled call"
	loseRequest fault = "a call that fails without effect"
	loseReply   fault = "a call that lands and reports failure"
	landLate    fault = "a write that reports failure and lands later"
	resend      fault = "a write that the SDK sends twice"
	stallBefore fault = "a stall before a call"
	stallAfter  fault = "a stall after a call"
)

// maxStall outlasts every lease and grace period, and is short beside retention.
const maxStall = 3 * time.Minute

// maxOutage is the most calls in a row that one fault fails.
const maxOutage = 6

var (
	errInjected  = errors.New("injected fault")
	errThrottled = fmt.Errorf("%w: %w", errInjected, port.ErrThrottled)

	faults      = []fault{crashBefore, crashAfter, throttle, loseRequest, loseReply, landLate, resend, stallBefore, stallAfter}
	faultEvents = eventsFor("fault:", faults...)

	crashSites = []porttest.Op{
		porttest.OpGet, porttest.OpGetMany, porttest.OpPut, porttest.OpTransact, porttest.OpDelete, porttest.OpRange, porttest.OpQuery,
		porttest.OpSend, porttest.OpReceive, porttest.OpDeleteMessage,
		porttest.OpPutBlob, porttest.OpGetBlob, porttest.OpDeleteBlob, porttest.OpDeleteFolder,
	}
	crashEvents = map[fault]map[porttest.Op]event{
		crashBefore: eventsFor("a crash before", crashSites...),
		crashAfter:  eventsFor("a crash after", crashSites...),
	}
)

// conditions is the faults of one run. Each run leaves some kinds out, since one
// fault's repair can hide the damage of another.
type conditions struct {
	faults    []fault
	faultRate float64
	// The shares of messages that are lost, repeated and late.
	lossRate, repeatRate, lateRate float64
	// damageRate is the share of blobs that are damaged or lost.
	damageRate float64
	// budget is the faults still to come. It makes every run calm in the end.
	budget int

	latency, skew, indexLag time.Duration
}

func newConditions(d random) conditions {
	w := conditions{
		faultRate:  oneOf(d, 0.01, 0.03, 0.1, 0.25),
		lossRate:   oneOf(d, 0, 0, 0, 0.05, 0.3),
		repeatRate: oneOf(d, 0, 0.05, 0.3),
		lateRate:   oneOf(d, 0, 0.05, 0.3),
		damageRate: oneOf(d, 0, 0, 0, 0.1, 0.5),
		budget:     d.between(20, 200),
		latency:    oneOf(d, 10*time.Millisecond, 200*time.Millisecond, 2*time.Second),
		skew:       oneOf(d, 0, 2*time.Second, 40*time.Second),
		indexLag:   oneOf(d, 0, time.Second, 2*time.Minute),
	}
	for _, f := range faults {
		if d.chance(0.6) {
			w.faults = append(w.faults, f)
		}
	}
	return w
}

// spendFault reports, with the given chance, that a fault occurs. It does so only while the budget lasts.
func (w *world) spendFault(rate float64) bool {
	if w.conditions.budget == 0 || !w.chance(rate) {
		return false
	}
	w.conditions.budget--
	return true
}

// nextFault returns what goes wrong with a call, if anything.
func (a *actor) nextFault(call porttest.Call) fault {
	f := a.outage
	switch {
	case a.outageCalls > 0:
		a.outageCalls--
	case len(a.conditions.faults) == 0 || !a.spendFault(a.conditions.faultRate):
		return ""
	default:
		// One failure alone would never outlast the commit loop's own repeats.
		if f = oneOf(a.random, a.conditions.faults...); f == throttle || f == loseRequest || f == loseReply {
			a.outage, a.outageCalls = f, oneOf(a.random, 0, 0, 2, maxOutage-1)
		}
	}
	if (f == landLate || f == resend) && len(call.Writes) == 0 {
		return ""
	}
	a.count(faultEvents[f])
	a.intent.faulted = true
	if site, crashes := crashEvents[f][call.Op]; crashes {
		a.count(site)
	}
	return f
}

// call stands between an actor and the ports.
func (a *actor) call(_ context.Context, call porttest.Call, do func() error) error {
	if a.crashed {
		return errCrashed
	}
	by := author{name: a.name, clock: a.ownTime(), intent: a.intent}
	a.sleep(a.upTo(a.conditions.latency))
	f := a.nextFault(call)
	switch f {
	case crashBefore:
		a.crashed = true
		return errCrashed
	case throttle:
		return errThrottled
	case loseRequest:
		return errInjected
	case landLate:
		a.after(a.upTo(oneOf(a.random, 2*a.conditions.latency, maxStall)), func() {
			_ = a.apply(by, call, func() error { return a.ports.Store.Transact(context.Background(), call.Writes) })
		})
		return errInjected
	case stallBefore:
		a.sleep(a.upTo(maxStall))
	}

	if call.Op == porttest.OpSend {
		do = func() error { return a.post(by, call, f == loseReply || f == crashAfter) }
	}
	err := a.apply(by, call, do)
	switch f {
	case crashAfter:
		a.crashed = true
		return errCrashed
	case loseReply:
		return errInjected
	case resend:
		a.sleep(a.upTo(oneOf(a.random, 4*a.conditions.latency, window)))
		return a.apply(by, call, do)
	case stallAfter:
		a.sleep(a.upTo(maxStall))
	}
	return err
}
