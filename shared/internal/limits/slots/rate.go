package slots

import (
	"cmp"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/record"
)

const (
	// bucketsPerSpan is how finely claims are counted over a rate's span. It bounds the record.
	bucketsPerSpan = 20
	// A claim counts for a tenth longer than the span, or for maxMargin longer if that is less. Handlers reach
	// the other system some time after their claims, and not all equally fast, and it must still see no more than the rate.
	marginsPerSpan = 10
	maxMargin      = time.Second
)

// Starts counts claims that were close together. All of them count for as long as the last one does, which errs on the slow side.
type Starts struct {
	Last    record.Time    `json:"at"`
	Count   int            `json:"n"`
	Unknown jsontext.Value `json:",embed"`
}

func (s Starts) countsUntil(b Bounds) record.Time {
	return s.Last.Add(b.Per + min(b.Per/marginsPerSpan, maxMargin) + time.Millisecond)
}

// uncounted returns the holders that the rate keeps room for.
func (k *Key) uncounted() (n int) {
	for _, holder := range k.Holders {
		if !holder.Counted {
			n++
		}
	}
	return n
}

// recent returns the claims that still count at the given time.
func (k *Key) recent(b Bounds, at record.Time) (n int) {
	for _, s := range k.Starts {
		if s.countsUntil(b) > at {
			n += s.Count
		}
	}
	return n
}

// whenAtMost returns the time from which at most n of the past claims count. It is zero if that has always been so.
func (k *Key) whenAtMost(b Bounds, n int) record.Time {
	for _, s := range slices.Backward(k.Starts) {
		if n -= s.Count; n < 0 {
			return s.countsUntil(b)
		}
	}
	return 0
}

// CountStart counts a holder's claim at the given time against the rate. It returns false, and changes nothing, if that is not allowed.
// Under a rate alone the slot has then done its job, and is freed.
func (k *Key) CountStart(b Bounds, at record.Time, taskKey, ticket string) bool {
	i := k.find(taskKey, ticket)
	if earliest, ok := k.StartsAt(b, at); i < 0 || !ok || earliest > at {
		return false
	}
	if k.Holders[i].Counted = true; b.Concurrency == 0 {
		k.Free(taskKey, ticket)
	}
	for len(k.Starts) > 0 && k.Starts[0].countsUntil(b) <= at {
		k.Floor, k.Starts = max(k.Floor, k.Starts[0].Last.Add(b.Per)), k.Starts[1:]
	}
	width := record.Time(max(b.Per.Milliseconds()/bucketsPerSpan, 1))
	if same := slices.IndexFunc(k.Starts, func(s Starts) bool { return s.Last/width == at/width }); same >= 0 {
		k.Starts[same].Last, k.Starts[same].Count = max(k.Starts[same].Last, at), k.Starts[same].Count+1
	} else {
		k.Starts = append(k.Starts, Starts{Last: at, Count: 1})
	}
	slices.SortStableFunc(k.Starts, func(a, b Starts) int { return cmp.Compare(a.Last, b.Last) }) // Clocks differ a little.
	return true
}
