package api

import (
	"net/http"
	"time"

	"github.com/errand/errand/shared/internal/wire/request"
)

// acknowledged is the reply to a heartbeat or an outcome: an empty object, so that a later release can add fields.
var acknowledged = reply{http.StatusOK, struct{}{}}

func (s *server) workRoutes() []route {
	return []route{
		{method: http.MethodPost, path: "/v1/work/claim", allow: workers, body: true, handle: s.claim},
		{method: http.MethodPost, path: "/v1/work/heartbeat", allow: workers, body: true, handle: s.heartbeat},
		{method: http.MethodPost, path: "/v1/work/settle", allow: workers, body: true, handle: s.settle},
		{method: http.MethodGet, path: "/v1/queues", allow: anyToken, query: []string{"limit", "cursor"}, handle: s.listQueues},
	}
}

func (s *server) claim(c *call) (reply, error) {
	body, err := request.Claim(c.body)
	if err != nil {
		return reply{}, err
	}
	if err := c.requireQueue(body.Queue); err != nil {
		return reply{}, err
	}
	claim, err := s.Tasks.Poll(c.ctx, body.Queue, time.Duration(body.WaitMS)*time.Millisecond, body.Programs)
	if claim == nil {
		return reply{status: http.StatusNoContent}, err
	}
	return reply{http.StatusOK, claim}, err
}

func (s *server) heartbeat(c *call) (reply, error) {
	body, err := request.Heartbeat(c.body)
	if err != nil {
		return reply{}, err
	}
	lease, err := c.lease(body.Lease)
	if err != nil {
		return reply{}, err
	}
	if body.Progress != nil {
		if err := s.Tasks.ReportProgress(c.ctx, lease, *body.Progress); err != nil || body.Checkpoint == nil {
			return acknowledged, err
		}
	}
	return acknowledged, s.Tasks.Heartbeat(c.ctx, lease, body.Checkpoint)
}

func (s *server) settle(c *call) (reply, error) {
	body, err := request.Settle(c.body)
	if err != nil {
		return reply{}, err
	}
	lease, err := c.lease(body.Lease)
	if err != nil {
		return reply{}, err
	}
	if err := s.Tasks.Settle(c.ctx, lease, body.Outcome); err != nil || body.Next == nil {
		return acknowledged, err
	}
	next, err := s.Tasks.Poll(c.ctx, lease.Queue, 0, body.Next.Programs)
	if err != nil { // The outcome is recorded, so the reply must be a success.
		s.Log.WarnContext(c.ctx, "the claim that came with an outcome failed", "queue", lease.Queue, "error", err)
	}
	return reply{http.StatusOK, &request.SettleReply{Next: next}}, nil
}
