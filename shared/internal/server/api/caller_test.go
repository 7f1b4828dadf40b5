package api

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// caller makes requests, and holds each exchange to the OpenAPI document.
type caller struct {
	t      *testing.T
	clock  *clock
	server *httptest.Server
	header http.Header
	// sloppy lets a request that the document forbids be accepted, as a batch with a bad item is.
	sloppy bool
}

type response struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

func (c caller) with(name string, values ...string) caller {
	header := http.Header{}
	maps.Copy(header, c.header)
	header[name] = values
	c.header = header
	return c
}

func (c caller) withToken(secret string) caller { return c.with("Authorization", "Bearer "+secret) }

func (c caller) get(path string) response {
	c.t.Helper()
	return c.send(http.MethodGet, path, "")
}

func (c caller) post(path, body string) response {
	c.t.Helper()
	return c.send(http.MethodPost, path, body)
}

// send may be called from any goroutine.
func (c caller) send(method, path, body string) response {
	c.t.Helper()
	return c.exchange(c.newRequest(method, path, strings.NewReader(body)), body)
}

func (c caller) newRequest(method, path string, body io.Reader) *http.Request {
	request := httptest.NewRequestWithContext(c.t.Context(), method, c.server.URL+path, body)
	request.RequestURI = ""
	maps.Copy(request.Header, c.header)
	if host := c.header.Get("Host"); host != "" {
		request.Host = host
	}
	if request.ContentLength == 0 {
		request.Body = http.NoBody
	}
	return request
}

func (c caller) exchange(request *http.Request, body string) response {
	c.t.Helper()
	c.clock.advance(time.Millisecond)
	// The transport alone follows no redirect.
	reply, err := c.server.Client().Transport.RoundTrip(request)
	if err != nil {
		c.t.Errorf("%s %s: %v", request.Method, request.URL, err)
		return response{t: c.t}
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	got := response{t: c.t, status: reply.StatusCode, header: reply.Header, body: string(text)}
	if err == nil {
		err = checkReply(request, got)
	}
	if err == nil && got.status < http.StatusBadRequest && !c.sloppy {
		err = checkRequest(request, body)
	}
	if err != nil {
		c.t.Errorf("%s %s answered %d: %.2000v", request.Method, request.URL, got.status, err)
	}
	return got
}

func (r response) want(status int) response {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("got %d %.500s, want %d", r.status, r.body, status)
	}
	return r
}

func bodyOf[T any](r response, status int) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.want(status).body), &value); err != nil {
		r.t.Fatal(err)
	}
	return value
}

func (r response) task(status int) task.Task {
	r.t.Helper()
	return bodyOf[task.Task](r, status)
}

// wantProblem checks a refusal's status and code, and that its detail names the cause.
func (r response) wantProblem(code task.Code, cause string) task.Problem {
	r.t.Helper()
	problem := bodyOf[task.Problem](r, code.Problemf("").Status)
	if problem.Code != code || problem.Status != r.status || !strings.Contains(problem.Detail, cause) {
		r.t.Errorf("got %.500s, want %s that names %q", r.body, code, cause)
	}
	return problem
}

// pages reads a list to its end. The path must have a query.
func pages[T any](c caller, path string) (all []T) {
	c.t.Helper()
	for cursor := ""; ; {
		page := bodyOf[request.Page[T]](c.get(path+cursor), http.StatusOK)
		if all = append(all, page.Items...); page.NextCursor == nil {
			return all
		}
		cursor = "&cursor=" + url.QueryEscape(*page.NextCursor)
	}
}

const (
	acme      = `"tenant_id":"acme","namespace":"billing"`
	acmeQuery = "tenant_id=acme&namespace=billing"
	echo      = `"program":{"id":"echo","version":"1"}`
	// unknownID is well formed, and nothing has it.
	unknownID = "00000000-0000-8000-8000-000000000000"
)

// submission may be given further members after its data.
func submission(data string) string { return submissionIn(acme, "default", data) }

func submissionIn(scope, queue, data string) string {
	return fmt.Sprintf(`{%s,"queue":%q,%s,"data":%s}`, scope, queue, echo, data)
}

func fanOut(members string) string {
	return fmt.Sprintf(`{%s,"queue":"default",%s,%s}`, acme, echo, members)
}

func taskPath(t task.Task) string { return "/v1/tasks/" + t.TaskID }

func (c caller) submit(body string) task.Task {
	c.t.Helper()
	return c.post("/v1/tasks", body).task(http.StatusCreated)
}

func (c caller) reread(t task.Task) task.Task {
	c.t.Helper()
	return c.get(taskPath(t)).task(http.StatusOK)
}

func (c caller) claim(queue string) task.Claim {
	c.t.Helper()
	return bodyOf[task.Claim](c.post("/v1/work/claim", fmt.Sprintf(`{"queue":%q}`, queue)), http.StatusOK)
}

func (c caller) wantNothingToClaim() {
	c.t.Helper()
	c.post("/v1/work/claim", `{"queue":"default"}`).want(http.StatusNoContent)
}

func (c caller) settle(claim task.Claim, outcome string) response {
	c.t.Helper()
	return c.post("/v1/work/settle", fmt.Sprintf(`{"lease":%q,"outcome":%s}`, claim.Lease, outcome))
}

func (c caller) beat(claim task.Claim) response {
	c.t.Helper()
	return c.post("/v1/work/heartbeat", fmt.Sprintf(`{"lease":%q}`, claim.Lease))
}

func succeeded(result string) string { return `{"kind":"succeeded","result":` + result + "}" }

const failedForGood = `{"kind":"failed","error":"card declined","retryable":false}`

// work claims the next attempt and ends it.
func (c caller) work(outcome string) task.Claim {
	c.t.Helper()
	claim := c.claim("default")
	c.settle(claim, outcome).want(http.StatusOK)
	return claim
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}
