package porttest

import (
	"context"
	"errors"
	"sync"

	"github.com/errand/errand/shared/internal/store/port"
)

// DynamoDB's billing rules.
const (
	writeUnitBytes    = 1024
	readUnitBytes     = 4096
	transactionFactor = 2
	indexReadFactor   = 0.5
)

// Meter counts the calls of p and bills them by DynamoDB's rules. It makes no
// call of its own: it learns what a write replaces from the read or the write
// that gave the caller the revision, which must have passed through it too.
func Meter(p port.Ports) (port.Ports, *Usage) {
	usage := &Usage{}
	usage.Reset()
	p.Store = &meteredStore{next: p.Store, usage: usage, seen: map[version]shape{}}
	return Intercept(p, func(_ context.Context, call Call, do func() error) error {
		usage.update(func(c *Counts) {
			c.Calls[call.Op]++
			c.MessagesSent += len(call.Messages)
		})
		return do()
	}), usage
}

type version struct {
	key      port.Key
	revision port.Revision
}

// shape is what billing needs of a record. The zero shape is no record.
type shape struct {
	bytes   int
	indexes [port.IndexCount]port.Key
}

func shapeOf(record port.Record) shape {
	if record.Revision == port.Absent {
		return shape{}
	}
	return shape{bytes: port.ItemBytes(record), indexes: record.Indexes}
}

type meteredStore struct {
	next  port.Store
	usage *Usage

	mu   sync.Mutex
	seen map[version]shape
}

func (s *meteredStore) Get(ctx context.Context, key port.Key) (port.Record, error) {
	record, err := s.next.Get(ctx, key)
	if err == nil || errors.Is(err, port.ErrNotFound) {
		s.billRead(record)
	}
	return record, err
}

func (s *meteredStore) GetMany(ctx context.Context, keys []port.Key) ([]port.Record, error) {
	records, err := s.next.GetMany(ctx, keys)
	for _, record := range records {
		s.billRead(record)
	}
	return records, err
}

func (s *meteredStore) Range(ctx context.Context, span port.Span) ([]port.Record, error) {
	records, err := s.next.Range(ctx, span)
	if err == nil {
		s.billRead(records...)
	}
	return records, err
}

func (s *meteredStore) Query(ctx context.Context, index port.Index, span port.Span) ([]port.Entry, error) {
	entries, err := s.next.Query(ctx, index, span)
	if err != nil {
		return nil, err
	}
	size := 0
	for _, entry := range entries {
		size += port.EntryBytes(port.Key{Partition: span.Partition, Sort: entry.Sort}, entry.Key)
	}
	s.usage.update(func(c *Counts) {
		c.EntriesRead += len(entries)
		c.ReadUnits += indexReadFactor * float64(units(size, readUnitBytes))
	})
	return entries, nil
}

func (s *meteredStore) Put(ctx context.Context, write port.Write) error {
	return s.billWrites(s.next.Put(ctx, write), 1, write)
}

func (s *meteredStore) Transact(ctx context.Context, writes []port.Write) error {
	return s.billWrites(s.next.Transact(ctx, writes), transactionFactor, writes...)
}

func (s *meteredStore) Delete(ctx context.Context, key port.Key, expect port.Revision) error {
	return s.billWrites(s.next.Delete(ctx, key, expect), 1, port.Write{Record: port.Record{Key: key}, Expect: expect})
}

// billRead rounds up the sum of the records' sizes, once.
func (s *meteredStore) billRead(records ...port.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	size, found := 0, 0
	for _, record := range records {
		if record.Revision != port.Absent {
			size += s.remember(record).bytes
			found++
		}
	}
	s.usage.update(func(c *Counts) {
		c.RecordsRead += found
		c.ReadUnits += float64(units(size, readUnitBytes))
	})
}

// billWrites bills writes that ended in err, and returns err.
func (s *meteredStore) billWrites(err error, factor int, writes ...port.Write) error {
	conflict, conflicted := errors.AsType[*port.ConflictError](err)
	if err != nil && !conflicted {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, write := range writes {
		key := write.Record.Key
		before, after := s.seen[version{key, write.Expect}], shapeOf(write.Record)
		if !conflicted {
			delete(s.seen, version{key, write.Expect})
			s.remember(write.Record)
			s.billIndexes(key, before, after)
		} else if conflict.Current.Key == key {
			before = s.remember(conflict.Current)
		}
		s.charge(Partition{Table, key.Partition}, factor*units(max(before.bytes, after.bytes), writeUnitBytes))
	}
	return err
}

// billIndexes bills each entry that is removed or added. A keys-only entry that stays is free.
func (s *meteredStore) billIndexes(key port.Key, before, after shape) {
	for index := range port.IndexCount {
		if before.indexes[index] == after.indexes[index] {
			continue
		}
		for _, place := range [...]port.Key{before.indexes[index], after.indexes[index]} {
			if place != (port.Key{}) {
				s.charge(Partition{index, place.Partition}, units(port.EntryBytes(place, key), writeUnitBytes))
			}
		}
	}
}

func (s *meteredStore) remember(record port.Record) shape {
	found := shapeOf(record)
	if record.Revision != port.Absent {
		s.seen[version{record.Key, record.Revision}] = found
	}
	return found
}

func (s *meteredStore) charge(partition Partition, writeUnits int) {
	s.usage.update(func(c *Counts) {
		c.WriteUnits += writeUnits
		c.WriteUnitsByPartition[partition] += writeUnits
	})
}

// units counts each started unit, and at least one.
func units(size, unitBytes int) int {
	return max(1, (size+unitBytes-1)/unitBytes)
}
