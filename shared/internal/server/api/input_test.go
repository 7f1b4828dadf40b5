package api

import (
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/task"
)

// pathOf fills in a route's path.
func pathOf(r route) string {
	return strings.NewReplacer("{id}", unknownID, "{file}", "main.js", "{name}", "some-name", "{$}", "").Replace(r.path)
}

// counted is a body that knows how much of it was read.
type counted struct {
	io.Reader
	bytes int
}

func (c *counted) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += n
	return n, err
}

// serveMeasured calls the handler directly, so that the allocations are the service's alone.
func (s *service) serveMeasured(request *http.Request) (_ response, allocatedBytes uint64) {
	var before, after runtime.MemStats
	recorder := httptest.NewRecorder()
	runtime.ReadMemStats(&before)
	s.server.Config.Handler.ServeHTTP(recorder, request)
	runtime.ReadMemStats(&after)
	return response{s.t, recorder.Code, recorder.Header(), recorder.Body.String()}, after.TotalAlloc - before.TotalAlloc
}

func TestTwoMillionBracketsAreRefusedInBoundedMemory(t *testing.T) {
	brackets := strings.Repeat("[", 2_000_000)
	s := start(t)
	refuse := func(path, body, cause string) {
		reply, allocated := s.serveMeasured(s.newRequest(http.MethodPost, path, strings.NewReader(body)))
		if reply.wantProblem(task.ErrInvalidInput, cause); allocated > 3*task.MaxBodyBytes || len(reply.body) > 3*maxEchoBytes {
			t.Errorf("%s allocated %d bytes and answered with %d", path, allocated, len(reply.body))
		}
	}
	for _, r := range new(server).routes() {
		if r.method == http.MethodPost {
			refuse(pathOf(r), brackets, "")
		}
	}
	refuse("/v1/tasks", submission(brackets), "nest")
	refuse("/v1/tasks/batch", batch(item(submission(brackets))), "")
	refuse("/v1/fanouts", fanOut(`"items":`+brackets), "nest")
	refuse("/v1/work/settle", `{"outcome":`+succeeded(brackets), "nest")
}

func TestABodyPastTwoMiBIsRefusedWithoutBeingRead(t *testing.T) {
	huge := strings.Repeat(" ", 8*task.MaxBodyBytes)
	s := start(t)
	for _, r := range new(server).routes() {
		code, maxRead := task.ErrTooLarge, task.MaxBodyBytes+1
		if !r.body {
			code, maxRead = task.ErrInvalidInput, maxUnusedBodyBytes+1
		}
		for declared, wantRead := range map[int64]int{task.MaxBodyBytes + 1: 0, -1: maxRead} {
			body := &counted{Reader: strings.NewReader(huge)}
			request := s.newRequest(r.method, pathOf(r), body)
			request.ContentLength = declared
			reply, allocated := s.serveMeasured(request)
			// A buffer that doubles as it fills takes twice its last size in all.
			if reply.wantProblem(code, "body"); body.bytes != wantRead || allocated > uint64(5*wantRead+task.MaxBodyBytes/4) {
				t.Errorf("%s, declared as %d: read %d bytes and allocated %d", routeName(r), declared, body.bytes, allocated)
			}
		}
	}
}

func TestABodyOfExactlyTwoMiBIsRead(t *testing.T) {
	s := start(t)
	body := submission("1")
	body += strings.Repeat(" ", task.MaxBodyBytes-len(body))
	s.submit(body)
	s.exchange(s.newRequest(http.MethodPost, "/v1/tasks", iotest.HalfReader(strings.NewReader(body))), body).want(http.StatusOK)
	// Waiting for leave to send keeps the refusal from racing the upload.
	s.server.Client().Transport.(*http.Transport).ExpectContinueTimeout = testWindow
	s.with("Expect", "100-continue").post("/v1/tasks", body+" ").wantProblem(task.ErrTooLarge, "2097152")
}

func TestAStrangersBodyIsNotRead(t *testing.T) {
	s := start(t)
	body := &counted{Reader: strings.NewReader(submission("1"))}
	reply, _ := s.serveMeasured(s.withToken("").newRequest(http.MethodPost, "/v1/tasks", body))
	reply.want(http.StatusUnauthorized)
	wantEqual(t, "bytes read", body.bytes, 0)
}

func TestABodyThatIsCutShortIsNotTakenForAWholeOne(t *testing.T) {
	s := start(t)
	body := io.MultiReader(strings.NewReader(submission("1")), iotest.ErrReader(io.ErrUnexpectedEOF))
	reply, _ := s.serveMeasured(s.newRequest(http.MethodPost, "/v1/tasks", body))
	reply.wantProblem(task.ErrInvalidInput, "cut short")
}

