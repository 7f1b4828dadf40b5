package memory

import (
	"context"
	"slices"
	"strconv"

	"github.com/errand/errand/shared/internal/store/port"
)

// feed is the store's change feed. It keeps nothing until it is started. The store's lock guards it.
type feed struct {
	store    *store
	follows  func(port.Key) bool
	changes  []port.Change
	sequence uint64
	// read is how many changes Read last returned.
	read int
}

// add reports a change. The store never alters the bytes of a value, so they need no copy.
func (f *feed) add(key port.Key, old, next port.Record) {
	if old.Revision == next.Revision || f.follows == nil || !f.follows(key) {
		return
	}
	f.sequence++
	f.changes = append(f.changes, port.Change{
		Sequence: strconv.FormatUint(f.sequence, 10),
		Old:      port.Record{Key: key, Revision: old.Revision, Value: old.Value},
		New:      port.Record{Key: key, Revision: next.Revision, Value: next.Value},
	})
}

func (f *feed) Start(follows func(port.Key) bool) error {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	if f.follows == nil {
		f.follows = follows
		f.store.table.Ascend(func(p place) bool {
			f.add(p.key, port.Record{}, f.store.records[p.key])
			return true
		})
	}
	return nil
}

func (f *feed) Read(_ context.Context, limit int) (port.Changes, error) {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	f.read = min(limit, len(f.changes))
	return port.Changes{Stream: "memory", Shard: "0", Items: slices.Clone(f.changes[:f.read]), More: f.read < len(f.changes)}, nil
}

func (f *feed) Drop(context.Context) error {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	clear(f.changes[:f.read])
	f.changes, f.read = f.changes[f.read:], 0
	return nil
}
