package api

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/task"
)

// No worker serves the built-in queue in these tests, so nothing is sent to the URL.
const (
	hookPath = "/v1/hooks/alerts"
	toURL    = `"to":{"url":"https://receiver.invalid/` + privateText + `"}`
	toTask   = `"to":{"task":{"queue":"other","program":{"id":"alert","version":"1"}}}`
	urlHook  = `{"on":["cancelled"],` + toURL + `}`
)

// startWithHooks returns a service at format 2.
func startWithHooks(t *testing.T) *service {
	s := start(t)
	s.backend.Format = durable.NewestFormat
	return s
}

func onAHook(body string) func(*service) preparedRequest {
	return func(s *service) preparedRequest {
		s.backend.Format = durable.NewestFormat
		s.send(http.MethodPut, hookPath, urlHook).want(http.StatusCreated)
		return preparedRequest{id: "alerts", body: body}
	}
}

func init() {
	const one = " /v1/hooks/{name}"
	maps.Copy(accessRules, map[string]accessRule{
		"GET /v1/hooks":             {admitted: onlyAdmin, prepare: onAHook("")},
		"PUT" + one:                 {admitted: onlyAdmin, prepare: onAHook(urlHook)},
		"GET" + one:                 {admitted: onlyAdmin, prepare: onAHook("")},
		"DELETE" + one:              {admitted: onlyAdmin, prepare: onAHook("")},
		"POST" + one + "/rotate":    {admitted: onlyAdmin, prepare: onAHook("")},
		"POST" + one + "/test":      {admitted: onlyAdmin, prepare: onAHook("")},
		"GET" + one + "/deliveries": {admitted: onlyAdmin, prepare: onAHook("")},
	})
}

func TestAHooksSecretIsShownOnceAndNeverLogged(t *testing.T) {
	s := startWithHooks(t)
	first := bodyOf[task.Hook](s.send(http.MethodPut, hookPath, urlHook), http.StatusCreated)
	second := bodyOf[task.Hook](s.post(hookPath+"/rotate", ""), http.StatusOK)
	if !strings.HasPrefix(first.Secret, "whsec_") || second.Secret == first.Secret || second.RotatingUntil.IsZero() {
		t.Fatalf("made %+v, and rotated to %+v", first, second)
	}
	delivery := s.post(hookPath+"/test", "").task(http.StatusAccepted)
	for _, text := range []string{
		s.send(http.MethodPut, hookPath, urlHook).want(http.StatusOK).body, s.get(hookPath).want(http.StatusOK).body,
		s.get("/v1/hooks").want(http.StatusOK).body, s.get(taskPath(delivery)).want(http.StatusOK).body, s.log.String(),
	} {
		if strings.Contains(text, "whsec_") {
			t.Errorf("a secret is in %s", text)
		}
	}
	wantEqual(t, "the rotation's end", bodyOf[task.Hook](s.get(hookPath), http.StatusOK).RotatingUntil, second.RotatingUntil)
}

func TestOnlyAnAdminSeesADelivery(t *testing.T) {
	s := start(t)
	s.config.Tasks.Hooks = s.config.Hooks
	onAHook("")(s)
	s.post(taskPath(s.submit(submission("1")))+"/cancel", "").want(http.StatusOK)
	deliveries := pages[task.Task](s.caller, hookPath+"/deliveries?state=queued")
	if len(deliveries) != 1 || deliveries[0].TenantID != "(built-in)" {
		t.Fatalf("the deliveries are %+v", deliveries)
	}
	path, everyTenant := taskPath(deliveries[0]), s.as(grants["client of all"])
	everyTenant.get(path).want(http.StatusNotFound)
	everyTenant.get(path + "/attempts").want(http.StatusNotFound)
	everyTenant.post(path+"/cancel", "").want(http.StatusNotFound)
	wantEqual(t, "tasks listed under the shown name", len(pages[task.Task](everyTenant, "/v1/tasks?tenant_id=(built-in)&namespace=alerts")), 0)
	everyTenant.get("/v1/tasks?namespace=alerts&tenant_id=(built-in)%EF%B7%90").wantProblem(task.ErrInvalidInput, "noncharacter")

	// The hook is for every cancelled task, but a delivery sets off none.
	wantEqual(t, "state", s.post(path+"/cancel", "").task(http.StatusOK).State, task.Cancelled)
	wantEqual(t, "deliveries", len(pages[task.Task](s.caller, hookPath+"/deliveries?limit=10")), 1)
}

