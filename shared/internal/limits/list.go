package limits

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/errand/errand/shared/internal/limits/slots"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const (
	defaultKeysPerPage = 100
	// maxKeysRead bounds the records that one page reads, since most may be of keys that have just fallen idle.
	maxKeysRead = 2000
)

// keysCursor is a shard and the last sort key that was read in it.
var keysCursor = regexp.MustCompile(`^(\d{1,2})\.([\w-]{0,64})$`)

// Keys returns a page of the keys of a limit that have tasks running or waiting, or are held. The page may be empty and have a next one.
func (s *Service) Keys(ctx context.Context, name string, paging tasks.Paging) (page request.Page[task.LimitKey], err error) {
	set, err := s.declared.Read(ctx)
	if err != nil {
		return page, err
	}
	if set.Find(name) == nil {
		return page, notFound(name)
	}
	parts := keysCursor.FindStringSubmatch(cmp.Or(paging.Cursor, "0."))
	if parts == nil {
		return page, durable.BadCursor()
	}
	shard, _ := strconv.Atoi(parts[1]) // The pattern has checked it.
	after, size, now := parts[2], cmp.Or(paging.Limit, defaultKeysPerPage), s.backend.Moment().Now
	var busy []storedKey
	for read := 0; shard < shards && len(busy) < size && read < maxKeysRead; {
		var keys []storedKey
		if keys, after, err = s.readKeys(ctx, groupOf(name), shard, after, size-len(busy)); err != nil {
			return page, err
		}
		if read += len(keys); after == "" {
			shard++
		}
		busy = append(busy, slices.DeleteFunc(keys, func(stored storedKey) bool {
			k := stored.Value
			return s.boundsOf(set, idOf(stored.Key), k) == slots.Bounds{} || (len(k.Holders) == 0 && k.Waiting == 0 && k.HeldUntil <= now)
		})...)
	}
	if shard < shards {
		page.NextCursor = new(strconv.Itoa(shard) + "." + after)
	}
	page.Items = make([]task.LimitKey, len(busy))
	err = s.backend.Each(ctx, len(busy), func(i int) (err error) {
		page.Items[i], err = s.viewKey(ctx, busy[i], now)
		return err
	})
	page.Items = slices.DeleteFunc(page.Items, func(k task.LimitKey) bool { return k.Running+k.Waiting == 0 && k.HeldUntil.IsZero() })
	return page, err
}

func (s *Service) viewKey(ctx context.Context, stored storedKey, now record.Time) (task.LimitKey, error) {
	id, k := idOf(stored.Key), stored.Value
	view := task.LimitKey{Values: make([]json.RawMessage, len(k.Values)), Running: len(k.Holders)}
	for i, value := range k.Values {
		view.Values[i] = json.RawMessage(value)
	}
	if k.HeldUntil > now {
		view.HeldUntil = k.HeldUntil.UTC()
	}
	waiting, rows, err := s.countWaiters(ctx, id, k)
	if err != nil || len(rows) == 0 {
		return view, err
	}
	behind, err := s.countLines(ctx, rows)
	view.Waiting = waiting + behind
	oldest := slices.MinFunc(rows, func(a, b *row) int { return cmp.Compare(a.order(), b.order()) })
	view.WaitingSince = time.UnixMicro(oldest.order()).Truncate(time.Millisecond).UTC()
	view.OldestWaitMS = max(now.Sub(record.At(view.WaitingSince)).Milliseconds(), 0)
	return view, err
}

// countWaiters returns the number of a key's waiters, and rows among which are the first of each priority.
func (s *Service) countWaiters(ctx context.Context, id keyID, k *slots.Key) (count int, rows []*row, err error) {
	if k == nil || k.Waiting == 0 {
		return 0, nil, nil
	}
	if k.Waiting <= exactWaiters {
		rows, err = s.readRows(ctx, id, "", exactWaiters)
		return len(rows), rows, err
	}
	for digit := range len(priorityDigits) {
		first, err := s.readRows(ctx, id, strconv.Itoa(digit), 1)
		if err != nil {
			return 0, nil, err
		}
		rows = append(rows, first...)
	}
	return k.Waiting, rows, nil
}

// countLines returns how many tasks wait in lines behind those of the rows.
func (s *Service) countLines(ctx context.Context, rows []*row) (behind int, err error) {
	lines := map[keyID]bool{}
	for _, r := range rows {
		if r.Value != nil && r.Value.Line != "" {
			lines[r.Value.Line] = true
		}
	}
	var records []port.Key
	for _, id := range slices.Sorted(maps.Keys(lines)) {
		records = append(records, id.record())
	}
	if len(records) == 0 {
		return 0, nil
	}
	found, err := s.keys.GetMany(ctx, records)
	counts := make([]int, len(found))
	if err == nil {
		err = s.backend.Each(ctx, len(found), func(i int) (err error) {
			counts[i], _, err = s.countWaiters(ctx, idOf(found[i].Key), found[i].Value)
			return err
		})
	}
	for _, count := range counts {
		behind += count
	}
	return behind, err
}
