package memory

import (
	"bytes"
	"context"
	"strings"
	"sync"

	"github.com/google/btree"

	"github.com/errand/errand/shared/internal/store/port"
)

type blob struct {
	key   string
	value []byte
}

type blobs struct {
	mu   sync.Mutex
	tree *btree.BTreeG[blob]
}

func newBlobs() *blobs {
	return &blobs{tree: btree.NewG(treeDegree, func(a, b blob) bool { return a.key < b.key })}
}

func (b *blobs) Put(_ context.Context, key string, value []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tree.ReplaceOrInsert(blob{key: key, value: bytes.Clone(value)})
	return nil
}

func (b *blobs) Get(_ context.Context, key string) ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	found, ok := b.tree.Get(blob{key: key})
	if !ok {
		return nil, port.ErrNotFound
	}
	return bytes.Clone(found.value), nil
}

func (b *blobs) Delete(_ context.Context, key string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tree.Delete(blob{key: key})
	return nil
}

func (b *blobs) DeleteFolder(_ context.Context, folder string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var inside []blob
	b.tree.AscendGreaterOrEqual(blob{key: folder}, func(next blob) bool {
		if !strings.HasPrefix(next.key, folder) {
			return false
		}
		inside = append(inside, next)
		return true
	})
	for _, found := range inside {
		b.tree.Delete(found)
	}
	return nil
}
