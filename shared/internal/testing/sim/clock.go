package sim

import (
	"cmp"
	"container/heap"
	"context"
	"slices"
	"testing/synctest"
	"time"
)

// clock is the true time, as a duration since the epoch. It jumps from one timer to the next.
//
// The executor runs in ordinary goroutines, on synctest's clock, which is kept level with this one. Those
// goroutines never touch the world. They hand work over with submit, and the clock takes it up in a fixed
// order once they are all blocked. So the order in which Go runs them makes no difference.
type clock struct {
	now    time.Duration
	timers timers
	// set and fired count timers.
	set, fired int

	// start is the epoch on synctest's clock, and alarm is used to wait on that clock.
	start time.Time
	alarm *time.Timer
	inbox chan handover
	// goroutines counts the calls of actor.inGoroutine that have not returned.
	goroutines int
	// over is closed at the end of the run, and makes every submit fail.
	over chan struct{}
}

type timer struct {
	at     time.Duration
	serial int
	fire   func()
}

// handover is work that a goroutine hands to the world. It must send on done when it has finished.
type handover struct {
	ctx  context.Context
	name string
	work func(done chan<- error)
	done chan error
}

func newClock() clock {
	return clock{start: time.Now(), alarm: time.NewTimer(0), inbox: make(chan handover, 16), over: make(chan struct{})}
}

func (c *clock) after(d time.Duration, fire func()) {
	c.set++
	heap.Push(&c.timers, &timer{at: c.now + max(d, 0), serial: c.set, fire: fire})
}

// fireNext fires the next timer, and reports false if nothing is left to happen.
func (c *clock) fireNext() bool {
	for len(c.timers) > 0 || c.goroutines > 0 {
		at := c.now + maxQuiet
		if len(c.timers) > 0 {
			at = c.timers[0].at
		}
		// Times are whole milliseconds. Each timer fires at a nanosecond of its own within
		// one, so that the executor's timers, which synctest would fire in any order, never tie.
		c.alarm.Reset(at + time.Duration(c.fired+1) - time.Since(c.start))
		select {
		case first := <-c.inbox:
			c.now = time.Since(c.start).Truncate(time.Millisecond)
			c.takeUp(first)
		case <-c.alarm.C:
			if c.now, c.fired = at, c.fired+1; len(c.timers) > 0 {
				heap.Pop(&c.timers).(*timer).fire()
			}
			return true
		}
	}
	return false
}

// takeUp sets a timer for each piece of work in the inbox. Work whose context has ended is
// refused without a trace, because it is by chance that a goroutine hands such work over.
func (c *clock) takeUp(first handover) {
	waiting := []handover{first}
	for more := true; more; {
		synctest.Wait()
		for len(c.inbox) > 0 {
			waiting = append(waiting, <-c.inbox)
		}
		ended := slices.IndexFunc(waiting, func(h handover) bool { return h.ctx.Err() != nil })
		if more = ended >= 0; more {
			waiting[ended].done <- waiting[ended].ctx.Err()
			waiting = slices.Delete(waiting, ended, ended+1)
		}
	}
	slices.SortFunc(waiting, func(a, b handover) int { return cmp.Compare(a.name, b.name) })
	for _, h := range waiting {
		c.after(0, func() { h.work(h.done) })
	}
}

// submit is for goroutines. It has work called in the world, and returns the error that work sends.
// name must differ from that of any other work which the same attempt can submit at the same moment.
func (c *clock) submit(ctx context.Context, name string, work func(done chan<- error)) error {
	done := make(chan error, 1)
	c.inbox <- handover{ctx, name, work, done}
	select {
	case err := <-done:
		return err
	case <-c.over:
		return errProcessGone
	}
}

// releaseGoroutines lets the goroutines of a run that was cut short come to an end.
func (c *clock) releaseGoroutines() {
	close(c.over)
	for c.alarm.Reset(time.Hour); ; {
		select {
		case <-c.inbox:
		case <-c.alarm.C:
			return
		}
	}
}

// waitList lets actors sleep until something happens. To poll through idle hours would be costly.
type waitList struct {
	// wakes counts the calls of wakeOne, whether or not anybody was waiting.
	wakes   int
	waiting []*actor
}

func (c *clock) wakeOne(l *waitList) {
	l.wakes++
	if len(l.waiting) > 0 {
		c.after(0, l.waiting[0].resume)
		l.waiting = l.waiting[1:]
	}
}

func (c *clock) wakeAll(l *waitList) {
	for len(l.waiting) > 0 {
		c.wakeOne(l)
	}
}

// timers implements heap.Interface.
type timers []*timer

func (t timers) Len() int      { return len(t) }
func (t timers) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t *timers) Push(x any)   { *t = append(*t, x.(*timer)) }

func (t timers) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(t[i].at, t[j].at), t[i].serial-t[j].serial) < 0
}

func (t *timers) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
