package durable

import lru "github.com/hashicorp/golang-lru/v2"

// Cache holds a bounded number of values, and drops the one that was used longest ago.
// It is safe for concurrent use. It is an interface for the same reason as Table.
type Cache[K comparable, V any] interface {
	Add(key K, value V) (dropped bool)
	Get(key K) (value V, found bool)
	// Peek is Get that does not count as a use.
	Peek(key K) (value V, found bool)
	Remove(key K) (found bool)
}

// NewCache returns a Cache of up to size values.
func NewCache[K comparable, V any](size int) Cache[K, V] {
	cache, _ := lru.New[K, V](size) // It fails only for a size below one.
	return cache
}
