package port

import (
	"strconv"
	"strings"
)

// Sizes follow DynamoDB's rules for the item that the cloud adapter writes: an
// attribute counts its name and its value.
const (
	keyNameBytes   = len("pk") + len("sk") // the same for an index's "p0" and "s0"
	fieldNameBytes = len("r")              // the same for "v" and "x"
)

// ItemBytes is the size that limits and bills a record.
func ItemBytes(record Record) int {
	size := keyBytes(record.Key) + fieldNameBytes + len(record.Revision) + fieldNameBytes + len(record.Value)
	for _, key := range record.Indexes {
		if key != (Key{}) {
			size += keyBytes(key)
		}
	}
	if !record.TTL.IsZero() {
		size += fieldNameBytes + numberBytes(record.TTL.Unix())
	}
	return size
}

// EntryBytes is the size that bills an index entry at place for the record under key.
func EntryBytes(place, key Key) int {
	return keyBytes(place) + keyBytes(key)
}

func keyBytes(key Key) int {
	return keyNameBytes + len(key.Partition) + len(key.Sort)
}

// numberBytes is one byte for each two significant digits, and one more.
func numberBytes(n int64) int {
	digits := len(strings.TrimRight(strconv.FormatInt(n, 10), "0"))
	return (digits+1)/2 + 1
}
