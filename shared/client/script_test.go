package client_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

const taskID = "25affa09-2fe9-8985-95b3-c7e8945da41c"

// sent is a request as the service would have seen it.
type sent struct {
	line   string // method, path and query
	header http.Header
	body   string
	at     time.Time
}

// answer makes the reply to one request.
type answer func(sent) (*http.Response, error)

// script is a transport that gives its answers in turn, and then repeats the
// last. It opens no socket, so it suits a fake clock.
type script struct {
	answers []answer
	sent    []sent
}

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body) // it is in memory
	}
	request := sent{line: r.Method + " " + r.URL.RequestURI(), header: r.Header, body: string(body), at: time.Now()}
	next := s.answers[min(len(s.sent), len(s.answers)-1)]
	s.sent = append(s.sent, request)
	if next == nil { // a dead connection
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	return next(request)
}

func (s *script) wantRequests(t *testing.T, n int) {
	t.Helper()
	if len(s.sent) != n {
		t.Fatalf("sent %d requests, want %d", len(s.sent), n)
	}
}

func scripted(t *testing.T, answers ...answer) (*client.Client, *script) {
	t.Helper()
	s := &script{answers: answers}
	c, err := client.New(client.Options{URL: "http://127.0.0.1:1", Token: "secret", HTTPClient: &http.Client{Transport: s}})
	if err != nil {
		t.Fatal(err)
	}
	return c, s
}

// reply takes its headers as names and values in turn.
func reply(status int, body string, headers ...string) answer {
	return func(sent) (*http.Response, error) {
		recorder := httptest.NewRecorder()
		for i := 0; i < len(headers); i += 2 {
			recorder.Header().Set(headers[i], headers[i+1])
		}
		recorder.WriteHeader(status)
		recorder.Body.WriteString(body)
		return recorder.Result(), nil
	}
}

func taskReply(status int, members string) answer {
	return reply(status, `{"task_id":"`+taskID+`",`+members+"}")
}

func queued(status int) answer { return taskReply(status, `"state":"queued"`) }

func refusal(code task.Code, headers ...string) answer {
	problem := code.Problemf("scripted")
	return reply(problem.Status, encode(problem), headers...)
}

func broken(err error) answer { return func(sent) (*http.Response, error) { return nil, err } }

func encode[T any](value T) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

func submission(data string) task.SubmitTask {
	return task.SubmitTask{
		TenantID: "acme", Namespace: "billing", Queue: "default",
		Program: task.Program{ID: "echo", Version: "1"}, Data: json.RawMessage(data),
	}
}
