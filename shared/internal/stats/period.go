package stats

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

// These are part of the stored format.
const (
	kindTrend    = "trend"
	kindFailures = "failures"
	// scopeShards is how many records share one period. A batch writes at most that many for it, however many tenants it has.
	scopeShards = 16
)

const (
	day = 24 * time.Hour
	// A period's record keeps whole cells up to detailBytes, and then one cell for each scope up to scopeBytes.
	detailBytes = 240 << 10
	scopeBytes  = 340 << 10
	// cellOverheadBytes is more than the field names and the numbers of a cell take.
	cellOverheadBytes = 160

	periodsPerRead = 60
	// maxReadBytes bounds the records that one question reads.
	maxReadBytes = 64 << 20
)

// resolution is a length of period. Every event is counted at each resolution.
type resolution struct{ length, keep time.Duration }

var (
	minutes = resolution{length: time.Minute, keep: 3 * day}
	hours   = resolution{length: time.Hour, keep: 35 * day}
)

func floor(t record.Time, step time.Duration) record.Time {
	return t - t%record.Time(step.Milliseconds())
}

func ceil(t record.Time, step time.Duration) record.Time { return floor(t.Add(step)-1, step) }

// periodID names the record of one period, for the scopes of one shard.
type periodID struct {
	resolution
	shard int
	start record.Time
}

func shardOf(tenantID, namespace string) int {
	return int(crc32.ChecksumIEEE([]byte(tenantID+"\n"+namespace)) % scopeShards)
}

// periodsOf yields the periods that count an event, leaving out those that are no longer kept.
func periodsOf(subject Subject, at, now record.Time) iter.Seq[periodID] {
	return func(yield func(periodID) bool) {
		shard := shardOf(subject.TenantID, subject.Namespace)
		for _, r := range [...]resolution{minutes, hours} {
			if id := (periodID{resolution: r, shard: shard, start: floor(at, r.length)}); now < id.expiry() && !yield(id) {
				return
			}
		}
	}
}

func comparePeriods(a, b periodID) int {
	return cmp.Or(cmp.Compare(a.length, b.length), cmp.Compare(a.shard, b.shard), cmp.Compare(a.start, b.start))
}

func (id periodID) key(kind string) port.Key {
	return port.Key{Partition: fmt.Sprintf("%s#%d#%d", kind, id.length/time.Minute, id.shard), Sort: fmt.Sprintf("%013d", max(id.start, 0))}
}

// expiry leaves a day to spare, since a question's period is widened to whole steps.
func (id periodID) expiry() record.Time { return id.start.Add(id.keep + day) }

// period is the record of one minute or one hour.
type period[C any] struct {
	Positions
	Start     record.Time    `json:"start"`
	ExpiresAt record.Time    `json:"exp"`
	Cells     []C            `json:"cells"`
	Unknown   jsontext.Value `json:",embed"`
}

func (p *period[C]) place() durable.Placement { return durable.Placement{TTL: p.ExpiresAt.UTC()} }

// Subject says what a cell of a period counts. A cell that sums those for which there was no room has only a scope, or no names at all.
type Subject struct {
	TenantID  string `json:"tenant,omitzero"`
	Namespace string `json:"ns,omitzero"`
	Queue     string `json:"queue,omitzero"`
	Program   string `json:"prog,omitzero"`
	Group     string `json:"group,omitzero"`
	Members   bool   `json:"members,omitzero"`
}

func (s Subject) onlyScope() Subject {
	return Subject{TenantID: s.TenantID, Namespace: s.Namespace, Members: s.Members}
}

// bytes is the most that the names take as JSON, in which each of their characters may need an escape.
func (s Subject) bytes() int { return 2*len(s.TenantID+s.Namespace+s.Queue) + len(s.Program+s.Group) }

func compareSubjects(a, b Subject) int {
	return cmp.Or(cmp.Compare(a.TenantID, b.TenantID), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Queue, b.Queue),
		cmp.Compare(a.Program, b.Program), cmp.Compare(a.Group, b.Group), cmp.Compare(fmt.Sprint(a.Members), fmt.Sprint(b.Members)))
}

