package tasks

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"
)

// cache holds values up to a number of bytes, and drops the least recently used.
type cache[V interface{ MemoryBytes() int }] struct {
	loads singleflight.Group

	mu        sync.Mutex
	values    simplelru.LRUCache[string, cached[V]]
	freeBytes int
}

type cached[V any] struct {
	value V
	bytes int
}

func newCache[V interface{ MemoryBytes() int }](maxBytes int) *cache[V] {
	c := &cache[V]{freeBytes: maxBytes}
	c.values, _ = simplelru.NewLRU(math.MaxInt, func(_ string, dropped cached[V]) { c.freeBytes += dropped.bytes })
	return c
}

// get returns the value under key. If it is not cached, callers who want it at the same time share one call of load.
func (c *cache[V]) get(key string, load func() (V, error)) (V, error) {
	c.mu.Lock()
	entry, found := c.values.Get(key)
	c.mu.Unlock()
	if found {
		return entry.value, nil
	}
	loaded, err, _ := c.loads.Do(key, func() (any, error) {
		value, err := load()
		if err == nil {
			c.put(key, value)
		}
		return value, err
	})
	return loaded.(V), err
}

// put adds a value. A value that has grown must be put again.
func (c *cache[V]) put(key string, value V) {
	entry := cached[V]{value, value.MemoryBytes()}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values.Remove(key)
	c.values.Add(key, entry)
	for c.freeBytes -= entry.bytes; c.freeBytes < 0; {
		c.values.RemoveOldest()
	}
}