func TestHooksAreListedInPagesAndDeleted(t *testing.T) {
	s := startWithHooks(t)
	for _, name := range []string{"c", "a", "b"} {
		s.send(http.MethodPut, "/v1/hooks/"+name, `{"on":["failed"],`+toTask+`}`).want(http.StatusCreated)
	}
	s.send(http.MethodPut, "/v1/hooks/d?dry_run=true", urlHook).want(http.StatusNoContent)
	s.post("/v1/hooks/a/rotate", "").wantProblem(task.ErrConflict, "no url")
	s.post("/v1/hooks/a/test", "").wantProblem(task.ErrConflict, "real work")
	s.send(http.MethodDelete, "/v1/hooks/b", "").want(http.StatusNoContent)
	s.get("/v1/hooks/b").wantProblem(task.ErrNotFound, `no hook "b"`)
	all := pages[task.Hook](s.caller, "/v1/hooks?limit=1")
	if len(all) != 2 || all[0].Name != "a" || all[1].Name != "c" || all[0].To.Task.RetryPolicy.MaxAttempts != 3 {
		t.Errorf("the hooks are %+v", all)
	}
}

func TestAWrongHookIsRefusedByItsCause(t *testing.T) {
	s := startWithHooks(t)
	failed := func(rest string) string { return `{"on":["failed"],` + rest + `}` }
	toSlowTask := strings.Replace(toTask, "}}}", `},"attempt_timeout_ms":900000}}`, 1)
	rows := func(match string) string { return `{"on":["pipeline_row"],"match":` + match + `,` + toTask + `}` }
	for _, c := range []struct {
		body           string
		code           task.Code
		pointer, cause string
	}{
		{`{"on":[],` + toURL + `}`, task.ErrInvalidInput, "/on", "at least one"},
		{`{"on":["Failed"],` + toURL + `}`, task.ErrInvalidInput, "/on/0", "any of"},
		{`{"on":["failed","failed"],` + toURL + `}`, task.ErrInvalidInput, "/on/1", "twice"},
		{`{"on":["failed"]}`, task.ErrInvalidInput, "/to", "required"},
		{failed(`"to":{}`), task.ErrInvalidInput, "/to", "exactly one"},
		{failed(`"to":{"url":"https://a.invalid","event_bus":"b"}`), task.ErrInvalidInput, "/to", "exactly one"},
		{failed(`"to":{"url":"a.invalid/path"}`), task.ErrInvalidInput, "/to/url", "must be like"},
		{failed(`"to":{"url":"ftp://a.invalid"}`), task.ErrInvalidInput, "/to/url", "must be like"},
		{failed(`"to":{"url":"https://me:word@a.invalid"}`), task.ErrInvalidInput, "/to/url", "password"},
		{failed(`"to":{"url":"https://a.invalid:70000"}`), task.ErrInvalidInput, "/to/url", "port"},
		{failed(`"to":{"url":"https://a.invalid/\r\nX: y"}`), task.ErrInvalidInput, "/to/url", "ASCII"},
		{failed(`"to":{"event_bus":"two words"}`), task.ErrInvalidInput, "/to/event_bus", "ARN"},
		{failed(strings.Replace(toTask, "other", "missing", 1)), task.ErrUnknownQueue, "/to/task/queue", "missing"},
		{failed(toSlowTask), task.ErrTimeoutTooLong, "/to/task/attempt_timeout_ms", "most"},
		{failed(`"match":{"queue":"missing"},` + toURL), task.ErrUnknownQueue, "/match/queue", "missing"},
		{failed(`"match":{"namespace":""},` + toURL), task.ErrInvalidInput, "/match/namespace", "empty"},
		{failed(`"match":{"row":{"a":1}},` + toURL), task.ErrInvalidInput, "/match/row", "pipeline_row"},
		{rows(`{"programs":["echo"]}`), task.ErrInvalidInput, "/match/programs", "applies only"},
		{rows(`{"row":{"kind":["a","b"]}}`), task.ErrInvalidInput, "/match/row/kind", "a hook for each"},
		{rows(`{"row":{}}`), task.ErrInvalidInput, "/match/row", "at least one"},
	} {
		for _, query := range []string{"", "?dry_run=true"} {
			wantEqual(t, c.body, s.send(http.MethodPut, hookPath+query, c.body).wantProblem(c.code, c.cause).Pointer, c.pointer)
		}
	}
	s.send(http.MethodPut, "/v1/hooks/two%20words", urlHook).wantProblem(task.ErrInvalidInput, "name")
	s.get(hookPath).want(http.StatusNotFound)
}

func TestHooksNeedFormat2(t *testing.T) {
	s := start(t)
	s.send(http.MethodPut, hookPath, urlHook).wantProblem(task.ErrFormatTooOld, "hooks need format 2")
}
