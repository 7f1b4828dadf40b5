package api

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

// authorise returns the caller's grant if its role may use the route.
func (s *server) authorise(r *http.Request, allow rule) (task.Grant, error) {
	if allow.public {
		return task.Grant{}, nil
	}
	grant, err := s.authenticate(r)
	if err != nil {
		return task.Grant{}, err
	}
	if !slices.Contains(allow.roles, grant.Role) {
		return task.Grant{}, task.ErrForbidden.Problemf("this route is for the roles %v, and the token's is %s", allow.roles, grant.Role)
	}
	return grant, nil
}

func (s *server) authenticate(r *http.Request) (task.Grant, error) {
	if s.Open {
		return task.Grant{Role: task.RoleAdmin}, nil
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return task.Grant{}, task.ErrUnauthenticated.Problemf("this route needs the header Authorization: Bearer TOKEN")
	}
	return s.Tokens.Authenticate(r.Context(), strings.TrimSpace(secret))
}

// checkLocal stops other web sites from using a service that runs without tokens. It refuses a Host that
// is not loopback, which means DNS rebinding, and an Origin that is not the service's own.
func checkLocal(r *http.Request) *task.Problem {
	if !isLoopback(r.Host) {
		return task.ErrForbidden.Problemf("without tokens this service answers only to a loopback Host, not %q", r.Host)
	}
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
		return task.ErrForbidden.Problemf("without tokens this service answers only to its own pages, not to the Origin %q", origin)
	}
	return nil
}

func isLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	if strings.EqualFold(host, "localhost") {
		return true
	}
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback()
}

// scope is what the caller may see; an empty part means any. It is not for
// workers, whose grants name queues and no tenant.
func (c *call) scope() tasks.Scope {
	return tasks.Scope{TenantID: c.grant.TenantID, Namespace: c.grant.Namespace, HideBuiltIn: c.grant.Role != task.RoleAdmin}
}

// requireScope refuses a request that names a scope outside the caller's.
func (c *call) requireScope(tenantID, namespace string) error {
	if c.grant.TenantID != "" && c.grant.TenantID != tenantID {
		return task.ErrForbidden.Problemf("this token is for the tenant %q, not %q", c.grant.TenantID, tenantID)
	}
	if c.grant.Namespace != "" && c.grant.Namespace != namespace {
		return task.ErrForbidden.Problemf("this token is for the namespace %q, not %q", c.grant.Namespace, namespace)
	}
	return nil
}

// servesQueue reports whether the caller may do the work of a queue.
func (c *call) servesQueue(queue string) bool {
	return c.grant.Role == task.RoleAdmin || c.grant.Role == task.RoleWorker && slices.Contains(c.grant.Queues, queue)
}

func (c *call) requireQueue(queue string) error {
	if !c.servesQueue(queue) {
		return task.ErrForbidden.Problemf("this token may not do the work of the queue %q", queue)
	}
	return nil
}

// lease parses a lease and checks that the caller may serve its queue. The task service compares
// that queue with the stored task's, so a caller gains nothing by editing it.
func (c *call) lease(text string) (tasks.Lease, error) {
	lease, err := tasks.ParseLease(text)
	if err != nil {
		return tasks.Lease{}, err
	}
	return lease, c.requireQueue(lease.Queue)
}

// leaseHeader lets the worker that holds a task read its members and its steps.
const leaseHeader = "Errand-Lease"

// headerLease returns the lease in the request's header. It is nil if there is none, which a worker's token is refused for.
func (c *call) headerLease() (*tasks.Lease, error) {
	if text := c.request.Header.Get(leaseHeader); text != "" {
		lease, err := c.lease(text)
		return &lease, err
	}
	if c.grant.Role == task.RoleWorker {
		return nil, task.ErrForbidden.Problemf("a worker reads members and steps with the task's lease in the header %s", leaseHeader)
	}
	return nil, nil
}
