// Package eventbus puts hooks' events on EventBridge buses. It is apart from package aws so that only the built-in function links it.
package eventbus

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"

	"github.com/errand/errand/shared/task"
)

// source is what users' rules match on, so it never changes.
const source = "errand"

// Client puts events on buses.
type Client struct{ client *eventbridge.Client }

// New makes no call.
func New(base aws.Config) *Client { return &Client{eventbridge.NewFromConfig(base)} }

// Put sends one event to the bus with this name or ARN.
func (c *Client) Put(ctx context.Context, bus string, eventType task.EventType, at time.Time, detail []byte) error {
	reply, err := c.client.PutEvents(ctx, &eventbridge.PutEventsInput{Entries: []types.PutEventsRequestEntry{{
		EventBusName: &bus, Source: new(source), DetailType: new(string(eventType)), Time: &at, Detail: new(string(detail)),
	}}})
	switch {
	case err != nil:
		return err
	case len(reply.Entries) != 1:
		return fmt.Errorf("EventBridge answered for %d events, and was sent one", len(reply.Entries))
	case reply.FailedEntryCount > 0 || reply.Entries[0].ErrorCode != nil: // It reports these under the status 200.
		entry := reply.Entries[0]
		return fmt.Errorf("EventBridge did not take the event: %s: %s", aws.ToString(entry.ErrorCode), aws.ToString(entry.ErrorMessage))
	default:
		return nil
	}
}
