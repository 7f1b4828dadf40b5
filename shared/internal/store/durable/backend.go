// Package durable is what every kind of record is built on: the commit loop
// and its effects, deadlines and their sweep, lists, and the deployment's format.
package durable

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
)

const (
	defaultRetention   = 30 * 24 * time.Hour
	defaultGrace       = 30 * time.Second
	defaultParallelism = 64
)

// Config describes one deployment. Only Ports and the queues are required.
type Config struct {
	Ports port.Ports
	// Queues are the declared queues. AnyQueue, if set, stands for every other name.
	Queues   map[string]Queue
	AnyQueue *Queue
	// Retention is how long ended work is kept. Default 30 days.
	Retention time.Duration
	// Format is the format that the deployment is to be raised to. Zero leaves it as it is stored.
	Format int
	// BilledWrites is set where each write is paid for by its size. At format 2, large
	// records are then compressed, and a worker beats once for all its attempts.
	BilledWrites bool
	// StatsStream is set if DynamoDB Streams takes the table's changes to the function that keeps statistics.
	StatsStream bool
	// Grace is how long the sweeper leaves an effect to the process that caused it,
	// such as the send that follows a write. Default 30 seconds, which is the usual
	// heartbeat window, so that a claim can leave the deadline where the send put it.
	Grace time.Duration
	// Now and Random default to the system's. Both must suit concurrent use.
	Now    func() time.Time
	Random func() uint64
	// Parallelism bounds the calls that one operation makes at once. At 1 it
	// starts no goroutine. Default 64.
	Parallelism int
	Log         *slog.Logger
	Tracer      port.Tracer
}

// Backend is one process's handle on a deployment.
type Backend struct {
	Config

	kinds        map[string]registered
	formats      Table[formatRecord]
	storedFormat atomic.Int64
	programs     Table[programSeen]
	programsSeen Cache[string, record.Time]

	mu       sync.Mutex
	watchers map[port.Key][]chan struct{}
	turns    map[port.Key]*turn
}

// New fills in the defaults. It does no I/O.
func New(config Config) *Backend {
	config.Retention = cmp.Or(config.Retention, defaultRetention)
	config.Grace = cmp.Or(config.Grace, defaultGrace)
	config.Parallelism = cmp.Or(config.Parallelism, defaultParallelism)
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.Random == nil {
		config.Random = systemRandom
	}
	if config.Tracer == nil {
		config.Tracer = port.NoTracer{}
	}
	b := &Backend{Config: config, kinds: map[string]registered{}, watchers: map[port.Key][]chan struct{}{}, turns: map[port.Key]*turn{}}
	b.formats, b.programs = Register(b, Kind[formatRecord]{}), Register(b, Kind[programSeen]{Place: (*programSeen).place})
	b.programsSeen = NewCache[string, record.Time](cachedPrograms)
	return b
}

// Moment returns the present time and the deployment's periods, as rules take them.
func (b *Backend) Moment() record.Moment {
	return record.Moment{Now: record.At(b.Now()), Grace: b.Grace, Retention: b.Retention}
}

func systemRandom() uint64 {
	var b [8]byte
	_, _ = rand.Read(b[:]) // Documented never to fail.
	return binary.BigEndian.Uint64(b[:])
}

func (b *Backend) random128() (bits [16]byte) {
	binary.BigEndian.PutUint64(bits[:8], b.Random())
	binary.BigEndian.PutUint64(bits[8:], b.Random())
	return bits
}

// NewNonce returns 96 random bits as 16 characters that suit any key.
func (b *Backend) NewNonce() string {
	bits := b.random128()
	return base64.RawURLEncoding.EncodeToString(bits[:12])
}

// NewUUID returns a version 4 UUID.
func (b *Backend) NewUUID() string {
	id := uuid.UUID(b.random128())
	id[6] = id[6]&0x0f | 0x40
	id[8] = id[8]&0x3f | 0x80
	return id.String()
}

// Each calls do for 0 to n-1, in parallel, and returns the first error. One
// failure does not stop the rest, but the end of ctx does.
func (b *Backend) Each(ctx context.Context, n int, do func(i int) error) error {
	unlessDone := func(i int) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return do(i)
	}
	if n <= 1 || b.Parallelism == 1 {
		var first error
		for i := range n {
			if err := unlessDone(i); first == nil {
				first = err
			}
		}
		return first
	}
	var group errgroup.Group
	group.SetLimit(b.Parallelism)
	for i := range n {
		group.Go(func() error { return unlessDone(i) })
	}
	return group.Wait()
}
