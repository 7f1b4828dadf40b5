package sim

import (
	"cmp"
	"container/heap"
	"time"
)

// schedule is the true clock, which jumps from one timer to the next. Times
// are durations since the epoch.
type schedule struct {
	now    time.Duration
	timers timers
	serial int
}

type timer struct {
	at     time.Duration
	serial int
	fire   func()
}

func (s *schedule) after(d time.Duration, fire func()) {
	s.serial++
	heap.Push(&s.timers, &timer{at: s.now + max(d, 0), serial: s.serial, fire: fire})
}

// step fires the next timer, if there is one.
func (s *schedule) step() bool {
	if len(s.timers) == 0 {
		return false
	}
	next := heap.Pop(&s.timers).(*timer)
	s.now = next.at
	next.fire()
	return true
}

// bell lets actors sleep through idle hours, which polling would make costly.
type bell struct {
	rung    int
	waiting []*actor
}

func (s *schedule) ringOne(b *bell) {
	b.rung++
	if len(b.waiting) > 0 {
		s.after(0, b.waiting[0].resume)
		b.waiting = b.waiting[1:]
	}
}

func (s *schedule) ringAll(b *bell) {
	for len(b.waiting) > 0 {
		s.ringOne(b)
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
