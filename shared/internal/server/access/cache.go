package access

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/errand/errand/shared/internal/store/durable"
)

const (
	// cacheLife is how long a token is trusted after it was read. A request may be held for 20 seconds
	// more, so a revoked token stops working within a minute.
	cacheLife = 30 * time.Second
	// cacheEntries bounds each of the two caches.
	cacheEntries = 4096
	// readTimeout bounds the read of a token. Several requests share the read, so it does not end with any one of them.
	readTimeout = 10 * time.Second
)

// cache lets a process read each token once in cacheLife, however busy it is.
type cache struct {
	now  func() time.Time
	read func(ctx context.Context, id string) (*storedToken, error)
	// Unknown ids are kept apart, so that requests with made-up tokens cannot evict real tokens.
	known, unknown durable.Cache[string, cached]
	reads          singleflight.Group
}

type cached struct {
	token  *storedToken
	readAt time.Time
}

func newCache(now func() time.Time, read func(context.Context, string) (*storedToken, error)) *cache {
	known := durable.NewCache[string, cached](cacheEntries)
	unknown := durable.NewCache[string, cached](cacheEntries)
	return &cache{now: now, read: read, known: known, unknown: unknown}
}

// get returns nil for an unknown id. It never falls back on an old entry: while
// the store is down, nobody gets in.
func (c *cache) get(ctx context.Context, id string) (*storedToken, error) {
	if found, fresh := c.lookUp(id); fresh {
		return found, nil
	}
	found, err, _ := c.reads.Do(id, func() (any, error) { return c.fill(ctx, id) })
	return found.(*storedToken), err
}

func (c *cache) lookUp(id string) (found *storedToken, fresh bool) {
	entry, present := c.known.Get(id)
	if !present {
		entry, present = c.unknown.Get(id)
	}
	age := c.now().Sub(entry.readAt)
	return entry.token, present && age >= 0 && age < cacheLife
}

func (c *cache) fill(ctx context.Context, id string) (*storedToken, error) {
	// Another read may have ended since the caller looked.
	if found, fresh := c.lookUp(id); fresh {
		return found, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
	defer cancel()
	// The age counts from before the read, since a slow reply is already old. Round(0) makes it count by the wall
	// clock: the monotonic one may stand still while Lambda freezes the process, and keep a revoked token valid.
	readAt := c.now().Round(0)
	found, err := c.read(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		c.known.Remove(id)
		c.unknown.Add(id, cached{readAt: readAt})
	default:
		c.known.Add(id, cached{found, readAt})
	}
	return found, nil
}

func (c *cache) forget(id string) { c.known.Remove(id) }
