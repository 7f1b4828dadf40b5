package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/internal/store/aws"
	"github.com/errand/errand/shared/service/bootstrap"
	"github.com/errand/errand/shared/task"
)

// deployment plays the parts of API Gateway, Lambda's SQS poller and the
// schedule. No function runs unless the test sends it an event.
type deployment struct {
	*stack
	api, worker, sweeper *function
	daemon               *daemon
	// client is an admin's, with token.
	client *client.Client
	token  string

	sqs                  *sqs.Client
	queueURL, builtInURL string
	batchSize            int32
}

func deploy(t *testing.T) *deployment {
	t.Helper()
	begin(t)
	config := must(aws.LoadAWS(t.Context())).in(t)
	d := &deployment{stack: createStack(t, config), daemon: listenForSegments(t), sqs: sqs.NewFromConfig(config)}
	d.api = d.newFunction("Api", d.daemon.address)
	d.worker = d.newFunction("Worker", d.daemon.address)
	d.sweeper = d.newFunction("Sweeper", d.daemon.address)

	type mapping struct {
		EventSourceArn json.RawMessage
		BatchSize      int32
	}
	for id, feed := range properties[mapping](t, d.template, "AWS::Lambda::EventSourceMapping") {
		if strings.Contains(id, "Stats") {
			continue // Its source is the table's stream.
		}
		name := strings.TrimPrefix(d.resolve(feed.EventSourceArn), arn(queueType, ""))
		url := *must(d.sqs.GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: &name})).in(t).QueueUrl
		if strings.Contains(id, "BuiltIn") {
			d.builtInURL = url
		} else {
			d.queueURL, d.batchSize = url, feed.BatchSize
		}
	}
	d.token = must(bootstrap.Token(t.Context(), d.name)).in(t).Secret
	d.client = d.clientWith(d.token)
	return d
}

// builtIn returns a view of the deployment whose worker and queue are the built-in ones.
func (d *deployment) builtIn() *deployment {
	view := *d
	view.worker, view.queueURL = d.newFunction("BuiltIn", d.daemon.address), d.builtInURL
	return &view
}

func (d *deployment) clientWith(token string) *client.Client {
	options := client.Options{URL: "https://errand.invalid", Token: token, HTTPClient: &http.Client{Transport: d}}
	return must(client.New(options)).in(d.t)
}

// RoundTrip turns a request into API Gateway's event, and the function's reply into a response.
func (d *deployment) RoundTrip(request *http.Request) (*http.Response, error) {
	event := events.APIGatewayV2HTTPRequest{
		Version: "2.0", RouteKey: "$default", RawPath: request.URL.Path, RawQueryString: request.URL.RawQuery,
		Headers: map[string]string{"host": request.URL.Host},
	}
	event.RequestContext.HTTP.Method = request.Method
	for name, values := range request.Header {
		event.Headers[strings.ToLower(name)] = strings.Join(values, ",")
	}
	if request.Body != nil {
		event.Body = string(must(io.ReadAll(request.Body)).in(d.t))
	}
	status, header, body := d.request(must(json.Marshal(event)).in(d.t))
	return &http.Response{
		StatusCode: status, Header: header, Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)), Request: request,
	}, nil
}

func (d *deployment) request(event []byte) (status int, header http.Header, body []byte) {
	d.t.Helper()
	reply := decode[events.APIGatewayV2HTTPResponse](d.t, must(d.api.invoke(event)).in(d.t))
	header = http.Header{}
	for name, value := range reply.Headers {
		header.Set(name, value)
	}
	if !reply.IsBase64Encoded {
		d.t.Fatal("the reply is not base64")
	}
	return reply.StatusCode, header, must(base64.StdEncoding.DecodeString(reply.Body)).in(d.t)
}

