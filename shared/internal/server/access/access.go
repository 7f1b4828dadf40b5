// Package access makes, checks and revokes bearer tokens. Only a token's hash
// is stored, so nothing read from the table can be used to call the API.
package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const (
	// kind starts every key of this package; the IAM policies that keep workers away from tokens depend on that.
	kind     = "token"
	listName = "tokens"
	// prefix lets secret scanners, and people, recognise a token.
	prefix           = "errand_"
	defaultPageLimit = 100
)

// storedToken is the record of a token.
type storedToken struct {
	ID string `json:"id"`
	// SHA256 is of the whole bearer token, which is too random to need a slow hash.
	SHA256    []byte         `json:"sha256"`
	Role      task.Role      `json:"role"`
	TenantID  string         `json:"tenant_id,omitzero"`
	Namespace string         `json:"namespace,omitzero"`
	Queues    []string       `json:"queues,omitzero"`
	Name      string         `json:"name,omitzero"`
	CreatedAt time.Time      `json:"created_at"`
	ExpiresAt time.Time      `json:"expires_at,omitzero"`
	RevokedAt time.Time      `json:"revoked_at,omitzero"`
	Unknown   jsontext.Value `json:",embed"`
}

func (r *storedToken) grant() task.Grant {
	return task.Grant{Role: r.Role, TenantID: r.TenantID, Namespace: r.Namespace, Queues: r.Queues, Name: r.Name, ExpiresAt: r.ExpiresAt}
}

func (r *storedToken) token() task.Token {
	return task.Token{TokenID: r.ID, Grant: r.grant(), CreatedAt: r.CreatedAt, RevokedAt: r.RevokedAt}
}

// Tokens is one process's handle on the tokens of a deployment.
type Tokens struct {
	backend *durable.Backend
	table   durable.Table[storedToken]
	cache   *cache
}

// New does no I/O.
func New(b *durable.Backend) *Tokens {
	t := &Tokens{backend: b}
	t.table = durable.Register(b, durable.Kind[storedToken]{Place: t.place})
	t.cache = newCache(b.Now, t.read)
	return t
}

func (t *Tokens) place(r *storedToken) (placement durable.Placement) {
	placement.Lists[port.IndexList] = durable.ListEntry(listName, r.CreatedAt, r.ID)
	if end := cmp.Or(r.RevokedAt, r.ExpiresAt); !end.IsZero() {
		placement.TTL = end.Add(t.backend.Retention)
	}
	return placement
}

// gone reports a token that is missing, or is past its retention and not yet removed by the store.
func (t *Tokens) gone(r *storedToken) bool {
	if r == nil {
		return true
	}
	ttl := t.place(r).TTL
	return !ttl.IsZero() && !t.backend.Now().Before(ttl)
}

func (t *Tokens) now() time.Time { return t.backend.Now().UTC().Truncate(time.Millisecond) }

// read returns nil for an id that no token has.
func (t *Tokens) read(ctx context.Context, id string) (*storedToken, error) {
	stored, err := t.table.Get(ctx, durable.KeyOf(kind, id))
	return stored.Value, err
}

// Create makes a token for a grant that request.Grant would accept. The reply
// holds the only copy of the secret.
func (t *Tokens) Create(ctx context.Context, grant task.Grant) (task.Token, error) {
	if !grant.ExpiresAt.IsZero() && !grant.ExpiresAt.After(t.backend.Now()) {
		return task.Token{}, task.ErrInvalidInput.Problemf("expires_at is in the past").At("/expires_at")
	}
	id := t.backend.NewUUID()
	// The backend's source of randomness may be seeded, so the secret does not use it.
	secret := prefix + strings.ReplaceAll(id, "-", "") + "_" + rand.Text()
	hash := sha256.Sum256([]byte(secret))
	created := &storedToken{
		ID: id, SHA256: hash[:], CreatedAt: t.now(), ExpiresAt: grant.ExpiresAt.UTC(),
		Role: grant.Role, TenantID: grant.TenantID, Namespace: grant.Namespace, Queues: grant.Queues, Name: grant.Name,
	}
	if _, err := t.table.Create(ctx, durable.KeyOf(kind, id), created); err != nil {
		return task.Token{}, err
	}
	token := created.token()
	token.Secret = secret
	return token, nil
}

// List returns tokens, newest first and without their secrets. Revoked and
// expired ones stay for the retention period. A limit of 0 means the default.
func (t *Tokens) List(ctx context.Context, limit int, cursor string) (page request.Page[task.Token], err error) {
	entries, more, err := t.backend.List(ctx, port.IndexList, listName, cursor, cmp.Or(limit, defaultPageLimit))
	if err != nil {
		return page, err
	}
	records, err := t.backend.Records(ctx, entries)
	if err != nil {
		return page, err
	}
	for _, raw := range records {
		stored, err := t.table.Decode(raw)
		if err != nil {
			t.backend.Log.ErrorContext(ctx, "token left out of a list", "error", err)
		} else if !t.gone(stored.Value) {
			page.Items = append(page.Items, stored.Value.token())
		}
	}
	if more {
		page.NextCursor = &entries[len(entries)-1].Sort
	}
	return page, nil
}

// Revoke makes a token invalid. Other processes may accept it until their caches
// expire, after cacheLife. Revoking it again succeeds.
func (t *Tokens) Revoke(ctx context.Context, id string) error {
	defer t.cache.forget(id)
	_, err := t.table.Change(ctx, durable.KeyOf(kind, id), func(current *storedToken, exists bool) (record.Change, error) {
		if !exists || t.gone(current) {
			return record.Change{}, task.ErrNotFound.Problemf("no token has the id %s", id)
		}
		if !current.RevokedAt.IsZero() {
			return record.Change{}, nil
		}
		current.RevokedAt = t.now()
		return record.Write(), nil
	})
	return err
}
