package api

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const (
	globex      = `"tenant_id":"globex","namespace":"billing"`
	globexQuery = "tenant_id=globex&namespace=billing"
)

// edited returns a claim whose lease has one part replaced.
func edited(t *testing.T, claim task.Claim, old, replacement string) task.Claim {
	t.Helper()
	text := string(must(base64.RawURLEncoding.DecodeString(claim.Lease))(t))
	if !strings.Contains(text, old) {
		t.Fatalf("the lease %q does not hold %q", text, old)
	}
	claim.Lease = base64.RawURLEncoding.EncodeToString([]byte(strings.Replace(text, old, replacement, 1)))
	return claim
}

func TestALeaseGivesNothingToAWorkerOfAnotherQueue(t *testing.T) {
	s := start(t)
	parent, claim := s.join("1")
	outsider := s.as(workerOf("other"))
	for code, held := range map[task.Code]task.Claim{task.ErrForbidden: claim, task.ErrLeaseLost: edited(t, claim, "default", "other")} {
		outsider.beat(held).wantProblem(code, "")
		outsider.settle(held, succeeded("0")).wantProblem(code, "")
		outsider.with(leaseHeader, held.Lease).get(taskPath(parent)+"/members").wantProblem(code, "")
	}
	s.beat(claim).want(http.StatusOK)
}

func TestALeaseGivesNothingToAClient(t *testing.T) {
	s := start(t)
	parent, claim := s.join("1")
	s.as(clientOf("globex")).with(leaseHeader, claim.Lease).get(taskPath(parent)+"/members").wantProblem(task.ErrForbidden, "")
}

func TestALeaseIsForOneTaskAlone(t *testing.T) {
	s := start(t)
	mine, claim := s.join("1")
	theirs, _ := s.join("2")
	worker := s.as(workerOf("default"))
	worker.with(leaseHeader, claim.Lease).get(taskPath(theirs)+"/members").wantProblem(task.ErrNotFound, theirs.TaskID)

	moved := edited(t, claim, mine.TaskID, theirs.TaskID)
	worker.with(leaseHeader, moved.Lease).get(taskPath(theirs)+"/members").wantProblem(task.ErrLeaseLost, "")
	worker.settle(moved, succeeded("0")).wantProblem(task.ErrLeaseLost, "")
	wantEqual(t, "the other task", s.reread(theirs).State, task.Running)

	token := s.newToken(clientOf("acme"))
	worker.beat(edited(t, claim, "task#"+mine.TaskID, "token#"+token.TokenID)).wantProblem(task.ErrInvalidInput, "lease")
}

// cursorOf returns the parameter that asks for the second page of a list.
func cursorOf(c caller, path string) string {
	c.t.Helper()
	cursor := bodyOf[request.Page[struct{}]](c.get(path), http.StatusOK).NextCursor
	if cursor == nil {
		c.t.Fatalf("%s has only one page", path)
	}
	return "cursor=" + url.QueryEscape(*cursor)
}

func TestACursorOfAnotherListIsOnlyAPlaceInTheCallersOwn(t *testing.T) {
	s := start(t)
	own := s.submit(submissionIn(globex, "default", "0"))
	s.work(failedForGood)
	for _, data := range []string{"1", "2"} {
		s.submit(submission(data))
		s.work(failedForGood)
	}
	outsider := s.as(clientOf("globex"))
	for _, list := range []string{acmeQuery, "state=failed"} {
		cursor := cursorOf(s.caller, "/v1/tasks?limit=1&"+list)
		outsider.get("/v1/tasks?"+list+"&"+cursor).wantProblem(task.ErrForbidden, "")
		for _, filter := range []string{"&", "&state=failed&"} {
			wantTasks(t, bodyOf[request.Page[task.Task]](outsider.get("/v1/tasks?"+globexQuery+filter+cursor), http.StatusOK).Items, own)
		}
	}
}

func TestACursorOfAnotherTaskShowsNothingOfIt(t *testing.T) {
	s := start(t)
	theirs, _ := s.join("1")
	outsider := s.as(clientOf("globex"))
	own := outsider.post("/v1/fanouts", strings.Replace(fanOut(`"items":[1,2]`), acme, globex, 1)).task(http.StatusCreated)

	members := "/members?" + cursorOf(s.caller, taskPath(theirs)+"/members?limit=1")
	outsider.get(taskPath(theirs)+members).wantProblem(task.ErrNotFound, "")
	outsider.get(taskPath(own)+members).wantProblem(task.ErrCursorExpired, "")

	attempts := "/attempts?" + cursorOf(s.caller, taskPath(theirs)+"/attempts?limit=1")
	outsider.get(taskPath(theirs)+attempts).wantProblem(task.ErrNotFound, "")
	wantEqual(t, "attempts", len(bodyOf[request.Page[task.Attempt]](outsider.get(taskPath(own)+attempts), http.StatusOK).Items), 0)
}

func TestAnotherTenantsTaskLooksExactlyLikeNoTask(t *testing.T) {
	s := start(t)
	id := s.submit(submission("1")).TaskID
	outsider := s.as(clientOf("globex"))
	hidden := outsider.get("/v1/tasks/" + id + "?wait=20s").want(http.StatusNotFound)
	wantEqual(t, "reply", strings.ReplaceAll(hidden.body, id, unknownID), outsider.get("/v1/tasks/"+unknownID).body)
}

func TestAnOpenServiceRefusesForeignHostsAndOrigins(t *testing.T) {
	s := start(t)
	config := s.newProcess()
	config.Open = true
	open := s.listen(config)
	for header, values := range map[string][]string{
		"Host":   {"errand.example", "localhost.example:8787", "127.0.0.1.example", "192.0.2.1:8787", "0.0.0.0:8787"},
		"Origin": {"https://errand.example", "null", "http://127.0.0.1:1", open.server.URL + ".example"},
	} {
		for _, value := range values {
			open.with(header, value).post("/v1/tasks", submission("1")).wantProblem(task.ErrForbidden, value)
			open.with(header, value).get("/").wantProblem(task.ErrForbidden, value)
		}
	}
	open.wantNothingToClaim()
	for _, host := range []string{"localhost:8787", "LOCALHOST", "127.0.0.1:8787", "[::1]:8787"} {
		grant := bodyOf[task.Grant](open.with("Host", host).with("Origin", "http://"+host).get("/v1/whoami"), http.StatusOK)
		wantEqual(t, "role", grant.Role, task.RoleAdmin)
	}
}

func TestAServiceWithTokensAnswersToAnyHostAndSharesNothingWithOtherSites(t *testing.T) {
	reply := start(t).with("Host", "errand.example").with("Origin", "https://shop.example").get("/v1/whoami").want(http.StatusOK)
	wantEqual(t, "allowed origin", reply.header.Get("Access-Control-Allow-Origin"), "")
}
