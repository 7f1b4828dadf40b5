package stats

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
)

// rememberShards is how long a record remembers a shard that no longer writes to it. DynamoDB Streams keeps changes for 24 hours.
const rememberShards = 26 * time.Hour

// Ended counts the tasks that a batch saw succeed or fail. A repeated batch gives it again.
type Ended struct{ Succeeded, Failed int }

// Fold adds a batch of the change feed to the statistics. After an error, some records may have it and others
// not. Each record knows how much of each shard it has counted, so the batch can be repeated, whole or in any parts.
func (s *Service) Fold(ctx context.Context, changes port.Changes) (Ended, error) {
	seen := s.observe(ctx, changes.Items)
	var writes []func() error
	for _, at := range slices.SortedFunc(maps.Keys(seen.trends), comparePeriods) {
		writes = append(writes, func() error {
			return count(ctx, s.backend, s.trends, at.key(kindTrend), changes.Shard, seen.trends[at], at.addTrends)
		})
	}
	for _, at := range slices.SortedFunc(maps.Keys(seen.failures), comparePeriods) {
		writes = append(writes, func() error {
			return count(ctx, s.backend, s.failures, at.key(kindFailures), changes.Shard, seen.failures[at], at.addFailures)
		})
	}
	for _, queue := range slices.Sorted(maps.Keys(seen.waits)) {
		writes = append(writes, func() error {
			add := func(b *backlog, events []waitEvent) error {
				b.add(changes.Stream, events)
				return nil
			}
			return count(ctx, s.backend, s.backlogs, backlogKey(queue), changes.Shard, seen.waits[queue], add)
		})
	}
	for _, scope := range slices.SortedFunc(maps.Keys(seen.scopes), compareScopes) {
		writes = append(writes, func() error { return s.Scopes.Note(ctx, scope, seen.scopes[scope]) })
	}
	for _, program := range slices.SortedFunc(maps.Keys(seen.running), comparePrograms) {
		writes = append(writes, func() error {
			s.tasks.NoteRunning(ctx, seen.running[program])
			return nil
		})
	}
	return seen.ended, s.backend.Each(ctx, len(writes), func(i int) error { return writes[i]() })
}

// numbered holds what a batch has for one record, with the sequence number of the change behind each event.
type numbered[E any] struct {
	sequences []string
	events    []E
}

func addEvent[K comparable, E any](to map[K]*numbered[E], key K, sequence string, event E) {
	if to[key] == nil {
		to[key] = &numbered[E]{}
	}
	to[key].sequences, to[key].events = append(to[key].sequences, sequence), append(to[key].events, event)
}

// Positions is the part of a record that says how much of the feed it has counted.
type Positions struct {
	Shards map[string]position `json:"shards"`
}

type position struct {
	Sequence string      `json:"seq"`
	At       record.Time `json:"at"`
}

func (p *Positions) positions() *Positions { return p }

func (p *Positions) advance(shard, sequence string, now record.Time) {
	if p.Shards == nil {
		p.Shards = map[string]position{}
	}
	p.Shards[shard] = position{Sequence: sequence, At: now}
	maps.DeleteFunc(p.Shards, func(_ string, last position) bool { return now.Sub(last.At) > rememberShards })
}

// compareSequences orders decimal numbers. Those of DynamoDB Streams have up to 40 digits.
func compareSequences(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// count gives a record the events that it has not had, and notes that it has had them in the same write.
func count[T, E any, P interface {
	*T
	positions() *Positions
}](
	ctx context.Context, b *durable.Backend, table durable.Table[T], key port.Key, shard string, batch *numbered[E], add func(*T, []E) error,
) error {
	_, err := table.Change(ctx, key, func(value *T, _ bool) (record.Change, error) {
		counted := P(value).positions()
		last := counted.Shards[shard].Sequence
		first := slices.IndexFunc(batch.sequences, func(sequence string) bool { return compareSequences(sequence, last) > 0 })
		if first < 0 {
			return record.Change{}, nil
		}
		counted.advance(shard, batch.sequences[len(batch.sequences)-1], b.Moment().Now)
		return record.Write(), add(value, batch.events[first:])
	})
	if errors.Is(err, durable.ErrUnreadable) {
		// Repeating the batch cannot help, and would hold up every other record.
		b.Log.ErrorContext(ctx, "statistics leave out a record", "error", err)
		return nil
	}
	return err
}
