package aws_test

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/errand/errand/shared/internal/store/aws"
	"github.com/errand/errand/shared/internal/store/port"
)

// reply is one scripted answer, of a kind that moto never gives.
type reply struct {
	status int
	body   string
	// silent never answers, broken loses the connection first, and cut loses it after the body.
	silent, broken, cut bool
}

func ok(body string) reply { return reply{body: body} }

// refusal is an error of DynamoDB or SQS; more is further members of its JSON.
func refusal(code, more string) reply {
	return reply{status: http.StatusBadRequest, body: `{"__type":"com.amazonaws#` + code + `","message":"scripted"` + more + `}`}
}

func s3Error(status int, code string) reply {
	return reply{status: status, body: "<Error><Code>" + code + "</Code><Message>scripted</Message></Error>"}
}

var (
	throttle    = refusal("ThrottlingException", "")
	serverFault = reply{status: http.StatusInternalServerError, body: `{"__type":"com.amazonaws#InternalServerError"}`}
)

// script answers requests in order, without a socket.
type script struct {
	t       *testing.T
	mu      sync.Mutex
	replies []reply
	// requests holds the URL and the body of each.
	requests []string
}

func openWith(client sdk.HTTPClient) port.Ports {
	config := sdk.Config{
		Region: "us-east-1", BaseEndpoint: new("http://127.0.0.1:0"), HTTPClient: client,
		Credentials: credentials.NewStaticCredentialsProvider("testing", "testing", ""),
	}
	queues := map[string]string{"q": "http://127.0.0.1:0/1/q"}
	return aws.Open(config, aws.Resources{Table: "table", Bucket: "bucket", Queues: queues})
}

// scripted runs test on a fake clock, and checks that it used every reply and no more.
func scripted(t *testing.T, replies []reply, test func(t *testing.T, p port.Ports, s *script)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &script{t: t, replies: replies}
		test(t, openWith(s), s)
		if len(s.requests) != len(replies) {
			t.Errorf("%d requests for %d replies", len(s.requests), len(replies))
		}
	})
}

func (s *script) Do(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body)
	}
	s.mu.Lock()
	turn := len(s.requests)
	s.requests = append(s.requests, request.URL.String()+" "+string(body))
	s.mu.Unlock()
	if turn >= len(s.replies) {
		return nil, errors.New("the script has ended")
	}
	r := s.replies[turn]
	var content io.Reader = strings.NewReader(r.body)
	switch {
	case r.silent:
		<-request.Context().Done()
		return nil, request.Context().Err()
	case r.broken:
		return nil, io.ErrUnexpectedEOF
	case r.cut:
		content = io.MultiReader(content, iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	return &http.Response{
		StatusCode: cmp.Or(r.status, http.StatusOK), Header: http.Header{}, Body: io.NopCloser(content), ContentLength: -1, Request: request,
	}, nil
}

// wantRequest checks that a request holds each part, and none that starts with "!".
func (s *script) wantRequest(turn int, parts ...string) {
	s.t.Helper()
	if turn >= len(s.requests) {
		s.t.Fatalf("there was no request %d", turn)
	}
	for _, part := range parts {
		if text, absent := strings.CutPrefix(part, "!"); strings.Contains(s.requests[turn], text) == absent {
			s.t.Errorf("request %d does not match %s: %.500s", turn, part, s.requests[turn])
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// fate names what an error tells the caller of a port.
func fate(err error) string {
	_, conflict := errors.AsType[*port.ConflictError](err)
	switch {
	case err == nil:
		return "done"
	case conflict:
		return "conflict"
	case errors.Is(err, port.ErrThrottled):
		return "throttled"
	case errors.Is(err, port.ErrRefused):
		return "refused"
	case errors.Is(err, port.ErrNotFound):
		return "not found"
	default:
		return "unknown"
	}
}

func wantFate(t *testing.T, err error, want string) {
	t.Helper()
	if fate(err) != want {
		t.Errorf("the call's fate is %s, want %s: %v", fate(err), want, err)
	}
}
