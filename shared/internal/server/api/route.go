package api

import (
	"slices"

	"github.com/errand/errand/shared/task"
)

// route is one row of the route table. Whatever a row does not ask for is
// refused before its handler runs.
type route struct {
	method string
	// path is an http.ServeMux pattern, spelled as in the OpenAPI document.
	path  string
	allow rule
	// query names the parameters that the route takes, each at most once.
	query []string
	// body is set if the handler reads one.
	body bool
	// idempotent is set if the handler honours an Idempotency-Key.
	idempotent bool
	handle     func(*call) (reply, error)
}

// rule lists the roles that may call a route; the zero rule allows nobody.
// The handler then checks the caller's tenant, namespace or queues.
type rule struct {
	public bool
	roles  []task.Role
}

var (
	public   = rule{public: true}
	anyToken = rule{roles: []task.Role{task.RoleAdmin, task.RoleClient, task.RoleReader, task.RoleWorker}}
	readers  = rule{roles: []task.Role{task.RoleAdmin, task.RoleClient, task.RoleReader}}
	writers  = rule{roles: []task.Role{task.RoleAdmin, task.RoleClient}}
	// uploaders may upload a fan-out's pages. Workers are among them, since a handler can fan out.
	uploaders = rule{roles: []task.Role{task.RoleAdmin, task.RoleClient, task.RoleWorker}}
	workers   = rule{roles: []task.Role{task.RoleAdmin, task.RoleWorker}}
	admins    = rule{roles: []task.Role{task.RoleAdmin}}
)

// routes is the route table.
func (s *server) routes() []route {
	return slices.Concat(s.taskRoutes(), s.fanOutRoutes(), s.stepRoutes(), s.workRoutes(), s.pipelineRoutes(), s.tokenRoutes(), s.siteRoutes(),
		s.statsRoutes(), s.operationRoutes(), s.scheduleRoutes(), s.hookRoutes(), s.limitRoutes())
}
