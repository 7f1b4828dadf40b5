package port

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// Checked refuses, with ErrRefused, the calls that AWS would refuse, so that
// every set of adapters has the same limits. The adapters behind it see only
// legal calls that ask for something, under a context that has not ended.
func Checked(p Ports) Ports {
	return Ports{Store: checkedStore{p.Store}, Queues: checkedQueues{p.Queues}, Blobs: checkedBlobs{p.Blobs}, Feed: p.Feed}
}

type checkedStore struct{ next Store }

func (s checkedStore) Get(ctx context.Context, key Key) (Record, error) {
	if err := cmp.Or(checkKey(key), ctx.Err()); err != nil {
		return Record{}, err
	}
	return s.next.Get(ctx, key)
}

func (s checkedStore) GetMany(ctx context.Context, keys []Key) ([]Record, error) {
	if err := cmp.Or(checkDistinctKeys(keys), ctx.Err()); err != nil || len(keys) == 0 {
		return nil, err
	}
	return s.next.GetMany(ctx, keys)
}

func (s checkedStore) Put(ctx context.Context, write Write) error {
	if err := cmp.Or(checkWrite(write), ctx.Err()); err != nil {
		return err
	}
	return s.next.Put(ctx, write)
}

func (s checkedStore) Transact(ctx context.Context, writes []Write) error {
	if err := cmp.Or(checkTransaction(writes), ctx.Err()); err != nil {
		return err
	}
	return s.next.Transact(ctx, writes)
}

func (s checkedStore) Delete(ctx context.Context, key Key, expect Revision) error {
	if err := cmp.Or(checkKey(key), ctx.Err()); err != nil {
		return err
	}
	return s.next.Delete(ctx, key, expect)
}

func (s checkedStore) Range(ctx context.Context, span Span) ([]Record, error) {
	if err := cmp.Or(checkSpan(span), ctx.Err()); err != nil || boundsCross(span) {
		return nil, err
	}
	return s.next.Range(ctx, span)
}

func (s checkedStore) Query(ctx context.Context, index Index, span Span) ([]Entry, error) {
	if err := cmp.Or(checkIndex(index), checkSpan(span), ctx.Err()); err != nil || boundsCross(span) {
		return nil, err
	}
	return s.next.Query(ctx, index, span)
}

func boundsCross(span Span) bool {
	return span.Before != "" && span.After >= span.Before
}

type checkedQueues struct{ next Queues }

func (q checkedQueues) Send(ctx context.Context, queue string, messages ...Message) error {
	for i, message := range messages {
		if err := checkMessage(message); err != nil {
			return fmt.Errorf("message %d: %w", i, err)
		}
	}
	if err := ctx.Err(); err != nil || len(messages) == 0 {
		return err
	}
	return q.next.Send(ctx, queue, messages...)
}

func (q checkedQueues) Receive(ctx context.Context, queue string, limit int, wait time.Duration) ([]Delivery, error) {
	if err := cmp.Or(checkReceive(limit, wait), ctx.Err()); err != nil {
		return nil, err
	}
	return q.next.Receive(ctx, queue, limit, wait)
}

func (q checkedQueues) Delete(ctx context.Context, queue, receipt string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return q.next.Delete(ctx, queue, receipt)
}

func (q checkedQueues) Depths(ctx context.Context) ([]Depth, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return q.next.Depths(ctx)
}

type checkedBlobs struct{ next Blobs }

func (b checkedBlobs) Put(ctx context.Context, key string, value []byte) error {
	if err := cmp.Or(checkBlobKey(key), ctx.Err()); err != nil {
		return err
	}
	return b.next.Put(ctx, key, value)
}

func (b checkedBlobs) Get(ctx context.Context, key string) ([]byte, error) {
	if err := cmp.Or(checkBlobKey(key), ctx.Err()); err != nil {
		return nil, err
	}
	return b.next.Get(ctx, key)
}

func (b checkedBlobs) Delete(ctx context.Context, key string) error {
	if err := cmp.Or(checkBlobKey(key), ctx.Err()); err != nil {
		return err
	}
	return b.next.Delete(ctx, key)
}

func (b checkedBlobs) DeleteFolder(ctx context.Context, folder string) error {
	if err := cmp.Or(checkFolder(folder), ctx.Err()); err != nil {
		return err
	}
	return b.next.DeleteFolder(ctx, folder)
}
