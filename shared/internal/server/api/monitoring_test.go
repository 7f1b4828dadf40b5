package api

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/testing/mototest"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

const acmeShipping = `"tenant_id":"acme","namespace":"shipping"`

// withBothFeeds runs a test on the memory store's change feed, and on DynamoDB Streams in moto.
func withBothFeeds(t *testing.T, test func(*testing.T, *service)) {
	t.Run("memory", func(t *testing.T) { test(t, start(t)) })
	t.Run("moto", func(t *testing.T) {
		deployment := mototest.New(t)
		ports := deployment.Ports()
		ports.Feed = deployment.Feed()
		s := startOn(t, ports, newClock())
		if err := s.config.Stats.StartFeed(); err != nil {
			t.Fatal(err)
		}
		test(t, s)
	})
}

func TestATenantsReaderSeesOnlyItsOwnTotalsScopesAndFailureGroups(t *testing.T) {
	withBothFeeds(t, func(t *testing.T, s *service) {
		for _, scope := range []string{acme, acmeShipping, globex} {
			s.submit(submissionIn(scope, "default", "1"))
			s.work(failedForGood)
		}
		for want, grant := range map[string]task.Grant{
			"3 failed, 3 in groups like globex/billing, in acme/billing acme/shipping globex/billing": {Role: task.RoleReader},
			"2 failed, 2 in groups like acme/shipping, in acme/billing acme/shipping":                 {Role: task.RoleReader, TenantID: "acme"},
			"1 failed, 1 in groups like acme/billing, in acme/billing":                                grants["reader of the scope"],
		} {
			reader := s.as(grant)
			group := pages[task.FailureGroup](reader, "/v1/failures?limit=1")[0]
			got := fmt.Sprintf("%d failed, %d in groups like %s/%s, in",
				bodyOf[task.Stats](reader.get("/v1/stats?group_by=tenant"), http.StatusOK).Total.Failed,
				group.Count, group.Example.TenantID, group.Example.Namespace)
			for _, scope := range pages[task.Scope](reader, "/v1/scopes?limit=1") {
				got += " " + scope.TenantID + "/" + scope.Namespace
			}
			wantEqual(t, "what a reader sees", got, want)
		}
		stranger := s.as(task.Grant{Role: task.RoleReader, TenantID: "acm"})
		for _, path := range []string{"/v1/stats?group_by=tenant", "/v1/failures", "/v1/scopes", "/v1/tasks?tenant_id=acm&state=failed"} {
			if body := stranger.get(path).want(http.StatusOK).body; strings.Contains(body, "acme") || strings.Contains(body, `"failed":1`) {
				t.Errorf("%s shows %s", path, body)
			}
		}
	})
}

func TestListsFilterByEveryFieldAndAcrossScopes(t *testing.T) {
	withBothFeeds(t, func(t *testing.T, s *service) {
		s.allowSteps()
		failed := s.submit(submission(`1,"correlation_key":"k"`))
		s.work(failedForGood)
		tolerant := s.post("/v1/fanouts", fanOut(`"items":[1],"mode":"all_settled"`)).task(http.StatusCreated)
		s.work(failedForGood)
		parent := s.submit(submissionIn(acmeShipping, "default", "2"))
		s.storeSteps(s.claim("default"), `{"name":"a","call":{"program":{"id":"child","version":"3"},"data":1}}`).want(http.StatusOK)
		child := pages[task.Task](s.caller, "/v1/tasks?parent_id="+parent.TaskID)[0]
		foreign := s.submit(submissionIn(globex, "other", `3,"correlation_key":"k"`))
		failed = s.reread(failed)
		at := func(t time.Time) string { return t.Format(time.RFC3339Nano) }
		for query, want := range map[string][]task.Task{
			"correlation_key=k&limit=1":                                      {foreign, failed},
			"correlation_key=k&tenant_id=acme":                               {failed},
			"program=child":                                                  {child},
			"program=child@3":                                                {child},
			"program=child@1":                                                nil,
			"schedule=nightly":                                               nil,
			"id_prefix=" + strings.ToUpper(parent.TaskID[:8]):                {parent},
			"id_prefix=" + parent.TaskID + "&tenant_id=globex":               nil,
			"parent_id=" + parent.TaskID + "&tenant_id=globex":               nil,
			"group=" + failed.FailureGroup:                                   {failed},
			"group=0123456789abcdef&" + acmeQuery:                            nil,
			"failed_members=true":                                            {tolerant},
			"failed_members=true&" + acmeQuery:                               {tolerant},
			"since=" + at(tolerant.CreatedAt) + "&" + acmeQuery:              {tolerant},
			"until=" + at(tolerant.CreatedAt):                                {failed},
			"ended_since=" + at(failed.EndedAt.Add(time.Millisecond)):        {tolerant},
			"ended_until=" + at(failed.EndedAt.Add(time.Millisecond)):        {failed},
			"state=failed&ended_until=" + at(failed.EndedAt) + "&limit=1000": nil,
		} {
			t.Log(query)
			wantTasks(t, pages[task.Task](s.caller, "/v1/tasks?"+query), want...)
		}
		s.as(grants["reader of all"]).get("/v1/tasks?correlation_key=k").wantProblem(task.ErrForbidden, "only an admin")
		s.as(grants["reader of the scope"]).get("/v1/tasks?tenant_id=acme&correlation_key=k").wantProblem(task.ErrForbidden, "namespace")
	})
}

