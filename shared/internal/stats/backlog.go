package stats

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

const (
	// backlogPartition holds a record for each queue, under its name. It is part of the stored format.
	backlogPartition = "backlogs"
	// maxUnlisted bounds the records that AddUnlisted reads.
	maxUnlisted = 10_000
	// maxBins bounds each histogram of a backlog, and so what a write of it costs.
	maxBins = 200
)

func backlogKey(queue string) port.Key { return port.Key{Partition: backlogPartition, Sort: queue} }

// waitEvent says that some work began or ceased to wait.
type waitEvent struct {
	// readyAt is when the work was, or will be, due to start. It is zero for the members of a fan-out that format 1 code began.
	readyAt record.Time
	delayed bool
	change  int
}

// backlog is the record of the work that waits in one queue, by when it was due to start.
type backlog struct {
	Positions
	Stream string `json:"stream"`
	// Delayed is the work that was given a time to start. It is apart from Ready, so that its wide bins cannot hide work that is due.
	Ready   histogram      `json:"ready,omitempty"`
	Delayed histogram      `json:"delayed,omitempty"`
	Unknown jsontext.Value `json:",embed"`
}

// place lets the record of an empty queue expire, once no batch that it has counted can come again.
func (b *backlog) place() (placement durable.Placement) {
	if len(b.Ready)+len(b.Delayed) == 0 {
		var last record.Time
		for _, shard := range b.Shards {
			last = max(last, shard.At)
		}
		placement.TTL = last.Add(rememberShards).UTC()
	}
	return placement
}

func (b *backlog) add(stream string, events []waitEvent) {
	if b.Stream != stream {
		// The feed was off for a while, and the work that started meanwhile would otherwise be counted for ever.
		b.Stream, b.Ready, b.Delayed = stream, nil, nil
	}
	ready, delayed := map[int64]int64{}, map[int64]int64{}
	for _, event := range events {
		changes := ready
		if event.delayed {
			changes = delayed
		}
		changes[int64(event.readyAt)/1000] += int64(event.change)
	}
	b.Ready, b.Delayed = b.Ready.add(ready), b.Delayed.add(delayed)
}

// waiting returns how much work is due, and how long the oldest has waited.
func (b *backlog) waiting(now record.Time) (count int64, oldest time.Duration) {
	if b == nil {
		return 0, 0
	}
	due := slices.DeleteFunc(slices.Clone(b.Delayed), func(one bin) bool { return one.Last*1000 > int64(now) })
	for _, one := range slices.Concat(b.Ready, due) {
		if count += one.Count; one.First != 0 {
			oldest = max(oldest, now.Sub(record.Time(one.First*1000)))
		}
	}
	return count, oldest
}

// bin counts the work that was due from one Unix second to another, both included.
type bin struct {
	First int64 `json:"a"`
	Last  int64 `json:"z"`
	Count int64 `json:"n"`
}

// histogram is bins that do not overlap, in order.
type histogram []bin

// add applies the change in each second. A fall in a second that has no bin is of work from before the feed began, and is ignored.
func (h histogram) add(changes map[int64]int64) histogram {
	var added histogram
	for _, second := range slices.Sorted(maps.Keys(changes)) {
		i, _ := slices.BinarySearchFunc(h, second, func(one bin, second int64) int { return cmp.Compare(one.Last, second) })
		if i < len(h) && h[i].First <= second {
			h[i].Count += changes[second]
		} else {
			added = append(added, bin{First: second, Last: second, Count: changes[second]})
		}
	}
	h = slices.DeleteFunc(append(h, added...), func(one bin) bool { return one.Count <= 0 })
	slices.SortFunc(h, func(a, b bin) int { return cmp.Compare(a.First, b.First) })
	for width := int64(2); len(h) > maxBins; width *= 2 {
		h = h.widen(width)
	}
	return h
}

// widen merges the neighbours that together span fewer seconds than width.
func (h histogram) widen(width int64) histogram {
	merged := h[:1]
	for _, one := range h[1:] {
		if last := &merged[len(merged)-1]; one.Last-last.First < width {
			last.Last, last.Count = one.Last, last.Count+one.Count
		} else {
			merged = append(merged, one)
		}
	}
	return merged
}

// AddUnlisted adds, in order of name, the queues that have had waiting work lately and are not among the given ones. Where queues need
// no declaration, one is otherwise known only by its messages, and a task that a limit holds back has none.
func (s *Service) AddUnlisted(ctx context.Context, queues []task.QueueStats) ([]task.QueueStats, error) {
	if s.backend.AnyQueue == nil || !s.On() {
		return queues, nil
	}
	if err := s.CatchUp(ctx); err != nil {
		return nil, err
	}
	records, err := s.backend.Ports.Store.Range(ctx, port.Span{Partition: backlogPartition, Limit: maxUnlisted})
	for _, raw := range records {
		queues = append(queues, task.QueueStats{Queue: raw.Key.Sort, HeartbeatWindowMS: s.backend.AnyQueue.HeartbeatWindow.Milliseconds()})
	}
	slices.SortStableFunc(queues, func(a, b task.QueueStats) int { return cmp.Compare(a.Queue, b.Queue) })
	return slices.CompactFunc(queues, func(a, b task.QueueStats) bool { return a.Queue == b.Queue }), err
}

// AddWaiting fills in how much work waits in each queue. It does nothing if the deployment keeps no statistics.
func (s *Service) AddWaiting(ctx context.Context, queues []task.QueueStats) error {
	if !s.On() {
		return nil
	}
	if err := s.CatchUp(ctx); err != nil {
		return err
	}
	keys := make([]port.Key, len(queues))
	for i, queue := range queues {
		keys[i] = backlogKey(queue.Queue)
	}
	backlogs, err := s.backlogs.GetMany(ctx, keys)
	for i, stored := range backlogs {
		count, oldest := stored.Value.waiting(s.backend.Moment().Now)
		queues[i].WaitingTasks, queues[i].OldestWaitMS = &count, new(oldest.Milliseconds())
	}
	return err
}
