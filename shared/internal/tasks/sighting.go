package tasks

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/tasks/rules"
)

// sightingSlack is how far a sighting is written ahead, so that its key is never hot.
const sightingSlack = 5 * time.Minute

// sighting shows that some worker of a queue has a program that others lack. It
// keeps tasks from failing as unknown while they only wait for that worker.
type sighting struct {
	// Until is when the worker will have ended the attempt that it was seen to take.
	Until   rules.Time     `json:"until"`
	Unknown jsontext.Value `json:",embed"`
}

func placeSighting(s *sighting) durable.Placement {
	return durable.Placement{TTL: s.Until.Add(rules.UnknownProgramPatience).UTC()}
}

// decline passes on a task whose program this worker lacks.
func (e *Service) decline(ctx context.Context, t *rules.Task) (rules.Effects, error) {
	m := e.moment()
	var seenUntil rules.Time
	if t.OutOfPatience(m) {
		stored, err := e.sightings.Get(ctx, sightingKey(&t.Spec))
		if err != nil {
			return rules.Effects{}, err
		}
		if stored.Value != nil {
			seenUntil = stored.Value.Until
		}
	}
	return t.Decline(m, seenUntil), nil
}

// noteSighting is for a worker that takes a task which another declined. A
// failure does not hold up the claim, and the next such claim tries again.
func (e *Service) noteSighting(ctx context.Context, t *rules.Task) {
	key, until := sightingKey(&t.Spec), e.now()+rules.Time(t.TimeoutMS)
	if known, _ := e.sighted.Get(key); known >= until {
		return
	}
	stored, err := e.sightings.Apply(ctx, durable.Stored[sighting]{Key: key}, func(s *sighting) (*sighting, error) {
		if s == nil {
			s = new(sighting)
		} else if s.Until >= until {
			return nil, nil
		}
		s.Until = until.Add(sightingSlack)
		return s, nil
	})
	if err != nil {
		e.backend.Log.WarnContext(ctx, "this worker's program was not noted", "program", t.Program().String(), "error", err)
		return
	}
	e.sighted.Add(key, stored.Value.Until)
}