func TestASearchAcrossManyScopesFindsEachTaskOnce(t *testing.T) {
	const tenants = 35
	s, found := start(t), map[string]bool{}
	for i := range tenants {
		s.submit(submissionIn(fmt.Sprintf(`"tenant_id":"t.%d","namespace":"n"`, i), "default", `1,"correlation_key":"k"`))
	}
	listed := pages[task.Task](s.caller, "/v1/tasks?correlation_key=k&limit=7")
	for _, one := range listed {
		found[one.TenantID] = true
	}
	wantEqual(t, "tasks and tenants", [2]int{len(listed), len(found)}, [2]int{tenants, tenants})
}

func TestAPipelineIsFoundByItsStateIDAndGivesItsScope(t *testing.T) {
	s := start(t)
	p := s.deploy()
	path := "/v1/pipelines?pipeline_state_id=" + p.PipelineStateID
	wantEqual(t, "the pipeline", pages[process.Pipeline](s.caller, path)[0].PipelineID, p.PipelineID)
	wantEqual(t, "another tenant's finds", len(pages[process.Pipeline](s.as(clientOf("globex")), path)), 0)
	wantEqual(t, "scopes", len(pages[task.Scope](s.caller, "/v1/scopes?limit=9")), 1)
	s.send(http.MethodDelete, "/v1/pipelines/"+p.PipelineID, "").want(http.StatusNoContent)
	wantEqual(t, "scopes once it is deleted", len(pages[task.Scope](s.caller, "/v1/scopes?limit=9")), 0)
}

func TestQueuesArePagedAndCountWaitingTasksAndMembers(t *testing.T) {
	withBothFeeds(t, func(t *testing.T, s *service) {
		s.post(taskPath(s.submit(submission("1")))+"/cancel", "").want(http.StatusOK)
		s.post("/v1/fanouts", fanOut(`"items":[1,2,3],"max_concurrency":1`)).want(http.StatusCreated)
		s.submit(submissionIn(acme, "other", "2"))
		s.sweepAfter(time.Minute)
		var got []string
		for _, q := range pages[task.QueueStats](s.caller, "/v1/queues?limit=1") {
			got = append(got, fmt.Sprint(q.Queue, " ", *q.WaitingTasks, " ", *q.OldestWaitMS/time.Minute.Milliseconds()))
		}
		wantEqual(t, "waiting tasks and minutes", strings.Join(got, ", "), "default 3 1, other 1 1")
	})
}

func TestAnUndeclaredQueueIsListedThoughAPauseHoldsAllItsTasks(t *testing.T) {
	s := start(t).allowSteps()
	s.backend.AnyQueue = &durable.Queue{}
	s.send(http.MethodPut, "/v1/limits/stop", `{"match":{"queue":"held"},"paused":true}`).want(http.StatusCreated)
	s.submit(submissionIn(acme, "held", "1"))
	s.submit(submission("2"))
	var got []string
	for _, q := range pages[task.QueueStats](s.caller, "/v1/queues?limit=1") {
		got = append(got, fmt.Sprint(q.Queue, " ", q.Backlog, " ", *q.WaitingTasks))
	}
	wantEqual(t, "messages and waiting tasks", strings.Join(got, ", "), "default 1 1, held 0 1")
}

