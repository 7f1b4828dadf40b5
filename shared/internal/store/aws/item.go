package aws

import (
	"cmp"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/errand/errand/shared/internal/store/port"
)

// The attributes of an item are part of the stored format. Their names are
// short because each write is billed for them, and none is a reserved word.
const (
	revisionName = "r"
	valueName    = "v"
	ttlName      = "x"
)

// damaged is the revision given to an item that has none. Such an item then reads as one record that
// cannot be decoded: it is not taken for missing, and it does not fail the other items of its page.
const damaged port.Revision = "?"

// KeySchema names the key attributes of the table, or of the index called Index.
type KeySchema struct {
	Index, Partition, Sort string
}

// TableKeys returns the keys that the table must have.
func TableKeys() KeySchema { return KeySchema{Partition: "pk", Sort: "sk"} }

// IndexKeys returns the name and the keys that an index must have.
func IndexKeys(index port.Index) KeySchema {
	return [port.IndexCount]KeySchema{
		port.IndexDue:         {"due", "p0", "s0"},
		port.IndexList:        {"list", "p1", "s1"},
		port.IndexCorrelation: {"correlation", "p2", "s2"},
		port.IndexFailed:      {"failed", "p3", "s3"},
		port.IndexAllFailed:   {"all-failed", "p4", "s4"},
	}[index]
}

type item = map[string]types.AttributeValue

func text(value string) types.AttributeValue { return &types.AttributeValueMemberS{Value: value} }

func textOf(attribute types.AttributeValue) string {
	if s, ok := attribute.(*types.AttributeValueMemberS); ok {
		return s.Value
	}
	return ""
}

func (k KeySchema) read(from item) port.Key {
	return port.Key{Partition: textOf(from[k.Partition]), Sort: textOf(from[k.Sort])}
}

func (k KeySchema) write(to item, key port.Key) item {
	to[k.Partition], to[k.Sort] = text(key.Partition), text(key.Sort)
	return to
}

func keyItem(key port.Key) item { return TableKeys().write(item{}, key) }

func itemOf(record port.Record) item {
	encoded := keyItem(record.Key)
	encoded[revisionName] = text(string(record.Revision))
	value := record.Value
	if value == nil {
		value = []byte{} // The SDK would send null.
	}
	encoded[valueName] = &types.AttributeValueMemberB{Value: value}
	for index := range port.IndexCount {
		if place := record.Indexes[index]; place != (port.Key{}) {
			IndexKeys(index).write(encoded, place)
		}
	}
	if !record.TTL.IsZero() {
		encoded[ttlName] = &types.AttributeValueMemberN{Value: strconv.FormatInt(record.TTL.Unix(), 10)}
	}
	return encoded
}

// recordOf decodes the item under key. No item is the absent record.
func recordOf(key port.Key, stored item) port.Record {
	record := port.Record{Key: key}
	if len(stored) == 0 {
		return record
	}
	record.Revision = cmp.Or(port.Revision(textOf(stored[revisionName])), damaged)
	if value, ok := stored[valueName].(*types.AttributeValueMemberB); ok && record.Revision != damaged {
		record.Value = value.Value
	}
	for index := range port.IndexCount {
		record.Indexes[index] = IndexKeys(index).read(stored)
	}
	if ttl, ok := stored[ttlName].(*types.AttributeValueMemberN); ok {
		if seconds, err := strconv.ParseInt(ttl.Value, 10, 64); err == nil {
			record.TTL = time.Unix(seconds, 0)
		}
	}
	return record
}
