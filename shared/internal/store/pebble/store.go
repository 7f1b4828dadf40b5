package pebble

import (
	"bytes"
	"context"
	"errors"

	"github.com/errand/errand/shared/internal/store/port"
)

type store struct{ db *DB }

func (s store) Get(ctx context.Context, key port.Key) (port.Record, error) {
	records, err := s.GetMany(ctx, []port.Key{key})
	if err != nil {
		return port.Record{}, err
	}
	if records[0].Revision == port.Absent {
		return port.Record{}, port.ErrNotFound
	}
	return records[0], nil
}

func (s store) GetMany(_ context.Context, keys []port.Key) ([]port.Record, error) {
	records := make([]port.Record, len(keys))
	err := s.db.use(func() (err error) {
		for i, key := range keys {
			if records[i], err = s.db.record(key); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		s.db.locks.await(key)
	}
	return records, nil
}

func (s store) Put(ctx context.Context, write port.Write) error {
	return s.Transact(ctx, []port.Write{write})
}

func (s store) Transact(_ context.Context, writes []port.Write) error {
	keys := make([]port.Key, len(writes))
	for i, write := range writes {
		keys[i] = write.Record.Key
	}
	return s.db.write(keys, func(b batch) error {
		for _, write := range writes {
			current, err := s.db.record(write.Record.Key)
			if err != nil {
				return err
			}
			if current.Revision != write.Expect {
				return &port.ConflictError{Current: current}
			}
			b.set(recordKey(current.Key), encodeRecord(write.Record))
			b.moveEntries(current, write.Record)
			if !write.Quiet {
				b.report(current, write.Record)
			}
		}
		return nil
	})
}

func (s store) Delete(_ context.Context, key port.Key, expect port.Revision) error {
	return s.db.write([]port.Key{key}, func(b batch) error {
		current, err := s.db.record(key)
		if err != nil || current.Revision == port.Absent {
			return err
		}
		if current.Revision != expect {
			return &port.ConflictError{Current: current}
		}
		b.deleteRecord(current)
		return nil
	})
}

func (s store) Range(_ context.Context, span port.Span) ([]port.Record, error) {
	var records []port.Record
	err := s.db.use(func() error {
		return s.db.scan(spanBounds(span, spaceRecord), func(stored, value []byte) error {
			key, _ := cutKey(stored[1:])
			record, err := decodeRecord(key, bytes.Clone(value))
			records = append(records, record)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	s.db.locks.awaitAll(func(key port.Key) bool { return key.Partition == span.Partition })
	return records, nil
}

func (s store) Query(_ context.Context, index port.Index, span port.Span) ([]port.Entry, error) {
	space := []byte{spaceIndex, byte(index)}
	var entries []port.Entry
	err := s.db.use(func() error {
		return s.db.scan(spanBounds(span, space...), func(stored, _ []byte) error {
			place, rest := cutKey(stored[len(space):])
			key, _ := cutKey(rest)
			entries = append(entries, port.Entry{Sort: place.Sort, Key: key})
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	// An entry whose removal is not yet synced may be missing, as from an index that lags.
	for _, entry := range entries {
		s.db.locks.await(entry.Key)
	}
	return entries, nil
}

// record returns the record under key, with the revision Absent if there is none.
func (db *DB) record(key port.Key) (port.Record, error) {
	value, err := db.get(recordKey(key))
	if errors.Is(err, port.ErrNotFound) {
		return port.Record{Key: key}, nil
	}
	if err != nil {
		return port.Record{}, err
	}
	return decodeRecord(key, value)
}

func (b batch) deleteRecord(record port.Record) {
	b.delete(recordKey(record.Key))
	b.moveEntries(record, port.Record{})
	b.report(record, port.Record{})
}

// moveEntries updates a record's index and expiry entries. It leaves an unchanged entry alone,
// because deleteOnce cannot remove a key that was set twice.
func (b batch) moveEntries(old, next port.Record) {
	for index := range port.IndexCount {
		from, to := old.Indexes[index], next.Indexes[index]
		if from != to && from != (port.Key{}) {
			b.deleteOnce(entryKey(index, from, old.Key))
		}
		if from != to && to != (port.Key{}) {
			b.set(entryKey(index, to, old.Key), nil)
		}
	}
	if old.TTL.Unix() == next.TTL.Unix() {
		return
	}
	if !old.TTL.IsZero() {
		b.deleteOnce(appendKey(expiryPrefix(old.TTL), old.Key))
	}
	if !next.TTL.IsZero() {
		b.set(appendKey(expiryPrefix(next.TTL), old.Key), nil)
	}
}