func TestWithoutAFeedWhatNeedsItIsRefusedByName(t *testing.T) {
	c := newClock()
	ports := memory.New(c.now)
	ports.Feed = nil
	s := startOn(t, ports, c)
	s.submit(submission("1"))
	for _, path := range []string{"/v1/stats", "/v1/failures", "/v1/scopes", "/v1/operations", "/v1/tasks?correlation_key=k"} {
		s.get(path).wantProblem(task.ErrStatsOff, "set Stats")
	}
	s.get("/v1/tasks?group=0123456789abcdef").want(http.StatusOK)
	wantEqual(t, "waiting_tasks", pages[task.QueueStats](s.caller, "/v1/queues?limit=9")[0].WaitingTasks, nil)
}

func TestBadQuestionsAndOperationsAreRefusedByCause(t *testing.T) {
	s := start(t)
	ago := func(d time.Duration) string { return s.clock.now().Add(-d).Format(time.RFC3339) }
	for path, cause := range map[string]string{
		"/v1/stats?step=90s":                                   "whole minutes",
		"/v1/stats?group_by=Queue":                             "group_by must be one of",
		"/v1/stats?members=yes":                                "members must be",
		"/v1/stats?program=echo@1":                             "leave out the version",
		"/v1/stats?step=1m&since=" + ago(26*time.Hour):         "it may cover 25 hours",
		"/v1/stats?since=" + ago(36*24*time.Hour):              "reach back 35 days",
		"/v1/stats?until=9999-01-01T00:00:00Z&since=" + ago(0): "too long",
		"/v1/failures?since=" + ago(-time.Hour):                "must be before until",
		"/v1/failures?since=yesterday":                         "RFC 3339",
		"/v1/failures?cursor=-1":                               "cursor",
		"/v1/failures?namespace=billing":                       "needs its tenant",
		"/v1/scopes?cursor=*":                                  "cursor",
		"/v1/tasks?group=":                                     "not a group",
		"/v1/tasks?id_prefix=abc":                              "first 4 to 36",
		"/v1/tasks?id_prefix=abcdefgh":                         "first 4 to 36",
		"/v1/tasks?failed_members=false":                       "true or left out",
		"/v1/tasks?program=echo@":                              "version",
		"/v1/tasks?program=echo&cursor=.x":                     "cursor",
		"/v1/tasks/" + unknownID + "?after_progress=-1":        "progress_sequence",
	} {
		s.get(path).wantProblem(task.ErrInvalidInput, cause)
	}
	for body, pointer := range map[string]string{
		`{"action":"delete","filter":{` + acme + `}}`:                "/action",
		`{"action":"cancel","filter":{}}`:                            "/filter",
		`{"action":"cancel","filter":{"tenant_id":"","queue":"q"}}`:  "/filter/tenant_id",
		`{"action":"cancel","filter":{` + acme + `,"colour":"red"}}`: "/filter/colour",
		`{"action":"retry","filter":{` + acme + `},"per_second":0}`:  "/per_second",
		`{"action":"cancel","filter":{` + acme + `},"fresh":true}`:   "/action",
	} {
		wantEqual(t, body, s.post("/v1/operations", body).wantProblem(task.ErrInvalidInput, "").Pointer, pointer)
	}
	s.post("/v1/operations", `{"action":"cancel","filter":{`+acme+`}}`).wantProblem(task.ErrFormatTooOld, "bulk operations")
}

