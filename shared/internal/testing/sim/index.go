package sim

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
)

const (
	sweepPeriod = 15 * time.Second
	// dueDigits is the Unix milliseconds with which an entry's sort key begins.
	dueDigits = 13
)

var (
	indexLags   = newEvent("the deadline index lags")
	sweptAtOnce = newEvent("two sweepers are at work at once")
)

func (w *world) startSweepers() {
	w.sweepers = w.between(1, 3)
	for range w.sweepers {
		w.spawn("sweeper", (*actor).sweep)
	}
}

// sweep runs a sweep whenever something is due. One at any other time would find nothing.
func (a *actor) sweep() {
	for {
		a.await(&a.index.due)
		a.sleep(a.upTo(oneOf(a.random, a.conditions.latency, sweepPeriod)))
		if !a.index.hasDue(a.ownTime()) {
			continue
		}
		if a.sweeping++; a.sweeping > 1 {
			a.count(sweptAtOnce)
		}
		_ = a.perform("sweep", &intent{sweeps: true}, func(ctx context.Context) error {
			a.Backend.Sweep(ctx)
			a.sweeping--
			return nil
		})
	}
}

// dueIndex is the deadline index as sweepers see it, which is late. Like
// DynamoDB's, it shows the writes of one record in order.
type dueIndex struct {
	shards map[string][]port.Entry
	places map[port.Key]port.Key
	// settled is when each record's latest change shows.
	settled map[port.Key]time.Duration
	// due holds the sweepers until some entry is due.
	due waitList
}

func newDueIndex() dueIndex {
	return dueIndex{shards: map[string][]port.Entry{}, places: map[port.Key]port.Key{}, settled: map[port.Key]time.Duration{}}
}

// reindex moves a record's entry, sooner or later. The zero place is none.
func (w *world) reindex(key, place port.Key) {
	at := max(w.now+w.upTo(w.conditions.indexLag), w.index.settled[key])
	if w.index.settled[key] = at; at > w.now {
		w.tally[indexLags]++
	}
	w.after(at-w.now, func() {
		if w.index.move(key, place); place != (port.Key{}) {
			w.remind(key, place, dueOf(place)-w.conditions.skew-w.now)
		}
	})
}

// remind wakes the sweepers, once a period, until the entry has gone.
func (w *world) remind(key, place port.Key, after time.Duration) {
	w.after(after, func() {
		if w.index.places[key] == place {
			w.wakeAll(&w.index.due)
			w.remind(key, place, sweepPeriod)
		}
	})
}

func (x *dueIndex) hasDue(now time.Duration) bool {
	for _, shard := range x.shards {
		if len(shard) > 0 && dueOf(port.Key{Sort: shard[0].Sort}) <= now {
			return true
		}
	}
	return false
}

func dueOf(place port.Key) time.Duration {
	millis, _ := strconv.ParseInt(place.Sort[:dueDigits], 10, 64)
	return time.UnixMilli(millis).Sub(epoch)
}

func (x *dueIndex) move(key, place port.Key) {
	if old := x.places[key]; old != (port.Key{}) {
		x.shards[old.Partition] = slices.DeleteFunc(x.shards[old.Partition], func(e port.Entry) bool { return e.Key == key })
	}
	if x.places[key] = place; place != (port.Key{}) {
		x.shards[place.Partition] = append(x.shards[place.Partition], port.Entry{Sort: place.Sort, Key: key})
		slices.SortFunc(x.shards[place.Partition], func(a, b port.Entry) int { return strings.Compare(a.Sort, b.Sort) })
	}
}

// sparseStore answers at once for a shard with nothing due. Nearly all of a
// sweep's are such, and faults there would teach nothing.
type sparseStore struct {
	port.Store
	due *dueIndex
}

func (s sparseStore) Query(ctx context.Context, index port.Index, span port.Span) ([]port.Entry, error) {
	if shard := s.due.shards[span.Partition]; index == port.IndexDue && (len(shard) == 0 || shard[0].Sort >= span.Before) {
		return nil, nil
	}
	return s.Store.Query(ctx, index, span)
}

// laggingStore answers for the deadline index from a dueIndex.
type laggingStore struct {
	port.Store
	due *dueIndex
}

func (s laggingStore) Query(ctx context.Context, index port.Index, span port.Span) (entries []port.Entry, err error) {
	if index != port.IndexDue {
		return s.Store.Query(ctx, index, span)
	}
	for _, entry := range s.due.shards[span.Partition] {
		if entry.Sort > span.After && entry.Sort < span.Before && len(entries) < span.Limit {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}