func TestEveryRouteRefusesWhatItWouldIgnoreBeforeItTouchesStorage(t *testing.T) {
	s := start(t)
	s.get("/v1/whoami")
	s.intercept(func(call porttest.Call, do func() error) error {
		t.Errorf("a refused request called %s", call.Op)
		return do()
	})
	for _, r := range new(server).routes() {
		s.send(r.method, pathOf(r)+"?colour=red", "").wantProblem(task.ErrInvalidInput, `"colour"`)
		if !r.idempotent {
			s.with("Idempotency-Key", "k").send(r.method, pathOf(r), "").wantProblem(task.ErrInvalidInput, "Idempotency-Key")
		}
		cause := "takes no body"
		if r.body {
			cause = "colour"
		}
		scope := ""
		if r.body && slices.Contains(r.query, "tenant_id") {
			scope = "?tenant_id=acme&namespace=billing"
		}
		s.send(r.method, pathOf(r)+scope, `{"colour":"red"}`).wantProblem(task.ErrInvalidInput, cause)
	}
}

func TestABadParameterIsRefusedByName(t *testing.T) {
	s := start(t)
	one, list := taskPath(s.submit(submission("1"))), "/v1/tasks?"+acmeQuery
	for path, cause := range map[string]string{
		one + "?wait=21s":             "at most 20s",
		one + "?wait=5":               "such as 5s",
		one + "?wait=-1s":             "wait",
		one + "?wait=1s&wait=2s":      "2 times",
		one + "?wait=%zz":             "malformed",
		one + "/attempts?cursor=x":    "cursor",
		one + "/members?cursor=x":     "cursor",
		"/v1/tokens?cursor=x":         "cursor",
		list + "&cursor=x":            "cursor",
		list + "&limit=0":             "1 to 1000",
		list + "&limit=1001":          "1 to 1000",
		list + "&state=Failed":        "one of",
		list + "&queue=":              "queue",
		list + "&queue=%ff":           "UTF-8",
		list + "&correlation_key=%00": "correlation_key",
		"/v1/tasks?tenant_id=acme":    "namespace",
		"/v1/tasks":                   "tenant_id",
	} {
		s.get(path).wantProblem(task.ErrInvalidInput, cause)
	}
	for _, keys := range [][]string{{""}, {"a", "b"}, {"k,k"}, {"k, k, k"}, {"a,b,a,b"}, {"clé"}, {strings.Repeat("k", 256)}} {
		s.with("Idempotency-Key", keys...).post("/v1/tasks", submission("2")).wantProblem(task.ErrInvalidInput, "Idempotency-Key")
	}
	s.with("Idempotency-Key", "Smith, Jo,Smith").submit(submission("3"))
	s.get(strings.ToUpper(one)).wantProblem(task.ErrNotFound, "no route")
	s.get("/v1/tasks/1042").wantProblem(task.ErrNotFound, "UUID")
}

func TestABodyIsJSONWhateverItsContentTypeAndMayBeAnEmptyObjectWhereNoneIsTaken(t *testing.T) {
	s := start(t)
	submitted := s.with("Content-Type", "application/x-www-form-urlencoded").submit(submission("1"))
	s.post(taskPath(submitted)+"/cancel", "{ }\r\n").want(http.StatusOK)
}

func TestWrongPathsAndMethodsGetProblemsAndNoRedirect(t *testing.T) {
	s := start(t)
	for _, path := range []string{"/v1/tasks/", "//v1/tasks", "/v1/./tasks", "/v2/tasks", "/console"} {
		s.post(path, submission("1")).wantProblem(task.ErrNotFound, "/openapi.json")
	}
	s.get("/console/nothing.js").wantProblem(task.ErrNotFound, "nothing.js")
	refused := s.send(http.MethodPut, "/v1/tasks", "")
	refused.wantProblem(task.ErrMethodNotAllowed, "PUT")
	wantEqual(t, "Allow", refused.header.Get("Allow"), "GET, HEAD, POST")
	s.send(http.MethodHead, "/healthz", "").want(http.StatusOK)
}

func TestARefusalDoesNotGrowWithTheInputThatItQuotes(t *testing.T) {
	s := start(t)
	long := strings.Repeat("é", 100_000)
	for _, reply := range []response{
		s.post("/v1/tasks", submission(`{"`+long+`":{"a":1,"a":2}}`)),
		s.get("/v1/tasks?state=" + strings.Repeat("x", 100_000)),
	} {
		if reply.wantProblem(task.ErrInvalidInput, ""); len(reply.body) > 3*maxEchoBytes {
			t.Errorf("the refusal has %d bytes", len(reply.body))
		}
	}
}
