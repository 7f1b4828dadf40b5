package aws_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/errand/errand/shared/internal/store/aws"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/testing/mototest"
)

// setEnv describes a deployment at a server of the test's own, and returns its count of requests.
func setEnv(t *testing.T) *atomic.Int64 {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, "{}")
	}))
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_EC2_METADATA_DISABLED": "true", "AWS_REGION": "us-east-1", "AWS_DEFAULT_REGION": "",
		"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"ERRAND_FORMAT": "2", "ERRAND_TRACE_PERCENT": "", "ERRAND_MORE_QUEUES": "",
		"ERRAND_TABLE": "table", "ERRAND_BUCKET": "bucket", "ERRAND_RETENTION_SECONDS": "3600", "ERRAND_SQS_PREFIX": server.URL + "/1/",
		"ERRAND_QUEUES": `{"é":{"sqs":"a","dlq":"b","window_ms":1500,"max_timeout_ms":890000,"newer":1},"off":{"sqs":"c","window_ms":0}}`,
	} {
		t.Setenv(name, value)
	}
	return &requests
}

func TestTheEnvironmentIsReadWithoutACall(t *testing.T) {
	requests := setEnv(t)
	config, err := aws.FromEnv(t.Context())
	must(t, err)
	want := map[string]durable.Queue{"é": {HeartbeatWindow: 1500 * time.Millisecond, MaxAttemptTimeout: 890 * time.Second}, "off": {}}
	if !maps.Equal(config.Queues, want) || config.Retention != time.Hour || config.Format != 2 || requests.Load() != 0 {
		t.Errorf("queues %v, retention %v and format %d, after %d requests", config.Queues, config.Retention, config.Format, requests.Load())
	}
	wantFate(t, errorOf(config.Ports.Store.Get(t.Context(), key("a"))), "not found")
	if requests.Load() != 1 {
		t.Errorf("%d requests for one read", requests.Load())
	}
}

func TestABadVariableIsRefusedByName(t *testing.T) {
	for _, c := range [][2]string{
		{"AWS_REGION", ""}, {"ERRAND_TABLE", ""}, {"ERRAND_BUCKET", ""}, {"ERRAND_SQS_PREFIX", ""},
		{"ERRAND_RETENTION_SECONDS", "30d"}, {"ERRAND_RETENTION_SECONDS", "0"}, {"ERRAND_RETENTION_SECONDS", "99999999999"},
		{"ERRAND_FORMAT", "3"}, {"ERRAND_FORMAT", "two"}, {"ERRAND_TRACE_PERCENT", "101"}, {"ERRAND_MORE_QUEUES", "bucket/empty"},
		{"ERRAND_QUEUES", "default"}, {"ERRAND_QUEUES", "{}"}, {"ERRAND_QUEUES", `{"a":{}}`},
		{"ERRAND_QUEUES", `{"a":{"sqs":"a","window_ms":-1}}`},
	} {
		setEnv(t)
		t.Setenv(c[0], c[1])
		if err := errorOf(aws.FromEnv(t.Context())); !strings.Contains(fmt.Sprint(err), c[0]) {
			t.Errorf("%s=%s: error %v", c[0], c[1], err)
		}
	}
}

func TestQueuesThatDoNotFitTheEnvironmentAreReadFromADocument(t *testing.T) {
	d := mototest.New(t)
	d.Setenv(t)
	var entries []string
	for i := range 198 {
		entries = append(entries, fmt.Sprintf(`"queue-%d":{"sqs":"other","window_ms":%d}`, i, i))
	}
	document := &s3.PutObjectInput{Bucket: &d.Bucket, Key: new("0f.errand"), Body: strings.NewReader("{" + strings.Join(entries, ",") + "}")}
	must(t, errorOf(s3.NewFromConfig(d.AWS).PutObject(t.Context(), document)))
	t.Setenv("ERRAND_MORE_QUEUES", d.Bucket+"/0f.errand")
	t.Setenv("ERRAND_MORE_QUEUES_PREFIX", d.Table+"-")
	config, err := aws.FromEnv(t.Context())
	must(t, err)
	if len(config.Queues) != 200 || config.Queues["queue-197"].HeartbeatWindow != 197*time.Millisecond {
		t.Errorf("%d queues, the last with %+v", len(config.Queues), config.Queues["queue-197"])
	}
	must(t, config.Ports.Queues.Send(t.Context(), "queue-197", messages("hello")...))
	if got, err := d.Ports().Queues.Receive(t.Context(), "other", 1, time.Second); len(got) != 1 {
		t.Errorf("received %v, %v", got, err)
	}
}

func TestOnlyTheConfiguredShareOfSubmissionsStartsATrace(t *testing.T) {
	// The bounds for 1% are ten standard deviations from its mean of 200.
	for percent, want := range map[string][2]int{"": {0, 0}, "1": {60, 340}, "100": {20_000, 20_000}} {
		setEnv(t)
		t.Setenv("ERRAND_TRACE_PERCENT", percent)
		config, err := aws.FromEnv(t.Context())
		must(t, err)
		traces := map[string]bool{}
		for range 20_000 {
			traces[aws.SampledHeader(config.Tracer.Header(t.Context()))] = true
		}
		if delete(traces, ""); len(traces) < want[0] || len(traces) > want[1] {
			t.Errorf("at %q percent, %d traces began, want %v", percent, len(traces), want)
		}
	}
}

func TestOnlyTheWellFormedIDsOfASampledTraceAreKept(t *testing.T) {
	const root = "Root=1-5759e988-bd862e3fe1be46a994272793"
	for header, want := range map[string]string{
		trace:                                trace,
		trace + ";Lineage=1:a87bd80c:0":      trace,
		"Sampled=1; " + root:                 root + ";Sampled=1",
		root + ";Parent=<script>;Sampled=1":  root + ";Sampled=1",
		root + ";Sampled=0":                  "",
		root:                                 "",
		root + "0;Sampled=1":                 "",
		"Root=1-nonsense;Parent=1;Sampled=1": "",
	} {
		if got := aws.SampledHeader(header); got != want {
			t.Errorf("%q gives %q, want %q", header, got, want)
		}
	}
}
