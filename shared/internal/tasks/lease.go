package tasks

import (
	"context"
	"encoding/base64"
	"regexp"
	"strings"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// leaseText is a record's partition, the lease's id and the queue, a line each.
var leaseText = regexp.MustCompile(`^(task|member)#([\w#-]{1,64})\n([\w-]{16})\n(.{1,128})$`)

// Lease is a worker's hold on one attempt. Only its random id gives access: the
// rest is checked against the record.
type Lease struct {
	Queue string
	key   port.Key
	id    string
}

// String returns the opaque token that ParseLease reads.
func (l Lease) String() string {
	return base64.RawURLEncoding.EncodeToString([]byte(strings.Join([]string{l.key.Partition, l.id, l.Queue}, "\n")))
}

// ParseLease reads the token of a claim.
func ParseLease(token string) (Lease, error) {
	text, err := base64.RawURLEncoding.DecodeString(token)
	parts := leaseText.FindStringSubmatch(string(text))
	if err != nil || parts == nil {
		return Lease{}, task.ErrInvalidInput.Problemf("the lease is not one that a claim returned").At("/lease")
	}
	return Lease{key: durable.KeyOf(parts[1], parts[2]), id: parts[3], Queue: parts[4]}, nil
}

func (l Lease) holds(t *rules.Task) bool { return t != nil && t.Queue == l.Queue && t.Holds(l.id) }

func (l Lease) settled(t *rules.Task) bool { return t != nil && t.Queue == l.Queue && t.Settled(l.id) }

// lost says why a lease no longer counts.
func (l Lease) lost(t *rules.Task) error {
	if t != nil && t.Queue == l.Queue && t.Last != nil && t.Last.Lease.Held(l.id) {
		return task.ErrLeaseLost.Problemf("the attempt has ended as %s", t.Last.Outcome)
	}
	return task.ErrLeaseLost.Problemf("the lease is not the task's current one")
}

// leasedTask returns the record that a lease is for. Set willStoreBlobs if the caller may go on to store some.
func (s *Service) leasedTask(ctx context.Context, lease Lease, willStoreBlobs bool) (stored storedTask, err error) {
	// Rules change the value in place, so it leaves the cache. Only one caller's Remove succeeds.
	token := lease.String()
	stored, cached := s.leased.Peek(token)
	if !cached || !s.leased.Remove(token) {
		stored, err = s.tasks.Get(ctx, lease.key)
	}
	if err != nil || !willStoreBlobs || !lease.holds(stored.Value) {
		return stored, err
	}
	c, err := s.tasks.Commit(ctx, stored, durable.IfExists(func(t *rules.Task) record.Change { return t.ExpectBlobs() }))
	return c.Stored, err
}

// findLeased reads the task with this id, or its member, for the worker that holds the lease.
func (s *Service) findLeased(ctx context.Context, lease Lease, id string) (*rules.Task, error) {
	stored, err := s.tasks.Get(ctx, lease.key)
	switch {
	case err != nil:
		return nil, err
	case stored.Value == nil || stored.Value.TaskID != id:
		return nil, notFound(id)
	case !lease.holds(stored.Value):
		return nil, lease.lost(stored.Value)
	default:
		return stored.Value, nil
	}
}

// Watch returns a channel that receives if this process may have ended the
// lease's attempt, so that its holder need not wait for a beat to find out.
func (s *Service) Watch(lease Lease) (changed <-chan struct{}, stop func()) {
	return s.backend.Watch(lease.key)
}
