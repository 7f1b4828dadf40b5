package billing

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/errand/errand/shared/internal/store/port"
)

const (
	writeUnitBytes    = 1024
	readUnitBytes     = 4096
	transactionFactor = 2
	eventualFactor    = 0.5
)

type attribute struct {
	S, N string
	B    []byte
}

type item map[string]attribute

type itemKey struct{ partition, sort string }

func (i item) key() itemKey { return itemKey{i["pk"].S, i["sk"].S} }

// size counts names and values. A number takes a byte for each two significant digits, and one more.
func (i item) size() (size int) {
	for name, value := range i {
		size += len(name) + len(value.S) + len(value.B)
		if value.N != "" {
			size += (len(strings.Trim(value.N, "0"))+1)/2 + 1
		}
	}
	return size
}

// entry is what a keys-only index holds of the item, or nil. Its keys are "ip" and "is" in every index.
func (i item) entry(index port.Index) item {
	partition, sort := fmt.Sprint("p", int(index)), fmt.Sprint("s", int(index))
	if i[partition].S == "" || i[sort].S == "" {
		return nil
	}
	return item{"pk": i["pk"], "sk": i["sk"], "ip": i[partition], "is": i[sort]}
}

// request and reply hold what billing needs of every operation.
type request struct {
	Item, Key      item
	ConsistentRead bool
	TransactItems  []struct{ Put struct{ Item item } }
	RequestItems   map[string]struct {
		Keys           []item
		ConsistentRead bool
	}
}

type reply struct {
	Items []item
}

// bill charges nothing for a request that failed, unless on its condition.
func (m *Meter) bill(operation string, asked, answered []byte, succeeded bool) error {
	if !succeeded && !bytes.Contains(answered, []byte("ConditionalCheckFailed")) {
		return nil
	}
	var in request
	var out reply
	if err := cmp.Or(json.Unmarshal(asked, &in), json.Unmarshal(answered, &out)); err != nil {
		return fmt.Errorf("bill %s: %w", operation, err)
	}
	switch operation {
	case "PutItem":
		m.write(in.Item.key(), in.Item, 1, succeeded)
	case "DeleteItem":
		m.write(in.Key.key(), nil, 1, succeeded)
	case "TransactWriteItems":
		for _, write := range in.TransactItems {
			m.write(write.Put.Item.key(), write.Put.Item, transactionFactor, succeeded)
		}
	case "GetItem":
		m.read(in.ConsistentRead, m.table[in.Key.key()])
	case "BatchGetItem":
		for _, batch := range in.RequestItems {
			for _, key := range batch.Keys {
				m.read(batch.ConsistentRead, m.table[key.key()])
			}
		}
	case "Query":
		m.read(in.ConsistentRead, out.Items...)
	default:
		return fmt.Errorf("there is no billing rule for %s", operation)
	}
	return nil
}

// write bills the larger of the old item and the new, and each index entry that comes or goes.
func (m *Meter) write(key itemKey, next item, factor int, applied bool) {
	old := m.table[key]
	m.counts.WriteUnits += factor * units(max(old.size(), next.size()), writeUnitBytes)
	if !applied {
		return
	}
	m.table[key] = next
	for index := range port.IndexCount {
		from, to := old.entry(index), next.entry(index)
		if from["ip"].S == to["ip"].S && from["is"].S == to["is"].S {
			continue
		}
		for _, entry := range []item{from, to} {
			if entry != nil {
				m.counts.WriteUnits += units(entry.size(), writeUnitBytes)
			}
		}
	}
}

// read rounds up the sum of the items' sizes, once.
func (m *Meter) read(consistent bool, items ...item) {
	size := 0
	for _, found := range items {
		size += found.size()
	}
	cost := float64(units(size, readUnitBytes))
	if !consistent {
		cost *= eventualFactor
	}
	m.counts.ReadUnits += cost
}

// units counts each started unit, and at least one.
func units(size, unitBytes int) int { return max(1, (size+unitBytes-1)/unitBytes) }
