package access

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/errand/errand/shared/task"
)

// Authenticate returns the grant of a bearer token, or the problem
// unauthenticated. The caller must not change the grant's Queues.
func (t *Tokens) Authenticate(ctx context.Context, secret string) (task.Grant, error) {
	id, wellFormed := idOf(secret)
	if !wellFormed {
		return task.Grant{}, task.ErrUnauthenticated.Problemf("that is not an Errand token, which looks like %sID_SECRET", prefix)
	}
	found, err := t.cache.get(ctx, id)
	if err != nil {
		return task.Grant{}, err
	}
	hash := sha256.Sum256([]byte(secret))
	switch {
	case found == nil || subtle.ConstantTimeCompare(hash[:], found.SHA256) != 1:
		return task.Grant{}, task.ErrUnauthenticated.Problemf("this service does not know the token")
	case !found.RevokedAt.IsZero():
		return task.Grant{}, task.ErrUnauthenticated.Problemf("the token was revoked at %s", found.RevokedAt.Format(time.RFC3339))
	case !found.ExpiresAt.IsZero() && !t.backend.Now().Before(found.ExpiresAt):
		return task.Grant{}, task.ErrUnauthenticated.Problemf("the token expired at %s", found.ExpiresAt.Format(time.RFC3339))
	}
	return found.grant(), nil
}

func idOf(secret string) (id string, wellFormed bool) {
	rest, prefixed := strings.CutPrefix(secret, prefix)
	digits, _, divided := strings.Cut(rest, "_")
	parsed, err := uuid.Parse(digits)
	return parsed.String(), prefixed && divided && err == nil
}
