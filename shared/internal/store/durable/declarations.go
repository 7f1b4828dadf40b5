package durable

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

const (
	// MaxDeclarations bounds the declarations of one kind.
	MaxDeclarations = 100
	// DeclarationsCacheLife is how long a process uses declarations after it has read them.
	DeclarationsCacheLife = 30 * time.Second
	// maxDeclarationsBytes keeps the record of one kind's declarations inside the store's limit.
	maxDeclarationsBytes = 350 << 10
)

// Declared is one thing that an admin has declared by name, such as a limit.
type Declared[T any] struct {
	Name      string         `json:"name"`
	Value     T              `json:"value"`
	CreatedAt record.Time    `json:"created"`
	UpdatedAt record.Time    `json:"updated"`
	Unknown   jsontext.Value `json:",embed"`
}

// DeclaredSet is the record that holds all the declarations of one kind. Callers share it, and must not change it.
type DeclaredSet[T any] struct {
	// Version counts the changes.
	Version int64 `json:"version"`
	// Items is in order of name.
	Items   []*Declared[T] `json:"items"`
	Unknown jsontext.Value `json:",embed"`
}

func (s *DeclaredSet[T]) search(name string) (index int, found bool) {
	return slices.BinarySearchFunc(s.Items, name, func(d *Declared[T], name string) int { return strings.Compare(d.Name, name) })
}

// Find returns the declaration with this name, or nil.
func (s *DeclaredSet[T]) Find(name string) *Declared[T] {
	if i, found := s.search(name); found {
		return s.Items[i]
	}
	return nil
}

// Declarations keeps all the declarations of one kind in one record, and caches it. So a busy process reads them once
// in DeclarationsCacheLife, and not for each task. A change applies at once in the process that makes it.
type Declarations[T any] struct {
	backend *Backend
	plural  string
	key     port.Key
	table   Table[DeclaredSet[T]]

	mu     sync.Mutex
	cached *DeclaredSet[T]
	readAt record.Time
}

// NewDeclarations does no I/O. plural, such as "limits", names the kind in errors and is part of its record's key.
func NewDeclarations[T any](b *Backend, plural string) *Declarations[T] {
	table := Register(b, Kind[DeclaredSet[T]]{Format: func(*DeclaredSet[T]) int { return 2 }, Busy: true})
	return &Declarations[T]{backend: b, plural: plural, key: KeyOf("deployment", plural), table: table}
}

// Cached returns the declarations as they were at most DeclarationsCacheLife ago. It never falls back on older ones.
func (d *Declarations[T]) Cached(ctx context.Context) (*DeclaredSet[T], error) {
	return d.AtLeast(ctx, 0)
}

// AtLeast is Cached for a caller who knows that the declarations have reached some version.
func (d *Declarations[T]) AtLeast(ctx context.Context, version int64) (*DeclaredSet[T], error) {
	if set := d.fresh(version); set != nil {
		return set, nil
	}
	done, err := d.backend.TakeTurn(ctx, d.key)
	if err != nil {
		return nil, err
	}
	defer done()
	if set := d.fresh(version); set != nil {
		return set, nil // Another caller read them while this one waited.
	}
	return d.Read(ctx)
}

func (d *Declarations[T]) fresh(version int64) *DeclaredSet[T] {
	now := d.backend.Moment().Now
	d.mu.Lock()
	defer d.mu.Unlock()
	if age := now.Sub(d.readAt); d.cached == nil || d.cached.Version < version || age < 0 || age >= DeclarationsCacheLife {
		return nil
	}
	return d.cached
}

// Read returns the declarations as they are now.
func (d *Declarations[T]) Read(ctx context.Context) (*DeclaredSet[T], error) {
	readAt := d.backend.Moment().Now // The age counts from before the read, since a slow reply is already old.
	stored, err := d.table.Get(ctx, d.key)
	if err != nil {
		return nil, err
	}
	return d.keep(stored.Value, readAt), nil
}

// keep caches what was read, unless the cache has something newer, and returns the newer of the two.
func (d *Declarations[T]) keep(set *DeclaredSet[T], readAt record.Time) *DeclaredSet[T] {
	if set == nil {
		set = &DeclaredSet[T]{}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.cached == nil || set.Version >= d.cached.Version {
		d.cached, d.readAt = set, readAt
	}
	return d.cached
}

// Change declares, replaces or removes one declaration, and returns it as it is afterwards. edit gets the present value, or nil,
// and returns the next one, or nil to remove it. Like any rule it may run again and find its own result, and must leave old alone.
func (d *Declarations[T]) Change(ctx context.Context, name string, edit func(old *T) (next *T, err error)) (*Declared[T], error) {
	if err := d.backend.RequireFormat(ctx, 2, d.plural); err != nil {
		return nil, err
	}
	now := d.backend.Moment().Now
	c, err := d.table.Change(ctx, d.key, func(set *DeclaredSet[T], _ bool) (record.Change, error) { return d.apply(set, now, name, edit) })
	if err != nil {
		return nil, err
	}
	if d.keep(c.Value, now); c.Value == nil {
		return nil, nil
	}
	return c.Value.Find(name), nil
}

// CheckRoom returns the problem with adding one more declaration to a set, if there is one.
func (d *Declarations[T]) CheckRoom(set *DeclaredSet[T]) error {
	if len(set.Items) >= MaxDeclarations {
		return task.ErrConflict.Problemf("a deployment may have at most %d %s; delete one first", MaxDeclarations, d.plural)
	}
	return nil
}

func (d *Declarations[T]) apply(set *DeclaredSet[T], now record.Time, name string, edit func(*T) (*T, error)) (record.Change, error) {
	var old *T
	i, found := set.search(name)
	if found {
		old = &set.Items[i].Value
	}
	next, err := edit(old)
	if err != nil {
		return record.Change{}, err
	}
	before, _ := record.Encode(old) // It was decoded from JSON.
	after, err := record.Encode(next)
	switch {
	case err != nil || bytes.Equal(before, after):
		return record.Change{}, err
	case next == nil:
		set.Items = slices.Delete(set.Items, i, i+1)
	case found:
		set.Items[i].Value, set.Items[i].UpdatedAt = *next, now
	case d.CheckRoom(set) != nil:
		return record.Change{}, d.CheckRoom(set)
	default:
		set.Items = slices.Insert(set.Items, i, &Declared[T]{Name: name, Value: *next, CreatedAt: now, UpdatedAt: now})
	}
	set.Version++
	if whole, _ := record.Encode(set); len(whole) > maxDeclarationsBytes && len(after) > len(before) {
		return record.Change{}, task.ErrTooLarge.Problemf("a deployment's %s may take at most %d bytes together", d.plural, maxDeclarationsBytes)
	}
	return record.Write(), nil
}
