package limits

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/limits/slots"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// rowLife is several times the longest time between a parked task's deadlines.
const rowLife = 7 * 24 * time.Hour

// waiter is the record that gives a task its place at a key. It is written before the task is parked.
type waiter struct {
	// Task is the partition of the task's record, and Offer is the task's Offer before it was parked.
	Task  string `json:"t"`
	Offer string `json:"o"`
	// Line is set if the task is one of the first of a line, whose others wait behind it.
	Line keyID `json:"line,omitzero"`
	// ExpiresAt removes a row that a crash left at a key which has no record. A task that still waits renews its row in good time.
	ExpiresAt record.Time    `json:"exp"`
	Unknown   jsontext.Value `json:",embed"`
}

// row is a waiter and where it is. Its Value is nil if it has not been read.
type row struct {
	at keyID
	durable.Stored[waiter]
	// subtracted is set once the row no longer counts in its key's Waiting.
	subtracted bool
}

// standsFor reports whether the task, which may be nil, is parked in this row or may yet be. Once false it stays false.
func (r *row) standsFor(t *rules.Task) bool {
	return t != nil && t.WantsClaim() && (t.LimitWait().Row == r.Key.Sort || (r.Value != nil && t.Offer() == r.Value.Offer))
}

// parkedRow returns the row that a task's wait names, unread. It is nil if there is none.
func parkedRow(wait rules.LimitWait) *row {
	if wait.Row == "" {
		return nil
	}
	return &row{at: keyID(wait.Key), Stored: durable.Stored[waiter]{Key: rowKey(keyID(wait.Key), wait.Row)}}
}

// A row's sort key is its position and then random text. A position is a digit for the priority, and the order.
const (
	orderDigits    = 16
	positionLength = 1 + orderDigits
)

var priorityDigits = map[task.Priority]int{task.PriorityHigh: 0, "": 1, task.PriorityLow: 2}

func positionOf(priority task.Priority, order int64) string {
	return fmt.Sprintf("%d%0*d", priorityDigits[priority], orderDigits, order)
}

func (r *row) position() string { return r.Key.Sort[:positionLength] }

func (r *row) order() int64 {
	order, _ := strconv.ParseInt(r.position()[1:], 10, 64) // positionOf wrote it.
	return order
}

// rowShards is the number of partitions for the key's waiters. A pause may be given all the tasks of a deployment.
func (id keyID) rowShards() int {
	if id.isPause() {
		return shards
	}
	return 1
}

func rowPartition(id keyID, shard int) string {
	return kindWaiters + "#" + string(id) + "#" + strconv.Itoa(shard)
}

func rowKey(id keyID, sort string) port.Key {
	return port.Key{Partition: rowPartition(id, int(sort[len(sort)-1])%id.rowShards()), Sort: sort}
}

// readRows returns the first rows of a key, up to limit, whose sort keys come after the given one. A damaged one has no Value.
func (s *Service) readRows(ctx context.Context, id keyID, after string, limit int) ([]*row, error) {
	found := make([][]port.Record, id.rowShards())
	err := s.backend.Each(ctx, len(found), func(shard int) (err error) {
		found[shard], err = s.backend.Ports.Store.Range(ctx, port.Span{Partition: rowPartition(id, shard), After: after, Limit: limit})
		return err
	})
	if err != nil {
		return nil, err
	}
	raws := slices.Concat(found...)
	slices.SortFunc(raws, func(a, b port.Record) int { return strings.Compare(a.Key.Sort, b.Key.Sort) })
	rows := make([]*row, min(limit, len(raws)))
	for i := range rows {
		rows[i] = &row{at: id}
		if rows[i].Stored, err = s.waiters.Decode(raws[i]); err != nil {
			s.backend.Log.ErrorContext(ctx, "a waiting task's place is lost, and its own deadline will restore it", "error", err)
		}
	}
	return rows, nil
}

// nextRows returns the first rows of a key, up to limit, and whether it has any rows at all.
// It passes over those whose tasks have taken their slots, since another process is waking them.
func (s *Service) nextRows(ctx context.Context, id keyID, k *slots.Key, limit int) (_ []*row, some bool, err error) {
	rows, err := s.readRows(ctx, id, "", limit+len(k.Holders))
	some = len(rows) > 0
	rows = slices.DeleteFunc(rows, func(r *row) bool {
		return r.Value != nil && slices.ContainsFunc(k.Holders, func(h slots.Holder) bool { return h.Task == r.Value.Task })
	})
	return rows[:min(limit, len(rows))], some, err
}

// removeRow deletes a row, and reports whether it was there.
func (s *Service) removeRow(ctx context.Context, r *row) (found bool, err error) {
	if r.Revision == port.Absent {
		if r.Stored, err = s.waiters.Get(ctx, r.Key); err != nil || r.Value == nil {
			return false, err
		}
	}
	return true, s.waiters.Delete(ctx, r.Stored)
}

// readTasks reads the tasks in these partitions, which may repeat. One that is unreadable is logged, and stands as missing.
func (s *Service) readTasks(ctx context.Context, partitions []string) ([]storedTask, error) {
	entries := make([]port.Entry, len(partitions))
	for i, partition := range partitions {
		kind, id, _ := strings.Cut(partition, "#")
		entries[i].Key = durable.KeyOf(kind, id)
	}
	raws, err := s.backend.Records(ctx, entries)
	found := make([]storedTask, len(raws))
	for i, raw := range raws {
		var damage error
		if found[i], damage = s.tasks.Decode(raw); damage != nil {
			s.backend.Log.ErrorContext(ctx, "a limit passes over a task", "error", damage)
		}
	}
	return found, err
}
