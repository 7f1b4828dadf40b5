package memory

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/google/btree"

	"github.com/errand/errand/shared/internal/store/port"
)

// place is one entry of the table or of an index: at is where it sorts, and key names its record.
type place struct{ at, key port.Key }

func (p place) before(other place) bool {
	return cmp.Or(compareKeys(p.at, other.at), compareKeys(p.key, other.key)) < 0
}

func compareKeys(a, b port.Key) int {
	return cmp.Or(strings.Compare(a.Partition, b.Partition), strings.Compare(a.Sort, b.Sort))
}

type store struct {
	mu      sync.Mutex
	records map[port.Key]port.Record
	table   *btree.BTreeG[place]
	indexes [port.IndexCount]*btree.BTreeG[place]
	feed    feed
}

func newStore() *store {
	s := &store{records: map[port.Key]port.Record{}, table: btree.NewG(treeDegree, place.before)}
	s.feed.store = s
	for i := range s.indexes {
		s.indexes[i] = btree.NewG(treeDegree, place.before)
	}
	return s
}

func (s *store) Get(_ context.Context, key port.Key) (port.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record := s.read(key)
	if record.Revision == port.Absent {
		return port.Record{}, port.ErrNotFound
	}
	return record, nil
}

func (s *store) GetMany(_ context.Context, keys []port.Key) ([]port.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	records := make([]port.Record, len(keys))
	for i, key := range keys {
		records[i] = s.read(key)
	}
	return records, nil
}

func (s *store) Put(ctx context.Context, write port.Write) error {
	return s.Transact(ctx, []port.Write{write})
}

func (s *store) Transact(_ context.Context, writes []port.Write) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, write := range writes {
		if key := write.Record.Key; s.records[key].Revision != write.Expect {
			return &port.ConflictError{Current: s.read(key)}
		}
	}
	for _, write := range writes {
		record := write.Record
		record.Value = bytes.Clone(record.Value)
		if !record.TTL.IsZero() {
			record.TTL = time.Unix(record.TTL.Unix(), 0).UTC()
		}
		if write.Expect == port.Absent {
			s.table.ReplaceOrInsert(place{at: record.Key, key: record.Key})
		}
		s.reindex(record.Key, record.Indexes)
		if !write.Quiet {
			s.feed.add(record.Key, s.records[record.Key], record)
		}
		s.records[record.Key] = record
	}
	return nil
}

func (s *store) Delete(_ context.Context, key port.Key, expect port.Revision) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if current, ok := s.records[key]; ok && current.Revision != expect {
		return &port.ConflictError{Current: s.read(key)}
	}
	s.reindex(key, [port.IndexCount]port.Key{})
	s.table.Delete(place{at: key, key: key})
	s.feed.add(key, s.records[key], port.Record{})
	delete(s.records, key)
	return nil
}

func (s *store) Range(_ context.Context, span port.Span) ([]port.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var records []port.Record
	for _, entry := range scan(s.table, span) {
		records = append(records, s.read(entry.Key))
	}
	return records, nil
}

func (s *store) Query(_ context.Context, index port.Index, span port.Span) ([]port.Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return scan(s.indexes[index], span), nil
}

// read returns a copy of the record, with the revision Absent if there is none.
func (s *store) read(key port.Key) port.Record {
	record := s.records[key]
	record.Key, record.Value = key, bytes.Clone(record.Value)
	return record
}

// reindex moves the stored record's entries to places.
func (s *store) reindex(key port.Key, places [port.IndexCount]port.Key) {
	for i, old := range s.records[key].Indexes {
		if old == places[i] {
			continue
		}
		s.indexes[i].Delete(place{at: old, key: key})
		if places[i] != (port.Key{}) {
			s.indexes[i].ReplaceOrInsert(place{at: places[i], key: key})
		}
	}
}

func scan(tree *btree.BTreeG[place], span port.Span) []port.Entry {
	// No stored place equals either bound, since none has an empty key. The byte 0xFF sorts after all UTF-8.
	low := place{at: port.Key{Partition: span.Partition, Sort: span.After + "\x00"}}
	high := place{at: port.Key{Partition: span.Partition, Sort: cmp.Or(span.Before, "\xff")}}
	var entries []port.Entry
	collect := func(p place) bool {
		entries = append(entries, port.Entry{Sort: p.at.Sort, Key: p.key})
		return len(entries) < span.Limit
	}
	if span.Descending {
		tree.DescendRange(high, low, collect)
	} else {
		tree.AscendRange(low, high, collect)
	}
	return entries
}
