package e2e

import (
	"bytes"
	"encoding/json"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

type segment struct {
	Name    string `json:"name"`
	TraceID string `json:"trace_id"`
	Fault   bool   `json:"fault"`
}

// daemon stands in for X-Ray's.
type daemon struct {
	address string

	mu       sync.Mutex
	segments []segment
}

func listenForSegments(t *testing.T) *daemon {
	socket := must(net.ListenPacket("udp", "127.0.0.1:0")).in(t)
	d := &daemon{address: socket.LocalAddr().String()}
	var reading sync.WaitGroup
	reading.Go(func() {
		for packet := make([]byte, 1<<16); ; {
			size, _, err := socket.ReadFrom(packet)
			if err != nil {
				return
			}
			var s segment
			_, document, _ := bytes.Cut(packet[:size], []byte("\n"))
			if err := json.Unmarshal(document, &s); err != nil {
				t.Errorf("the daemon got %q: %v", packet[:size], err)
			}
			d.mu.Lock()
			d.segments = append(d.segments, s)
			d.mu.Unlock()
		}
	})
	t.Cleanup(func() {
		socket.Close()
		reading.Wait()
	})
	return d
}

func (d *daemon) received() []segment {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.segments)
}

func traceHeader(id, sampled string) *string {
	return new("Root=" + id + ";Parent=53995c3f42cd8ad8;Sampled=" + sampled)
}

func TestEveryAttemptContinuesTheTraceOfItsSubmission(t *testing.T) {
	const (
		submissionTrace = "1-694d9f00-0123456789abcdef01234567"
		otherTrace      = "1-694d9f00-ffffffffffffffffffffffff"
	)
	d := deploy(t)
	d.worker.trace.Store(traceHeader(otherTrace, "1"))
	d.api.env = append(d.api.env, "ERRAND_TRACE_PERCENT=") // Only what the test samples is traced.
	d.api.trace.Store(traceHeader(otherTrace, "0"))
	expectSuccess(t, d.finish(d.submit(submission("echo", `"not sampled"`))), 1, `"not sampled"`)

	d.api.trace.Store(traceHeader(submissionTrace, "1"))
	id := d.submit(submission("fail", `{"times":1}`))
	d.api.trace.Store(traceHeader(otherTrace, "1"))
	d.workUntil("the first attempt to fail", func() bool { return d.get(id).Attempt == 1 })
	// The retry can take the trace neither from the process's memory nor from a message that was sent again without it.
	d.worker.kill()
	await(t, "the retry's message", func() bool {
		records := d.receive().Records
		for _, record := range records {
			must(d.sqs.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &d.queueURL, MessageBody: &record.Body})).in(t)
		}
		return len(records) > 0
	})
	expectSuccess(t, d.finish(id), 2, "2")

	// Only the worker makes segments of its own: the API's is Lambda's.
	want := []segment{{Name: "fail", TraceID: submissionTrace, Fault: true}, {Name: "fail", TraceID: submissionTrace}}
	await(t, "a segment of each attempt", func() bool { return len(d.daemon.received()) >= len(want) })
	if got := d.daemon.received(); !slices.Equal(got, want) {
		t.Errorf("the segments are %+v, want %+v", got, want)
	}
}

func TestLogsNameTheAttemptAndHoldNoPayloadOrToken(t *testing.T) {
	const secret = "a-customers-secret"
	d := deploy(t)
	// The data does not fit the handler's type, which is when a decoder would quote it.
	ended := d.finish(d.submit(submission("sleep", `{"ms":"`+secret+`"}`)))
	d.finish(d.submit(submission("echo", `"`+secret+`"`)))

	type line struct {
		TaskID  string `json:"task_id"`
		RunID   string `json:"run_id"`
		Attempt int    `json:"attempt"`
	}
	await(t, "a line about the failed attempt", func() bool {
		return slices.Contains(jsonLines[line](t, d.worker), line{ended.TaskID, ended.RunID, 1})
	})
	if logs := d.api.log.String() + d.worker.log.String(); strings.Contains(logs, secret) || strings.Contains(logs, d.token) {
		t.Error("the logs hold the payload or the token")
	}
}

func TestTheSweeperWritesEveryMetricThatTheAlarmsWatch(t *testing.T) {
	type line struct {
		Table string
		AWS   struct {
			CloudWatchMetrics []struct {
				Namespace  string
				Dimensions [][]string
				Metrics    []struct{ Name string }
			}
		} `json:"_aws"`
	}
	type alarm struct {
		Namespace, MetricName string
		Dimensions            []struct {
			Name  string
			Value json.RawMessage
		}
	}
	d := deploy(t)
	d.sweep()
	await(t, "the sweep's line", func() bool { return len(jsonLines[line](t, d.sweeper)) > 0 })
	logged := jsonLines[line](t, d.sweeper)[0]
	var written []string
	for _, directive := range logged.AWS.CloudWatchMetrics {
		for _, metric := range directive.Metrics {
			written = append(written, directive.Namespace+" "+metric.Name+" "+strings.Join(directive.Dimensions[0], ",")+"="+logged.Table)
		}
	}
	watched := 0
	for _, a := range properties[alarm](t, d.template, "AWS::CloudWatch::Alarm") {
		// HaltedPipelines is written only while a pipeline is halted, and has a test of its own.
		if a.Namespace != "" && !strings.HasPrefix(a.Namespace, "AWS/") && a.MetricName != "HaltedPipelines" {
			watched++
			series := a.Namespace + " " + a.MetricName + " " + a.Dimensions[0].Name + "=" + d.resolve(a.Dimensions[0].Value)
			if !slices.Contains(written, series) {
				t.Errorf("an alarm watches %q, and the sweeper writes %q", series, written)
			}
		}
	}
	if watched != 3 {
		t.Errorf("%d alarms watch the sweeper, want 3", watched)
	}
}

// jsonLines returns what a function has logged, without the emulator's own lines.
func jsonLines[T any](t *testing.T, f *function) (lines []T) {
	t.Helper()
	for line := range strings.Lines(f.log.String()) {
		if strings.HasPrefix(line, "{") && strings.HasSuffix(line, "\n") {
			lines = append(lines, decode[T](t, []byte(line)))
		}
	}
	return lines
}
