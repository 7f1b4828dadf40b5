package hooks

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const (
	// deliveryAttempts, spaced out by DeliveryBackoff, span 71 hours.
	deliveryAttempts = 19
	deliveryTimeout  = time.Minute
)

var (
	// DeliveryProgram is the built-in program of deliveries.
	DeliveryProgram = task.Program{ID: "errand.delivery", Version: "1"}
	// DeliveryBackoff spaces out the attempts of a delivery.
	DeliveryBackoff = backoff.Policy{First: 5 * time.Second, Max: 12 * time.Hour}

	// ErrNoDestination reports a delivery that no further attempt can help.
	ErrNoDestination = errors.New("the hook was deleted, or no longer has a url or an event_bus")
)

// Reference names the hook that a delivery is for.
type Reference struct {
	Name string `json:"hook"`
	ID   string `json:"hook_id"`
	// Version is that of the declarations when the event happened. A delivery never goes by older ones.
	Version int64 `json:"hooks_version"`
}

// Delivery is the data of a task that takes an event to a URL or a bus.
type Delivery struct {
	Reference
	// Event is a task.Event.
	Event jsontext.Value `json:"event"`
}

// deliveryOf returns the submission of a delivery. Each hook's deliveries have a namespace of their own, which is what lists them.
func deliveryOf(to Reference, event jsontext.Value) *task.SubmitTask {
	return &task.SubmitTask{
		TenantID: durable.BuiltInTenant, Namespace: to.Name, Queue: durable.BuiltInQueue, Program: DeliveryProgram,
		RetryPolicy:      task.RetryPolicy{MaxAttempts: deliveryAttempts, RetryDelayMS: DeliveryBackoff.First.Milliseconds()},
		AttemptTimeoutMS: deliveryTimeout.Milliseconds(),
		Data:             []byte(mustEncode(Delivery{Reference: to, Event: event})),
	}
}

// Destination is where a delivery goes: either a bus, or a URL with the secrets that sign the request.
type Destination struct {
	EventBus string
	URL      string
	Secrets  []string
}

// Destination returns where a hook's deliveries go now.
func (s *Service) Destination(ctx context.Context, hook Reference) (Destination, error) {
	set, err := s.declared.AtLeast(ctx, hook.Version)
	if err != nil {
		return Destination{}, err
	}
	d := set.Find(hook.Name)
	if d == nil || d.Value.ID != hook.ID || d.Value.To.Task != nil {
		return Destination{}, ErrNoDestination
	}
	to := Destination{EventBus: d.Value.To.EventBus, URL: d.Value.To.URL}
	if to.URL == "" {
		return to, nil
	}
	// The secrets are not cached, so a receiver may switch to a new one as soon as it has it.
	stored, err := s.secrets.Get(ctx, secretsKey(hook.ID))
	for _, item := range stored.Value.signing(s.backend.Moment().Now) {
		to.Secrets = append(to.Secrets, item.Text)
	}
	if err == nil && len(to.Secrets) == 0 {
		err = errors.New("the hook has no secret to sign with; rotate it to make one")
	}
	return to, err
}

// testData is the data of the event that Test sends.
type testData struct {
	Hook string `json:"hook"`
}

// Test starts the delivery of a made-up event. It has one attempt, so that the caller soon sees how it went.
func (s *Service) Test(ctx context.Context, name string) (task.Task, error) {
	d, version, err := s.find(ctx, name)
	if err != nil {
		return task.Task{}, err
	}
	if d.Value.To.Task != nil {
		return task.Task{}, task.ErrConflict.Problemf("the hook %q starts tasks, and a test would run real work; submit a task instead", name)
	}
	e := event{Cause: "test/" + s.backend.NewNonce()}
	e.Body = mustEncode(task.Event[testData]{Type: task.EventHookTest, Timestamp: s.backend.Moment().Now.UTC(), Data: testData{name}})
	start, err := e.start(new(targetOf(d, version)))
	if err != nil {
		return task.Task{}, err
	}
	start.Submission.RetryPolicy.MaxAttempts = 1
	if err := s.tasks.Start(ctx, start); err != nil {
		return task.Task{}, err
	}
	return s.tasks.Get(ctx, tasks.Scope{}, start.ID, 0)
}

// Deliveries returns a page of a hook's deliveries, newest first. An empty state stands for any.
func (s *Service) Deliveries(ctx context.Context, name string, state task.State, paging tasks.Paging) (request.Page[task.Task], error) {
	if _, _, err := s.find(ctx, name); err != nil {
		return request.Page[task.Task]{}, err
	}
	return s.tasks.List(ctx, tasks.Filter{Scope: tasks.Scope{TenantID: durable.BuiltInTenant, Namespace: name}, State: state}, paging)
}
