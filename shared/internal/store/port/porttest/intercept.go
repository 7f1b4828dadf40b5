// Package porttest holds the conformance suite that every set of adapters
// passes, and wrappers that inject faults into ports and count their use.
package porttest

import (
	"context"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
)

// Op names a method of a port.
type Op string

// The methods of the three ports.
const (
	OpGet           Op = "Store.Get"
	OpGetMany       Op = "Store.GetMany"
	OpPut           Op = "Store.Put"
	OpTransact      Op = "Store.Transact"
	OpDelete        Op = "Store.Delete"
	OpRange         Op = "Store.Range"
	OpQuery         Op = "Store.Query"
	OpSend          Op = "Queues.Send"
	OpReceive       Op = "Queues.Receive"
	OpDeleteMessage Op = "Queues.Delete"
	OpDepths        Op = "Queues.Depths"
	OpPutBlob       Op = "Blobs.Put"
	OpGetBlob       Op = "Blobs.Get"
	OpDeleteBlob    Op = "Blobs.Delete"
	OpDeleteFolder  Op = "Blobs.DeleteFolder"
)

// Call describes one call of a port. Only the fields that apply to Op are set.
type Call struct {
	Op Op
	// Keys are those that the call reads, writes or deletes by key.
	Keys     []port.Key
	Writes   []port.Write
	Index    port.Index
	Span     port.Span
	Queue    string
	Messages []port.Message
	// Blob is a blob's key, or a folder.
	Blob string
}

// Intercept passes every call through around, which makes the call by running
// do. It may run do late, twice or not at all. The caller gets around's error,
// or else the reply of the last do.
func Intercept(p port.Ports, around func(ctx context.Context, call Call, do func() error) error) port.Ports {
	return port.Ports{
		Store:  interceptedStore{p.Store, around},
		Queues: interceptedQueues{p.Queues, around},
		Blobs:  interceptedBlobs{p.Blobs, around},
	}
}

type interceptor func(ctx context.Context, call Call, do func() error) error

func withReply[T any](ctx context.Context, around interceptor, call Call, do func() (T, error)) (T, error) {
	var reply, none T
	err := around(ctx, call, func() (err error) {
		reply, err = do()
		return err
	})
	if err != nil {
		return none, err
	}
	return reply, nil
}

type interceptedStore struct {
	next   port.Store
	around interceptor
}

func (s interceptedStore) Get(ctx context.Context, key port.Key) (port.Record, error) {
	call := Call{Op: OpGet, Keys: []port.Key{key}}
	return withReply(ctx, s.around, call, func() (port.Record, error) { return s.next.Get(ctx, key) })
}

func (s interceptedStore) GetMany(ctx context.Context, keys []port.Key) ([]port.Record, error) {
	call := Call{Op: OpGetMany, Keys: keys}
	return withReply(ctx, s.around, call, func() ([]port.Record, error) { return s.next.GetMany(ctx, keys) })
}

func (s interceptedStore) Put(ctx context.Context, write port.Write) error {
	call := Call{Op: OpPut, Keys: []port.Key{write.Record.Key}, Writes: []port.Write{write}}
	return s.around(ctx, call, func() error { return s.next.Put(ctx, write) })
}

func (s interceptedStore) Transact(ctx context.Context, writes []port.Write) error {
	call := Call{Op: OpTransact, Writes: writes}
	for _, write := range writes {
		call.Keys = append(call.Keys, write.Record.Key)
	}
	return s.around(ctx, call, func() error { return s.next.Transact(ctx, writes) })
}

func (s interceptedStore) Delete(ctx context.Context, key port.Key, expect port.Revision) error {
	return s.around(ctx, Call{Op: OpDelete, Keys: []port.Key{key}}, func() error { return s.next.Delete(ctx, key, expect) })
}

func (s interceptedStore) Range(ctx context.Context, span port.Span) ([]port.Record, error) {
	call := Call{Op: OpRange, Span: span}
	return withReply(ctx, s.around, call, func() ([]port.Record, error) { return s.next.Range(ctx, span) })
}

func (s interceptedStore) Query(ctx context.Context, index port.Index, span port.Span) ([]port.Entry, error) {
	call := Call{Op: OpQuery, Index: index, Span: span}
	return withReply(ctx, s.around, call, func() ([]port.Entry, error) { return s.next.Query(ctx, index, span) })
}

type interceptedQueues struct {
	next   port.Queues
	around interceptor
}

func (q interceptedQueues) Send(ctx context.Context, queue string, messages ...port.Message) error {
	call := Call{Op: OpSend, Queue: queue, Messages: messages}
	return q.around(ctx, call, func() error { return q.next.Send(ctx, queue, messages...) })
}

func (q interceptedQueues) Receive(ctx context.Context, queue string, limit int, wait time.Duration) ([]port.Delivery, error) {
	call := Call{Op: OpReceive, Queue: queue}
	return withReply(ctx, q.around, call, func() ([]port.Delivery, error) { return q.next.Receive(ctx, queue, limit, wait) })
}

func (q interceptedQueues) Delete(ctx context.Context, queue, receipt string) error {
	return q.around(ctx, Call{Op: OpDeleteMessage, Queue: queue}, func() error { return q.next.Delete(ctx, queue, receipt) })
}

func (q interceptedQueues) Depths(ctx context.Context) ([]port.Depth, error) {
	return withReply(ctx, q.around, Call{Op: OpDepths}, func() ([]port.Depth, error) { return q.next.Depths(ctx) })
}

type interceptedBlobs struct {
	next   port.Blobs
	around interceptor
}

func (b interceptedBlobs) Put(ctx context.Context, key string, value []byte) error {
	return b.around(ctx, Call{Op: OpPutBlob, Blob: key}, func() error { return b.next.Put(ctx, key, value) })
}

func (b interceptedBlobs) Get(ctx context.Context, key string) ([]byte, error) {
	return withReply(ctx, b.around, Call{Op: OpGetBlob, Blob: key}, func() ([]byte, error) { return b.next.Get(ctx, key) })
}

func (b interceptedBlobs) Delete(ctx context.Context, key string) error {
	return b.around(ctx, Call{Op: OpDeleteBlob, Blob: key}, func() error { return b.next.Delete(ctx, key) })
}

func (b interceptedBlobs) DeleteFolder(ctx context.Context, folder string) error {
	return b.around(ctx, Call{Op: OpDeleteFolder, Blob: folder}, func() error { return b.next.DeleteFolder(ctx, folder) })
}