func TestAnOperationIsStartedOnceByItsKeyAndSeenOnlyInItsScope(t *testing.T) {
	s := start(t).allowSteps()
	own := s.as(grants["client of the scope"]).with("Idempotency-Key", "k")
	body := `{"action":"cancel","filter":{` + acme + `}}`
	started := own.post("/v1/operations", body).task(http.StatusCreated)
	wantEqual(t, "a repeat", own.post("/v1/operations", body).task(http.StatusOK).TaskID, started.TaskID)
	own.post("/v1/operations", strings.Replace(body, "cancel", "retry", 1)).wantProblem(task.ErrIdempotencyConflict, started.TaskID)

	const everywhere = `{"action":"retry","filter":{"state":"failed"}}`
	s.as(grants["client of all"]).post("/v1/operations", everywhere).wantProblem(task.ErrForbidden, "only an admin")
	wide := s.post("/v1/operations", everywhere).task(http.StatusCreated)
	for who, want := range map[string][]task.Task{"admin": {wide, started}, "reader of all": {started}, "client of another tenant": nil} {
		wantTasks(t, pages[task.Task](s.as(grants[who]), "/v1/operations?limit=1"), want...)
	}
	s.as(grants["client of all"]).post(taskPath(wide)+"/retry", fmt.Sprintf(`{"run_id":%q}`, wide.RunID)).want(http.StatusNotFound)
}

func TestProgressIsShownAndAwaitedUntilANewRunBegins(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		submitted, claim := s.submit(submission("1")), s.claim("default")
		report := func(fields string) response {
			return s.post("/v1/work/heartbeat", fmt.Sprintf(`{"lease":%q,%s}`, claim.Lease, fields))
		}
		report(`"progress":{"done":1}`).want(http.StatusOK)
		report(`"progress":{"done":1}`).want(http.StatusOK)
		s.beat(claim).want(http.StatusOK)
		wantEqual(t, "the sequence", s.reread(submitted).ProgressSequence, 1)

		waiting, read := context.WithCancel(t.Context())
		s.intercept(func(_ porttest.Call, do func() error) error {
			defer read()
			return do()
		})
		replies := make(chan response)
		go func() { replies <- s.get(taskPath(submitted) + "?wait=20s&after_progress=1") }()
		<-waiting.Done()
		report(`"checkpoint":7,"progress":{"done":2,"total":5,"message":"resizing"}`).want(http.StatusOK)
		wantEqual(t, "the next", *(<-replies).task(http.StatusOK).Progress, task.Progress{Done: 2, Total: 5, Message: "resizing"})
		wantEqual(t, "the checkpoint", string(s.reread(submitted).Checkpoint), "7")

		report(`"progress":{"done":-1}`).wantProblem(task.ErrInvalidInput, "done")
		report(`"progress":{"done":1,"message":"`+strings.Repeat("x", 257)+`"}`).wantProblem(task.ErrInvalidInput, "256")
		s.settle(claim, `{"kind":"continued","data":2}`).want(http.StatusOK)
		report(`"progress":{"done":3}`).wantProblem(task.ErrLeaseLost, "ended")
		wantEqual(t, "the next run's progress", s.reread(submitted).Progress, nil)
	})
}

func TestATraceparentReachesTheHandlerItsChildrenAndItsMembers(t *testing.T) {
	const traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	s := start(t).allowSteps()
	submitted := s.with("Traceparent", traceparent).submit(submission("1"))
	wantEqual(t, "a repeat without it", s.post("/v1/tasks", submission("1")).task(http.StatusOK).TaskID, submitted.TaskID)
	claim := s.claim("default")
	s.storeSteps(claim, `{"name":"a","call":{`+echo+`,"data":1}}`, `{"name":"b","fan_out":{`+echo+`,"items":[1]}}`).want(http.StatusOK)
	for _, claim := range []task.Claim{claim, s.claim("default"), s.claim("default")} {
		wantEqual(t, "the label", claim.Dispatch.Labels[task.LabelTraceparent], traceparent)
	}
	for i, malformed := range []string{"x", strings.ToUpper(traceparent), traceparent + "-more", "ff" + traceparent[2:]} {
		s.with("Traceparent", malformed).submit(submission(fmt.Sprint(i + 2)))
		wantEqual(t, malformed, s.claim("default").Dispatch.Labels[task.LabelTraceparent], "")
	}
}

func TestAListOfOperationsSaysWhatEachDoes(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		s.allowSteps()
		s.post("/v1/operations", `{"action":"cancel","filter":{`+acme+`}}`).want(http.StatusCreated)
		listed := pages[task.Task](s.caller, "/v1/operations?"+acmeQuery)
		if len(listed) != 1 || !strings.Contains(string(listed[0].Data), `"action":"cancel"`) {
			t.Errorf("the operations are %+v", listed)
		}
	})
}
