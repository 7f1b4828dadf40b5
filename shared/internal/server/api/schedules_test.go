package api

import (
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

func schedulePath(action string) string { return "/v1/schedules/report" + action + "?" + acmeQuery }

func scheduleOf(fields string) string {
	return `{` + fields + `,"task":{"queue":"default","program":{"id":"echo","version":"1"},"data":` + private + `}}`
}

func onASchedule(body string) func(*service) preparedRequest {
	return func(s *service) preparedRequest {
		s.backend.Format = durable.NewestFormat
		s.send(http.MethodPut, schedulePath(""), scheduleOf(`"cron":"@daily"`)).want(http.StatusCreated)
		return preparedRequest{id: "report", query: "?" + acmeQuery, body: body}
	}
}

func init() {
	const one, span = " /v1/schedules/{name}", `{"from":"2020-01-01T00:00:00Z","to":"2020-01-02T00:00:00Z"}`
	maps.Copy(accessRules, map[string]accessRule{
		"GET /v1/schedules":        {admitted: ownReaders, prepare: onASchedule("")},
		"GET" + one:                {admitted: ownReaders, prepare: onASchedule("")},
		"PUT" + one:                {admitted: ownWriters, prepare: onASchedule(scheduleOf(`"every_ms":60000`))},
		"DELETE" + one:             {admitted: ownWriters, prepare: onASchedule("")},
		"POST" + one + "/pause":    {admitted: ownWriters, prepare: onASchedule("")},
		"POST" + one + "/resume":   {admitted: ownWriters, prepare: onASchedule("")},
		"POST" + one + "/run":      {admitted: ownWriters, prepare: onASchedule("")},
		"POST" + one + "/backfill": {admitted: ownWriters, prepare: onASchedule(span)},
		"POST" + one + "/upgrade":  {admitted: ownWriters, prepare: onASchedule(`{"id":"echo","version":"2"}`)},
	})
}

func TestAListOfSchedulesWithNoScopeShowsOnlyTheTokensOwn(t *testing.T) {
	s := start(t)
	onASchedule("")(s)
	for name, want := range map[string]int{
		"admin": 1, "client of the tenant": 1, "reader of the scope": 1, "client of another namespace": 0, "client of another tenant": 0,
	} {
		page := bodyOf[request.Page[task.Schedule]](s.as(grants[name]).get("/v1/schedules"), http.StatusOK)
		wantEqual(t, name, len(page.Items), want)
	}
}

func TestAScheduleShowsItsTimesInItsZoneAndItsTaskNamesIt(t *testing.T) {
	s := start(t)
	s.backend.Format = durable.NewestFormat
	body := scheduleOf(`"cron":"30 2 * * *","time_zone":"asia/kathmandu"`)
	s.send(http.MethodPut, schedulePath("")+"&dry_run=true", body).want(http.StatusNoContent)
	s.get(schedulePath("")).want(http.StatusNotFound)
	created := bodyOf[task.Schedule](s.send(http.MethodPut, schedulePath(""), body), http.StatusCreated)
	wantEqual(t, "the next time", created.Next[0].Format(time.TimeOnly+"Z07:00"), "02:30:00+05:45")
	s.send(http.MethodPut, schedulePath(""), body).want(http.StatusOK)

	started := s.post(schedulePath("/run"), "").task(http.StatusCreated)
	wantEqual(t, "the schedule", started.Schedule, "report")
	listed := bodyOf[request.Page[task.Schedule]](s.get("/v1/schedules"), http.StatusOK).Items[0]
	want := task.Tick{ScheduledFor: started.ScheduledFor, TaskID: started.TaskID, State: task.Queued}
	wantEqual(t, "the latest task", listed.Latest[0], want)
	s.post(schedulePath("/upgrade"), `{"id":"other","version":"2"}`).want(http.StatusConflict)
}

func TestABadScheduleIsRefusedByName(t *testing.T) {
	s := start(t)
	for body, want := range map[string]string{
		scheduleOf(`"cron":"0 0 31 2 *"`):                                          "/cron never fires",
		scheduleOf(`"cron":"@daily","time_zone":"Europe/Bonn"`):                    "/time_zone Europe/Bonn",
		scheduleOf(`"cron":"@daily","time_zone":""`):                               "/time_zone empty",
		scheduleOf(`"cron":"@daily","every_ms":1000`):                              "/every_ms not both",
		scheduleOf(`"every_ms":999`):                                               "/every_ms from 1000",
		scheduleOf(`"every_ms":1000,"time_zone":"UTC"`):                            "/time_zone takes no time_zone",
		scheduleOf(`"overlap":"skip"`):                                             "/cron needs cron or every_ms",
		scheduleOf(`"cron":"@daily","overlap":"replace"`):                          "/overlap skip, allow or queue",
		scheduleOf(`"cron":"@daily","catch_up_ms":-1`):                             "/catch_up_ms from 0",
		scheduleOf(`"cron":"@daily","jitter_ms":86400001`):                         "/jitter_ms to 86400000",
		scheduleOf(`"cron":"@daily","paused":true`):                                "/paused unknown field",
		`{"cron":"@daily","task":` + submission("1") + `}`:                         "/task/tenant_id the schedule's scope",
		strings.Replace(scheduleOf(`"cron":"@daily"`), `"echo"`, `"Not an id"`, 1): "/task/program/id may hold only",
	} {
		pointer, detail, _ := strings.Cut(want, " ")
		problem := bodyOf[task.Problem](s.send(http.MethodPut, schedulePath(""), body), http.StatusBadRequest)
		if problem.Pointer != pointer || !strings.Contains(problem.Detail, detail) {
			t.Errorf("%s gave %v, want %s", body, &problem, want)
		}
	}
	s.send(http.MethodPut, "/v1/schedules/a%20b?"+acmeQuery, scheduleOf(`"cron":"@daily"`)).want(http.StatusBadRequest)
	s.get("/v1/schedules/report").want(http.StatusBadRequest)
	s.get(schedulePath("")).want(http.StatusNotFound)
}
