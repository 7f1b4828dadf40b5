package hooks

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

const (
	// kindSecrets starts the key of each hook's secrets. The IAM policies that keep workers away from them depend on that.
	kindSecrets = "hook-secret"
	// secretPrefix and secretBytes follow the Standard Webhooks specification.
	secretPrefix = "whsec_"
	secretBytes  = 32
	// rotationPeriod is how long a secret goes on signing after it was replaced.
	rotationPeriod = 24 * time.Hour
	// maxSecrets bounds the signatures of one request.
	maxSecrets = 10
)

// secrets is the record of the secrets that sign one hook's requests. It is apart from the declarations, which every worker reads.
type secrets struct {
	// Items is newest first.
	Items []secret `json:"items"`
	// ErasedAt is set once the hook is deleted. The record is emptied and left to expire, because the API may not delete records.
	ErasedAt record.Time    `json:"erased,omitzero"`
	Unknown  jsontext.Value `json:",embed"`
}

type secret struct {
	Text string `json:"text"`
	// Until is when a replaced secret stops signing. It is zero for the newest.
	Until   record.Time    `json:"until,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

func secretsKey(hookID string) port.Key { return durable.KeyOf(kindSecrets, hookID) }

func (s *secrets) place() durable.Placement { return durable.Placement{TTL: s.ErasedAt.UTC()} }

// signing returns the secrets that sign a request now. s may be nil.
func (s *secrets) signing(now record.Time) []secret {
	if s == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Items), func(item secret) bool { return item.Until != 0 && item.Until <= now })
}

// rotatingUntil returns when the last of the replaced secrets stops signing, or zero if none signs. s may be nil.
func (s *secrets) rotatingUntil(now record.Time) (until record.Time) {
	for _, item := range s.signing(now) {
		until = max(until, item.Until)
	}
	return until
}

func (s *secrets) has(text string) bool {
	return slices.ContainsFunc(s.Items, func(item secret) bool { return item.Text == text })
}

// addFirst makes text the secret, unless there is one.
func (s *secrets) addFirst(m record.Moment, text string) (record.Change, error) {
	if len(s.Items) > 0 {
		return record.Change{}, nil
	}
	return s.rotate(m, text)
}

// rotate makes text the newest secret. Each earlier one keeps its full day, so that a
// second rotation, after a reply that was lost, cannot end the secret that the receiver has.
func (s *secrets) rotate(m record.Moment, text string) (record.Change, error) {
	kept := s.signing(m.Now)
	switch {
	case s.has(text):
		return record.Change{}, nil
	case len(kept) >= maxSecrets:
		return record.Change{}, task.ErrConflict.Problemf("the hook already signs with %d secrets; the oldest ends at %s",
			len(kept), kept[len(kept)-1].Until.UTC().Format(time.RFC3339))
	case len(kept) > 0:
		kept[0].Until = m.Now.Add(rotationPeriod)
	}
	s.Items, s.ErasedAt = append([]secret{{Text: text}}, kept...), 0
	return record.Write(), nil
}

func (s *secrets) erase(m record.Moment) record.Change {
	s.Items, s.ErasedAt = nil, m.Now
	return record.Write()
}

// Rotate gives a hook with a URL a new secret, and the reply has its only copy. For a day requests are signed with the old one too.
func (s *Service) Rotate(ctx context.Context, name string) (task.Hook, error) {
	d, _, err := s.find(ctx, name)
	if err != nil {
		return task.Hook{}, err
	}
	if d.Value.To.URL == "" {
		return task.Hook{}, task.ErrConflict.Problemf("the hook %q has no url, so it has no secret", name)
	}
	view := describe(d)
	err = s.changeSecrets(ctx, d, &view, (*secrets).rotate)
	return view, err
}

// changeSecrets offers rule a new secret, and shows it in view if the rule takes it.
func (s *Service) changeSecrets(
	ctx context.Context, d *declaredHook, view *task.Hook, rule func(*secrets, record.Moment, string) (record.Change, error),
) error {
	key := make([]byte, secretBytes)
	_, _ = rand.Read(key) // Documented never to fail. The backend's source of randomness may be seeded, so it is not used.
	text := secretPrefix + base64.StdEncoding.EncodeToString(key)
	c, err := s.secrets.Change(ctx, secretsKey(d.Value.ID), func(all *secrets, _ bool) (record.Change, error) {
		return rule(all, s.backend.Moment(), text)
	})
	if err != nil {
		return err
	}
	if view.RotatingUntil = c.Value.rotatingUntil(s.backend.Moment().Now).UTC(); c.Value.has(text) {
		view.Secret = text
	}
	return nil
}
