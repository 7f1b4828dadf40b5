package api

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// listQueues has the largest page as its default, because clients of the first release expect every queue in one.
func (s *server) listQueues(c *call) (reply, error) {
	if c.grant.TenantID != "" {
		return reply{}, task.ErrForbidden.Problemf("queues hold the work of all tenants, and this token is for one")
	}
	paging, err := c.paging()
	if err != nil {
		return reply{}, err
	}
	after, err := base64.RawURLEncoding.DecodeString(paging.Cursor)
	if err != nil {
		return reply{}, durable.BadCursor()
	}
	queues, err := s.Tasks.Queues(c.ctx)
	if err == nil {
		queues, err = s.Stats.AddUnlisted(c.ctx, queues)
	}
	if err != nil {
		return reply{}, err
	}
	page := request.Page[task.QueueStats]{Items: slices.DeleteFunc(queues, func(q task.QueueStats) bool {
		return q.Queue <= string(after) || (c.grant.Role == task.RoleWorker && !c.servesQueue(q.Queue))
	})}
	if limit := cmp.Or(paging.Limit, tasks.MaxPageLimit); len(page.Items) > limit {
		page.Items = page.Items[:limit]
		page.NextCursor = new(base64.RawURLEncoding.EncodeToString([]byte(page.Items[limit-1].Queue)))
	}
	return reply{http.StatusOK, &page}, s.Stats.AddWaiting(c.ctx, page.Items)
}
