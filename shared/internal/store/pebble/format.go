package pebble

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/store/broker"
	"github.com/errand/errand/shared/internal/store/port"
)

// The first byte of a Pebble key says what follows it.
const (
	spaceBlob      = 'b' // the blob's key -> its placement, and its bytes if inline
	spaceChange    = 'c' // the sequence number -> the record's key, then its old and new revision and value
	spaceFeedStart = 'f' // nothing -> the sequence number of the oldest change
	spaceIndex     = 'i' // the index's number, then parts: the entry's key and the record's -> nothing
	spaceMessage   = 'm' // the id -> due time, queue, trace, body
	spaceRecord    = 'r' // parts: the record's key -> revision, TTL, index keys, value
	spaceExpiry    = 'x' // the TTL, then parts: the record's key -> nothing
)

// Parts are escaped and terminated so that keys order as their parts do.
const (
	nul        = "\x00"
	escapedNul = "\x00\xff"
	partEnd    = "\x00\x01"
	afterPart  = "\x00\x02" // in place of partEnd: past every key with this part, and before any other
)

const (
	numberBytes     = 8
	usualKeyBytes   = 192
	usualFieldBytes = 384
)

var errDamaged = errors.New("the data directory holds a damaged entry")

func newKey(prefix ...byte) []byte {
	return append(make([]byte, 0, usualKeyBytes), prefix...)
}

func appendPart(key []byte, part, end string) []byte {
	return append(append(key, strings.ReplaceAll(part, nul, escapedNul)...), end...)
}

func appendKey(prefix []byte, key port.Key) []byte {
	return appendPart(appendPart(prefix, key.Partition, partEnd), key.Sort, partEnd)
}

// cutKey undoes appendKey.
func cutKey(parts []byte) (key port.Key, rest []byte) {
	partition, rest, _ := bytes.Cut(parts, []byte(partEnd))
	sort, rest, _ := bytes.Cut(rest, []byte(partEnd))
	key.Partition = strings.ReplaceAll(string(partition), escapedNul, nul)
	key.Sort = strings.ReplaceAll(string(sort), escapedNul, nul)
	return key, rest
}

func recordKey(key port.Key) []byte { return appendKey(newKey(spaceRecord), key) }

func entryKey(index port.Index, place, key port.Key) []byte {
	return appendKey(appendKey(newKey(spaceIndex, byte(index)), place), key)
}

func expiryPrefix(ttl time.Time) []byte {
	return binary.BigEndian.AppendUint64(newKey(spaceExpiry), uint64(ttl.Unix()))
}

func messageKey(id uint64) []byte { return binary.BigEndian.AppendUint64([]byte{spaceMessage}, id) }

func blobKey(name string) []byte { return append(newKey(spaceBlob), name...) }

// bounds select Pebble keys.
type bounds struct {
	from, before []byte
	descending   bool
	limit        int
}

// prefixBounds selects the keys under a prefix that does not end in 0xFF.
func prefixBounds(prefix []byte) bounds {
	before := bytes.Clone(prefix)
	before[len(before)-1]++
	return bounds{from: prefix, before: before, limit: math.MaxInt}
}

func spanBounds(span port.Span, space ...byte) bounds {
	partition := slices.Clip(appendPart(newKey(space...), span.Partition, partEnd))
	b := prefixBounds(partition)
	b.descending, b.limit = span.Descending, span.Limit
	if span.After != "" {
		b.from = appendPart(partition, span.After, afterPart)
	}
	if span.Before != "" {
		b.before = appendPart(partition, span.Before, partEnd)
	}
	return b
}

func encodeRecord(record port.Record) []byte {
	value := appendText(make([]byte, 0, usualFieldBytes), string(record.Revision))
	value = binary.AppendUvarint(value, unlessZero(record.TTL, time.Time.Unix))
	for _, place := range record.Indexes {
		value = appendText(appendText(value, place.Partition), place.Sort)
	}
	return slices.Concat(value, record.Value)
}

