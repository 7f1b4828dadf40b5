package porttest

import (
	"maps"
	"sync"

	"github.com/errand/errand/shared/internal/store/port"
)

// Table stands in Partition for the table itself.
const Table port.Index = -1

// Partition is one partition key of the table or of an index.
type Partition struct {
	Index port.Index
	Key   string
}

// Counts is what the calls so far would have cost on AWS.
type Counts struct {
	Calls map[Op]int
	// RecordsRead and EntriesRead count what replies held.
	RecordsRead, EntriesRead int
	MessagesSent             int
	// WriteUnits includes those of the indexes and of failed conditions.
	WriteUnits int
	// ReadUnits is fractional because an index read costs half.
	ReadUnits             float64
	WriteUnitsByPartition map[Partition]int
}

// TotalCalls sums Calls.
func (c Counts) TotalCalls() int {
	total := 0
	for _, calls := range c.Calls {
		total += calls
	}
	return total
}

// Usage accumulates the Counts of metered ports. It is safe for concurrent use.
type Usage struct {
	mu     sync.Mutex
	counts Counts
}

// Counts returns a copy of the counts since the last Reset.
func (u *Usage) Counts() Counts {
	u.mu.Lock()
	defer u.mu.Unlock()
	counts := u.counts
	counts.Calls, counts.WriteUnitsByPartition = maps.Clone(counts.Calls), maps.Clone(counts.WriteUnitsByPartition)
	return counts
}

// Reset sets every count to zero.
func (u *Usage) Reset() {
	u.update(func(c *Counts) { *c = Counts{Calls: map[Op]int{}, WriteUnitsByPartition: map[Partition]int{}} })
}

func (u *Usage) update(change func(*Counts)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	change(&u.counts)
}