// receive returns the event for the next batch of messages, which may be empty.
func (d *deployment) receive() (event events.SQSEvent) {
	d.t.Helper()
	received := must(d.sqs.ReceiveMessage(d.t.Context(), &sqs.ReceiveMessageInput{
		QueueUrl: &d.queueURL, MaxNumberOfMessages: d.batchSize,
		MessageSystemAttributeNames: []sqstypes.MessageSystemAttributeName{sqstypes.MessageSystemAttributeNameAll},
	})).in(d.t)
	for _, message := range received.Messages {
		event.Records = append(event.Records, events.SQSMessage{
			MessageId: *message.MessageId, ReceiptHandle: *message.ReceiptHandle, Body: *message.Body, Attributes: message.Attributes,
			EventSource: "aws:sqs", AWSRegion: region,
		})
	}
	return event
}

// deliver gives the worker the next batch, and returns the ids of the messages that it left to come back.
func (d *deployment) deliver() (failed []string) {
	d.t.Helper()
	event := d.receive()
	if len(event.Records) == 0 {
		return nil
	}
	reply := decode[events.SQSEventResponse](d.t, must(d.worker.invoke(must(json.Marshal(event)).in(d.t))).in(d.t))
	for _, failure := range reply.BatchItemFailures {
		failed = append(failed, failure.ItemIdentifier)
	}
	for _, record := range event.Records {
		if !slices.Contains(failed, record.MessageId) {
			must(d.sqs.DeleteMessage(d.t.Context(), &sqs.DeleteMessageInput{QueueUrl: &d.queueURL, ReceiptHandle: &record.ReceiptHandle})).in(d.t)
		}
	}
	return failed
}

// workUntil feeds the worker, which must take every message.
func (d *deployment) workUntil(what string, happened func() bool) {
	d.t.Helper()
	await(d.t, what, func() bool {
		if failed := d.deliver(); failed != nil {
			d.t.Fatalf("the worker left the messages %q", failed)
		}
		return happened()
	})
}

// finish feeds the worker until a task has ended.
func (d *deployment) finish(id string) (ended task.Task) {
	d.t.Helper()
	d.workUntil("the task to end", func() bool {
		ended = d.get(id)
		return ended.State.Ended()
	})
	return ended
}

// sweepReport is the sweeper's reply and its line of metrics.
type sweepReport struct {
	SweepErrors, LeasesExpired, Visited int
	Complete                            bool
}

func (d *deployment) sweep() sweepReport {
	d.t.Helper()
	report := decode[sweepReport](d.t, must(d.sweeper.invoke(readEvent(d.t, "lambda/schedule.json"))).in(d.t))
	if report.SweepErrors > 0 || !report.Complete {
		d.t.Fatalf("the sweep went wrong: %+v", report)
	}
	return report
}

func submission(program, data string) task.SubmitTask {
	return task.SubmitTask{
		TenantID: "acme", Namespace: "billing", Queue: "default",
		Program: task.Program{ID: program, Version: "1"}, Data: json.RawMessage(data),
		RetryPolicy: task.RetryPolicy{MaxAttempts: 3},
	}
}

func (d *deployment) submit(s task.SubmitTask) (id string) {
	d.t.Helper()
	return must(d.client.Submit(d.t.Context(), s, client.SubmitOptions{})).in(d.t).Task.TaskID
}

func (d *deployment) get(id string) task.Task {
	d.t.Helper()
	return must(d.client.Get(d.t.Context(), id)).in(d.t)
}

func expectSuccess(t *testing.T, got task.Task, attempt int, result string) {
	t.Helper()
	if got.State != task.Succeeded || got.Attempt != attempt || string(got.Result) != result {
		t.Errorf("the task is %s at attempt %d with the result %.200s and the error %v; want success at attempt %d with %.200s",
			got.State, got.Attempt, got.Result, got.Error, attempt, result)
	}
}

func readEvent(t *testing.T, name string) []byte {
	t.Helper()
	return must(os.ReadFile(filepath.Join(checkout, "events", name))).in(t)
}
