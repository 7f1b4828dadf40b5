// Package delivery runs the built-in tasks that take hooks' events to URLs and event buses.
// Retries, history and an operator's retry are those of any task.
package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/hooks"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/task"
)

const (
	// defaultTimeout is the low end of what Standard Webhooks advises, because schedules' ticks share the worker.
	defaultTimeout = 15 * time.Second
	// A delivery that finds its receiver busy waits for a quarter of its event's age, within these bounds.
	minBusyDelay, maxBusyDelay = 5 * time.Second, time.Hour
)

// Bus puts one event on an EventBridge bus.
type Bus func(ctx context.Context, bus string, eventType task.EventType, at time.Time, detail []byte) error

// Config says what a process can reach. The zero value reaches public URLs only.
type Config struct {
	// Allowed holds the networks that may be reached although they are not public.
	Allowed []netip.Prefix
	// Bus is nil where there is no EventBridge.
	Bus Bus
	// Transport replaces the network, and with it the check of addresses.
	Transport http.RoundTripper
	// Timeout bounds one request and its reply. Default 15 seconds.
	Timeout time.Duration
}

type deliverer struct {
	Config
	backend   *durable.Backend
	hooks     *hooks.Service
	receivers *receivers
}

// NewHandler returns the handler of hooks.DeliveryProgram. It does no I/O.
func NewHandler(b *durable.Backend, h *hooks.Service, config Config) executor.Handler {
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	if config.Transport == nil {
		config.Transport = newTransport(newGuard(config.Allowed))
	}
	return (&deliverer{Config: config, backend: b, hooks: h, receivers: newReceivers()}).handle
}

// identifiedEvent is a task.Event with its id. It is the detail of an EventBridge event, whose own id differs for each attempt.
type identifiedEvent struct {
	ID string `json:"id"`
	task.Event[jsontext.Value]
}

// result is the result of a delivery that succeeded.
type result struct {
	// Status is the receiver's HTTP status. It is absent for a bus.
	Status int `json:"status,omitzero"`
}

func (d *deliverer) handle(ctx context.Context, a *executor.Attempt) task.Outcome {
	var data hooks.Delivery
	event := identifiedEvent{ID: a.Claim.Dispatch.WorkflowID}
	if json.Unmarshal(a.Claim.Data, &data) != nil || json.Unmarshal(data.Event, &event) != nil {
		return executor.PermanentFailure(errors.New("the task's data is not a delivery"))
	}
	a.SetRetryDelay(hooks.DeliveryBackoff.Delay(a.Claim.Dispatch.Attempt))
	to, err := d.hooks.Destination(ctx, data.Reference)
	switch {
	case errors.Is(err, hooks.ErrNoDestination):
		return executor.PermanentFailure(err)
	case err != nil:
		return executor.Failure(err)
	case to.EventBus != "" && d.Bus == nil:
		return executor.PermanentFailure(errors.New("this service does not run on AWS, so it cannot reach an event_bus"))
	}

	receiver := d.receivers.find(data.ID + " " + to.URL + to.EventBus)
	if last := a.Claim.Dispatch.Attempt >= a.Claim.MaxAttempts; !last && receiver.resting(d.backend.Now()) {
		return executor.Failure(fmt.Errorf("not sent this time, because the receiver's last %d requests timed out", timeoutsBeforeRest))
	}
	if !receiver.enter(ctx) {
		return task.Outcome{Kind: task.OutcomeSnoozed, DelayMS: d.busyDelay(event.Timestamp).Milliseconds()}
	}
	sending, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	sent, err := d.send(sending, to, event, data.Event)
	timedOut := err != nil && sending.Err() != nil && ctx.Err() == nil
	if receiver.leave(d.backend.Now(), timedOut); timedOut {
		err = fmt.Errorf("the receiver gave no complete reply within %v", d.Timeout)
	}
	if err != nil {
		return executor.Failure(err)
	}
	body, _ := json.Marshal(sent) // It has only a number, so this cannot fail.
	return task.Outcome{Kind: task.OutcomeSucceeded, Result: body}
}

func (d *deliverer) send(ctx context.Context, to hooks.Destination, event identifiedEvent, body []byte) (sent result, err error) {
	if to.URL != "" {
		sent.Status, err = post(ctx, d.Transport, to, event.ID, body)
		return sent, err
	}
	detail, err := json.Marshal(event, jsontext.PreserveRawStrings(true))
	if err != nil {
		return sent, err
	}
	return sent, d.Bus(ctx, to.EventBus, event.Type, event.Timestamp, detail)
}

// busyDelay grows with the event's age, so that a long backlog does not keep coming back. Its random part spreads the backlog out.
func (d *deliverer) busyDelay(eventTime time.Time) time.Duration {
	delay := min(max(d.backend.Now().Sub(eventTime)/4, minBusyDelay), maxBusyDelay)
	return delay + time.Duration(d.backend.Random()%uint64(delay))
}
