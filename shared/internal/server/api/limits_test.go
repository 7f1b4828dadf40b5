package api

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/task"
)

const limitPath = "/v1/limits/crm"

func onALimit(body string) func(*service) preparedRequest {
	return func(s *service) preparedRequest {
		s.backend.Format = durable.NewestFormat
		s.send(http.MethodPut, limitPath, `{"per":["/data"],"concurrency":1}`).want(http.StatusCreated)
		s.submit(submission(private))
		return preparedRequest{id: "crm", body: body}
	}
}

func init() {
	const one = " /v1/limits/{name}"
	maps.Copy(accessRules, map[string]accessRule{
		"GET /v1/limits":         {admitted: onlyAdmin, prepare: onALimit("")},
		"PUT" + one:              {admitted: onlyAdmin, prepare: onALimit(`{"paused":true}`)},
		"GET" + one:              {admitted: onlyAdmin, prepare: onALimit("")},
		"DELETE" + one:           {admitted: onlyAdmin, prepare: onALimit("")},
		"POST" + one + "/resume": {admitted: onlyAdmin, prepare: onALimit("")},
		"GET" + one + "/keys":    {admitted: onlyAdmin, prepare: onALimit("")},
		"GET /v1/pauses":         {admitted: slices.Concat(ownReaders, foreignReaders), prepare: onALimit("")},
	})
}

func TestALimitBindsWorkersOnTheHTTPRoutes(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		const limit = `{"match":{"queue":"default"},"per":["/tenant_id"],"concurrency":1}`
		s.send(http.MethodPut, limitPath, limit).wantProblem(task.ErrFormatTooOld, "limits need format 2")
		s.backend.Format = durable.NewestFormat
		s.send(http.MethodPut, limitPath+"?dry_run=true", limit).want(http.StatusNoContent)
		s.get(limitPath).wantProblem(task.ErrNotFound, "crm")
		s.send(http.MethodPut, limitPath, limit).want(http.StatusCreated)
		s.send(http.MethodPut, limitPath, limit).want(http.StatusOK)

		s.submit(submission("1"))
		wantEqual(t, "limit", s.submit(submission("2")).Limit, "crm")
		s.post("/v1/tasks/batch", `{"items":[{"priority":"high","task":`+submission("3")+"}]}").want(http.StatusOK)
		// Priority is no part of the identity.
		wantEqual(t, "priority", s.post("/v1/tasks?priority=low", submission("3")).task(http.StatusOK).Priority, task.PriorityHigh)
		s.post("/v1/tasks?priority=urgent", submission("4")).wantProblem(task.ErrInvalidInput, "high, normal or low")
		key := pages[task.LimitKey](s.caller, limitPath+"/keys?limit=10")[0]
		wantEqual(t, "key", fmt.Sprintf("%s %d %d", key.Values, key.Running, key.Waiting), `["acme"] 1 2`)

		s.work(succeeded("0"))
		wantEqual(t, "data", string(s.work(`{"kind":"snoozed","delay_ms":60000,"hold_limit":"crm"}`).Data), "3")
		key = pages[task.LimitKey](s.caller, limitPath+"/keys?limit=10")[0]
		if key.Running != 0 || key.HeldUntil.IsZero() || key.OldestWaitMS == 0 {
			t.Errorf("the held key is %+v", key)
		}
		s.send(http.MethodDelete, limitPath, "").want(http.StatusNoContent)
		wantEqual(t, "data", string(s.work(succeeded("0")).Data), "2")
	})
}

func TestATenantSeesOnlyThePausesThatCanHoldItsTasks(t *testing.T) {
	s := start(t)
	s.backend.Format = durable.NewestFormat
	for name, body := range map[string]string{
		"all": `{"paused":true}`, "own": `{"paused":true,"match":{"tenant_id":"acme"}}`,
		"foreign": `{"paused":true,"match":{"tenant_id":"globex"}}`, "running": `{"concurrency":1}`,
	} {
		s.send(http.MethodPut, "/v1/limits/"+name, body).want(http.StatusCreated)
	}
	s.post("/v1/limits/running/resume", "").want(http.StatusNoContent)
	pauses := pages[task.NamedLimit](s.withToken(s.newToken(clientOf("acme")).Secret), "/v1/pauses")
	if len(pauses) != 2 || pauses[0].Name != "all" || pauses[1].Name != "own" {
		t.Errorf("got %+v", pauses)
	}
}
