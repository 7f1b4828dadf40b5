package limits

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/limits/slots"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// These are part of the stored format.
const (
	kindKey     = "limit"
	kindWaiters = "waiters"
	kindReview  = "review"

	// shards is the number of partitions for the keys of one limit, and for the waiters of one pause.
	shards = 16
	// groupLength is the length of the start of a keyID, which stands for its limit. lineGroup takes that place for a line.
	groupLength = 8
	lineGroup   = "--lines-"
	pauseSuffix = "pause"
)

// maxLineSlots is the most tasks of one line that wait at its keys.
const maxLineSlots = 10

// keyID names a key, a pause or a line. It is made of digests, and holds none of users' text.
type keyID string

func groupOf(limit string) string { return durable.Digest(limit)[:groupLength] }

func pauseOf(limit string) keyID { return keyID(groupOf(limit) + pauseSuffix) }

func (id keyID) isPause() bool { return id[groupLength:] == pauseSuffix }

func groupPartition(group string, shard int) string {
	return kindKey + "#" + group + "#" + strconv.Itoa(shard)
}

// record returns where the key is stored. The keys of a limit share a few partitions, so that listing them needs no index.
func (id keyID) record() port.Key {
	return port.Key{Partition: groupPartition(string(id[:groupLength]), int(id[groupLength])%shards), Sort: string(id[groupLength:])}
}

func idOf(key port.Key) keyID {
	return keyID(strings.TrimPrefix(key.Partition, kindKey+"#")[:groupLength] + key.Sort)
}

// keyRef is a key that a task needs.
type keyRef struct {
	id     keyID
	bounds slots.Bounds
	// blank is the key's record before anything is in it.
	blank slots.Key
}

func (s *Service) boundsOfLimit(limit *task.Limit) slots.Bounds {
	bounds := slots.Bounds{Paused: limit.Paused, Concurrency: limit.Concurrency}
	if limit.Rate != nil {
		bounds.Count, bounds.Per = limit.Rate.Count, time.Duration(limit.Rate.PerMS)*time.Millisecond
		bounds.Lead = s.leadFor(bounds.Per)
	}
	return bounds
}

func perDigest(limit *task.Limit) string { return durable.Digest(limit.Per...)[:groupLength] }

func hasKeys(limit *task.Limit) bool { return limit.Concurrency > 0 || limit.Rate != nil }

// boundsOf returns what the declared limits allow a stored key. That is everything, if none of them has the key any more.
func (s *Service) boundsOf(set *declaredSet, id keyID, k *slots.Key) slots.Bounds {
	switch declared := set.Find(k.Limit); {
	case k.LineSlots > 0:
		return slots.Bounds{Concurrency: k.LineSlots}
	case declared != nil && id.isPause():
		return slots.Bounds{Paused: declared.Value.Paused}
	case declared != nil && hasKeys(&declared.Value.Limit) && perDigest(&declared.Value.Limit) == k.Per:
		return s.boundsOfLimit(&declared.Value.Limit)
	default:
		return slots.Bounds{}
	}
}

// binds reports whether a limit matches a task. None matches Errand's own work, such as a hook's delivery or a schedule's tick.
func binds(limit *task.Limit, t *rules.Task) bool {
	return t.Queue != durable.BuiltInQueue && limit.Match.Selects(t.Queue, t.ProgramID, t.TenantID)
}

// keysOf returns the keys that a task needs, with any pauses first. data may be nil, and is then read if a limit points into it.
func (s *Service) keysOf(ctx context.Context, set *declaredSet, t *rules.Task, data jsontext.Value) (refs []*keyRef, err error) {
	for _, declared := range set.Items {
		limit := &declared.Value.Limit
		if !binds(limit, t) {
			continue
		}
		if limit.Paused {
			pause := &keyRef{id: pauseOf(declared.Name), bounds: slots.Bounds{Paused: true}, blank: slots.Key{Limit: declared.Name}}
			refs = slices.Insert(refs, 0, pause)
		}
		if !hasKeys(limit) {
			continue
		}
		if data == nil && slices.ContainsFunc(limit.Per, pointsIntoData) {
			if data, err = s.dataOf(ctx, t); err != nil {
				return nil, err
			}
		}
		ref := &keyRef{bounds: s.boundsOfLimit(limit), blank: slots.Key{Limit: declared.Name, Per: perDigest(limit)}}
		parts := []string{declared.Name, ref.blank.Per}
		for _, pointer := range limit.Per {
			value := valueAt(t, data, pointer)
			parts, ref.blank.Values = append(parts, string(value)), append(ref.blank.Values, shorten(value))
		}
		ref.id = keyID(groupOf(declared.Name) + durable.Digest(parts...))
		refs = append(refs, ref)
	}
	return refs, nil
}

// lineOf returns the line of the tasks that have this priority and need these keys. It is nil if they need none.
func lineOf(refs []*keyRef, priority task.Priority) *keyRef {
	if len(refs) < 2 || refs[0].id.isPause() {
		return nil
	}
	size, parts := maxLineSlots, []string{string(priority)}
	for _, ref := range refs {
		// More than can start together would only get in each other's way.
		for _, bound := range []int{ref.bounds.Concurrency, ref.bounds.Count} {
			if bound > 0 {
				size = min(size, bound)
			}
		}
		parts = append(parts, string(ref.id))
	}
	return &keyRef{id: keyID(lineGroup + durable.Digest(parts...)), bounds: slots.Bounds{Concurrency: size}, blank: slots.Key{LineSlots: size}}
}

// readKeys reads up to limit keys of a limit, or lines, that are in one shard and come after a sort key.
// A damaged one is logged and left out. next is where to go on, and is empty at the shard's end.
func (s *Service) readKeys(ctx context.Context, group string, shard int, after string, limit int) (_ []storedKey, next string, err error) {
	raws, err := s.backend.Ports.Store.Range(ctx, port.Span{Partition: groupPartition(group, shard), After: after, Limit: limit})
	keys := make([]storedKey, 0, len(raws))
	for _, raw := range raws {
		if stored, err := s.keys.Decode(raw); err != nil {
			s.backend.Log.ErrorContext(ctx, "a limit's key is left out", "error", err)
		} else {
			keys = append(keys, stored)
		}
	}
	if len(raws) == limit {
		next = raws[limit-1].Key.Sort
	}
	return keys, next, err
}