// cell is what fit needs of a period's cells.
type cell interface {
	// weight says how much happened, and bytes is the most that the cell takes in a record, besides its subject.
	weight() int64
	bytes() int
}

// fit keeps a period's record within the size of an item. It merges the least busy cells into one for their scope, and
// if that is not enough, into one for everything. Totals stay exact. merge adds from to into, which may be the zero value.
func fit[C cell](cells map[Subject]C, merge func(into, from C) C) {
	for _, level := range []struct {
		limit   int
		coarser func(Subject) Subject
	}{
		{detailBytes, Subject.onlyScope},
		{scopeBytes, func(s Subject) Subject { return Subject{Members: s.Members} }},
	} {
		busiest := slices.SortedFunc(maps.Keys(cells), func(a, b Subject) int {
			if order := cmp.Compare(cells[b].weight(), cells[a].weight()); order != 0 {
				return order
			}
			return compareSubjects(a, b)
		})
		size := 0
		for _, subject := range busiest {
			size += cellOverheadBytes + subject.bytes() + cells[subject].bytes()
			if coarser := level.coarser(subject); size > level.limit && coarser != subject {
				cells[coarser] = merge(cells[coarser], cells[subject])
				delete(cells, subject)
			}
		}
		if size <= level.limit {
			return
		}
	}
}

// Selection narrows a question. Its Scope must be within the caller's. Empty fields match everything.
type Selection struct {
	tasks.Scope
	Queue, Program string
	// Since and Until may be zero, for their defaults.
	Since, Until time.Time
}

func (q Selection) covers(s Subject) bool {
	is := func(wanted, actual string) bool { return wanted == "" || wanted == actual }
	return is(q.TenantID, s.TenantID) && is(q.Namespace, s.Namespace) && is(q.Queue, s.Queue) && is(q.Program, s.Program)
}

// bounds returns the period that is asked for, which is of the given length if Since is left out.
func (q Selection) bounds(now record.Time, length time.Duration) (since, until record.Time, err error) {
	until = cmp.Or(record.At(q.Until), now+1)
	if since = until.Add(-length); !q.Since.IsZero() {
		since = record.At(q.Since)
	}
	if since >= until {
		err = task.ErrInvalidInput.Problemf("since is %s, and must be before until, %s",
			since.UTC().Format(time.RFC3339), until.UTC().Format(time.RFC3339))
	}
	return since, until, err
}

// stretch is the periods of one resolution that start from since to just before until.
type stretch struct {
	resolution
	since, until record.Time
}

// readPeriods gives visit, one at a time, each stored period of the stretches that may hold the scope.
func readPeriods[C any](
	ctx context.Context, b *durable.Backend, table durable.Table[period[C]], kind string, scope tasks.Scope, stretches []stretch,
	visit func(*period[C]) error,
) error {
	var spans []port.Span
	for _, s := range stretches {
		for shard := range scopeShards {
			if s.since < s.until && (scope.Namespace == "" || shard == shardOf(scope.TenantID, scope.Namespace)) {
				after, before := periodID{s.resolution, shard, s.since - 1}.key(kind), periodID{s.resolution, shard, s.until}.key(kind)
				spans = append(spans, port.Span{Partition: after.Partition, After: after.Sort, Before: before.Sort, Limit: periodsPerRead})
			}
		}
	}
	var mu sync.Mutex
	bytesRead := 0
	take := func(raw port.Record) error {
		mu.Lock()
		defer mu.Unlock()
		if bytesRead += len(raw.Value); bytesRead > maxReadBytes {
			return task.ErrTooLarge.Problemf("the period holds too much to read: ask for a shorter one, whole hours, or one namespace")
		}
		stored, err := table.Decode(raw)
		if err != nil {
			return err
		}
		return visit(stored.Value)
	}
	return b.Each(ctx, len(spans), func(i int) error {
		for span := spans[i]; ; {
			records, err := b.Ports.Store.Range(ctx, span)
			for i := 0; i < len(records) && err == nil; i++ {
				err, span.After = take(records[i]), records[i].Key.Sort
			}
			if err != nil || len(records) < span.Limit {
				return err
			}
		}
	})
}