// decodeRecord undoes encodeRecord. The record refers to value, so the caller must not reuse it.
func decodeRecord(key port.Key, value []byte) (port.Record, error) {
	f := fields{rest: value}
	record := port.Record{Key: key, Revision: port.Revision(f.text())}
	if ttl := f.number(); ttl != 0 {
		record.TTL = time.Unix(int64(ttl), 0).UTC()
	}
	for i := range record.Indexes {
		record.Indexes[i] = port.Key{Partition: f.text(), Sort: f.text()}
	}
	record.Value = f.rest
	return record, f.err
}

func encodeChange(old, next port.Record) []byte {
	value := make([]byte, 0, usualKeyBytes+len(old.Value)+len(next.Value))
	for _, text := range []string{old.Key.Partition, old.Key.Sort, string(old.Revision), string(next.Revision)} {
		value = appendText(value, text)
	}
	return append(append(binary.AppendUvarint(value, uint64(len(old.Value))), old.Value...), next.Value...)
}

// decodeChange undoes encodeChange. The change refers to value, so the caller must not reuse it.
func decodeChange(value []byte) (change port.Change, err error) {
	f := fields{rest: value}
	change.Old.Key = port.Key{Partition: f.text(), Sort: f.text()}
	change.Old.Revision, change.New.Revision = port.Revision(f.text()), port.Revision(f.text())
	size := f.number()
	if f.err != nil || size > uint64(len(f.rest)) {
		return port.Change{}, errDamaged
	}
	change.New.Key, change.Old.Value, change.New.Value = change.Old.Key, f.rest[:size], f.rest[size:]
	return change, nil
}

func encodeMessage(message broker.Stored) []byte {
	value := make([]byte, 0, usualFieldBytes+len(message.Body))
	value = binary.AppendUvarint(value, unlessZero(message.Due, time.Time.UnixNano))
	return append(appendText(appendText(value, message.Queue), joinTrace(message)), message.Body...)
}

// decodeMessage undoes encodeMessage. The message refers to value, so the caller must not reuse it.
func decodeMessage(id uint64, value []byte) (broker.Stored, error) {
	f := fields{rest: value}
	message := broker.Stored{ID: id}
	if due := f.number(); due != 0 {
		message.Due = time.Unix(0, int64(due))
	}
	message.Queue = f.text()
	splitTrace(f.text(), &message)
	message.Body = f.rest
	return message, f.err
}

// joinTrace puts a message's priority and group after its trace header, which holds no NUL. Format 1 had no field for them.
func joinTrace(message broker.Stored) string {
	if message.Group == "" && message.Priority == port.Normal {
		return message.Trace
	}
	return message.Trace + nul + string([]byte{byte(message.Priority)}) + message.Group
}

func splitTrace(joined string, message *broker.Stored) {
	var rest string
	if message.Trace, rest, _ = strings.Cut(joined, nul); rest != "" {
		message.Priority, message.Group = port.Priority(rest[0])%port.PriorityCount, rest[1:]
	}
}

func unlessZero(t time.Time, count func(time.Time) int64) uint64 {
	if t.IsZero() {
		return 0
	}
	return uint64(count(t))
}

func appendText(value []byte, text string) []byte {
	return append(binary.AppendUvarint(value, uint64(len(text))), text...)
}

// fields reads varints and length-prefixed texts, and remembers a failure.
type fields struct {
	rest []byte
	err  error
}

func (f *fields) number() uint64 {
	n, size := binary.Uvarint(f.rest)
	if size <= 0 {
		f.err = errDamaged
		return 0
	}
	f.rest = f.rest[size:]
	return n
}

func (f *fields) text() string {
	size := f.number()
	if size > uint64(len(f.rest)) {
		f.err = errDamaged
		return ""
	}
	text := string(f.rest[:size])
	f.rest = f.rest[size:]
	return text
}
