package api

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/task"
)

// grants are the callers with a good token. What the rules' requests touch is
// in the scope acme / billing and on the queue default.
var grants = map[string]task.Grant{
	"admin":                       {Role: task.RoleAdmin},
	"client of all":               {Role: task.RoleClient},
	"client of the tenant":        {Role: task.RoleClient, TenantID: "acme"},
	"client of the scope":         {Role: task.RoleClient, TenantID: "acme", Namespace: "billing"},
	"client of another namespace": {Role: task.RoleClient, TenantID: "acme", Namespace: "shipping"},
	"client of another tenant":    {Role: task.RoleClient, TenantID: "globex"},
	"reader of all":               {Role: task.RoleReader},
	"reader of the scope":         {Role: task.RoleReader, TenantID: "acme", Namespace: "billing"},
	"reader of another tenant":    {Role: task.RoleReader, TenantID: "globex", Namespace: "billing"},
	"worker of the queue":         workerOf("other", "default"),
	"worker of another queue":     workerOf("other"),
	"role of a later release":     {Role: "auditor"},
}

// strangers are the callers without a good token. What they had was an admin's.
var strangers = map[string]func(*service) caller{
	"no token": func(s *service) caller { return s.with("Authorization") },
	"wrong secret": func(s *service) caller {
		return s.withToken(strings.ToLower(s.newToken(grants["admin"]).Secret))
	},
	"expired token": func(s *service) caller {
		expired := s.as(task.Grant{Role: task.RoleAdmin, ExpiresAt: s.clock.now().Add(time.Second)})
		s.clock.advance(time.Second)
		return expired
	},
	"revoked token": func(s *service) caller {
		token := s.newToken(grants["admin"])
		s.send(http.MethodDelete, "/v1/tokens/"+token.TokenID, "").want(http.StatusNoContent)
		return s.withToken(token.Secret)
	},
}

// accessRule says what each caller gets from a route. It is written apart from
// the route table, so that widening a route takes two edits.
type accessRule struct {
	// prepare makes what the request needs.
	prepare func(*service) preparedRequest
	// admitted callers succeed, blind ones get 404, and any other grant gets 403.
	admitted, blind []string
	// public routes admit everyone; the others give strangers 401.
	public bool
}

type preparedRequest struct {
	id, query, body string
	// lease is the one in the body or, if there is no body, the one that a worker sends in the header.
	lease string
}

func (p preparedRequest) send(c caller, route string) response {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	return c.send(method, strings.NewReplacer("{id}", p.id, "{file}", p.id, "{name}", p.id).Replace(path)+p.query, p.body)
}

func TestEveryRouteAndNothingElseHasAnAccessRule(t *testing.T) {
	routes := new(server).routes()
	for _, r := range routes {
		if _, found := accessRules[routeName(r)]; !found {
			t.Errorf("%s has no entry in accessRules", routeName(r))
		}
	}
	wantEqual(t, "rules", len(accessRules), len(routes))
}

func TestEveryRouteAnswersEveryCallerByItsRule(t *testing.T) {
	for route, rule := range accessRules {
		t.Run(route, func(t *testing.T) {
			// A refusal changes nothing, so the refused share a service; each success has its own.
			s := start(t)
			request := rule.prepare(s)
			for name, stranger := range strangers {
				if c := stranger(s); rule.public {
					wantEqual(t, name, request.send(c, route).status, http.StatusOK)
				} else {
					s.wantRefused(name, http.StatusUnauthorized, func() response { return request.send(c, route) })
				}
			}
			for name, grant := range grants {
				if rule.public || slices.Contains(rule.admitted, name) {
					fresh := start(t)
					request := rule.prepare(fresh)
					if reply := request.send(fresh.holding(grant, request), route); reply.status >= http.StatusMultipleChoices {
						t.Errorf("%s got %d %s", name, reply.status, reply.body)
					}
					continue
				}
				status, c := http.StatusForbidden, s.holding(grant, request)
				if slices.Contains(rule.blind, name) {
					status = http.StatusNotFound
				}
				s.wantRefused(name, status, func() response { return request.send(c, route) })
			}
		})
	}
}

// holding returns a caller that, if it is a worker, shows the request's lease.
func (s *service) holding(grant task.Grant, request preparedRequest) caller {
	if grant.Role == task.RoleWorker && request.lease != "" && request.body == "" {
		return s.as(grant).with(leaseHeader, request.lease)
	}
	return s.as(grant)
}

// wantRefused checks that a request has a status, shows nothing private, and at most looks a record up.
func (s *service) wantRefused(who string, status int, send func() response) {
	s.t.Helper()
	s.intercept(func(call porttest.Call, do func() error) error {
		if call.Op != porttest.OpGet {
			s.t.Errorf("%s caused %s", who, call.Op)
		}
		return do()
	})
	defer s.intercept(nil)
	if reply := send(); cmp.Or(itemStatus(reply), reply.status) != status || strings.Contains(reply.body, privateText) {
		s.t.Errorf("%s got %d %s, want %d", who, reply.status, reply.body, status)
	}
}

// itemStatus is the status of a batch's only item, or 0 for any other reply.
func itemStatus(reply response) int {
	if !strings.HasPrefix(reply.body, `{"items":[{"status":`) {
		return 0
	}
	return bodyOf[batchReply](reply, http.StatusOK).Items[0].Status
}

func TestARouteWithoutARuleAdmitsNobody(t *testing.T) {
	s := start(t)
	if _, err := (&server{Config: s.config}).authorise(s.newRequest(http.MethodGet, "/", nil), rule{}); err == nil {
		t.Error("an admin was admitted")
	}
}

func TestOnlyAnAdminListsTheFailedTasksOfAllScopes(t *testing.T) {
	s := start(t)
	for name, grant := range grants {
		wantEqual(t, name, s.as(grant).get("/v1/tasks?state=failed").status == http.StatusOK, name == "admin")
	}
}
