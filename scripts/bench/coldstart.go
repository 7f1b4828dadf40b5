package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const startTimeout = 30 * time.Second

// start holds the measurements of one start of the api function.
type start struct {
	millis float64
	// calls is the calls to AWS by the first reply, and callsWithToken by a second one, which needs the table.
	calls, callsWithToken int64
}

// coldStart runs the binary against stand-ins on loopback, with none of the caller's environment.
func coldStart(ctx context.Context, binary string) (found start, err error) {
	var calls atomic.Int64
	aws := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		fmt.Fprint(w, "{}") // to DynamoDB's client, no such item
	}))
	defer aws.Close()
	lambda := newRuntimeAPI()
	defer lambda.Close()

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	function := exec.CommandContext(ctx, binary)
	function.Env = []string{
		"AWS_LAMBDA_RUNTIME_API=" + lambda.Listener.Addr().String(), "AWS_ENDPOINT_URL=" + aws.URL, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=testing", "AWS_SECRET_ACCESS_KEY=testing",
		"AWS_CONFIG_FILE=/dev/null", "AWS_SHARED_CREDENTIALS_FILE=/dev/null",
		"ERRAND_TABLE=bench", "ERRAND_BUCKET=bench", "ERRAND_RETENTION_SECONDS=86400", "ERRAND_SQS_PREFIX=" + aws.URL + "/0/",
		`ERRAND_QUEUES={"default":{"sqs":"default","window_ms":60000}}`,
	}
	var stderr strings.Builder
	function.Stderr = &stderr
	began := time.Now()
	if err := function.Start(); err != nil {
		return found, err
	}
	if err = lambda.get(ctx, "/healthz", "", http.StatusOK); err == nil {
		found.millis, found.calls = millisSince(began), calls.Load()
		err = lambda.get(ctx, "/v1/queues", "Bearer errand_"+strings.Repeat("0", 32)+"_unknown", http.StatusUnauthorized)
		found.callsWithToken = calls.Load()
	}
	cancel()
	_ = function.Wait() // A function ends only by being killed.
	if err != nil {
		return found, fmt.Errorf("%w\n%s", err, &stderr)
	}
	return found, nil
}

// runtimeAPI is the part of Lambda that hands a function its events.
type runtimeAPI struct {
	*httptest.Server
	events   chan string
	statuses chan int
}

func newRuntimeAPI() *runtimeAPI {
	api := &runtimeAPI{events: make(chan string, 1), statuses: make(chan int, 1)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /2018-06-01/runtime/invocation/next", func(w http.ResponseWriter, r *http.Request) {
		select {
		case event := <-api.events:
			w.Header().Set("Lambda-Runtime-Aws-Request-Id", "bench")
			w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(time.Now().Add(startTimeout).UnixMilli(), 10))
			fmt.Fprint(w, event)
		case <-r.Context().Done():
		}
	})
	mux.HandleFunc("POST /2018-06-01/runtime/invocation/bench/", func(w http.ResponseWriter, r *http.Request) {
		var reply struct{ StatusCode int }
		_ = json.NewDecoder(r.Body).Decode(&reply) // Anything but a reply has the status 0.
		w.WriteHeader(http.StatusAccepted)
		api.statuses <- reply.StatusCode
	})
	api.Server = httptest.NewServer(mux)
	return api
}

// get sends a request as API Gateway would.
func (api *runtimeAPI) get(ctx context.Context, path, authorization string, want int) error {
	api.events <- fmt.Sprintf(`{"version":"2.0","rawPath":%q,"headers":{"authorization":%q},`+
		`"requestContext":{"http":{"method":"GET","path":%[1]q}}}`, path, authorization)
	select {
	case status := <-api.statuses:
		if status != want {
			return fmt.Errorf("GET %s answered %d, not %d", path, status, want)
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("GET %s: %w", path, ctx.Err())
	}
}
