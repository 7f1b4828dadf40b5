package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// mebibyte is canonical JSON of exactly 1 MiB, in characters that each layer of JSON around it must escape again.
var mebibyte = `"` + strings.Repeat(`\"`, 1<<19-1) + `"`

func TestAKilledWorkersAttemptIsExpiredAndTheNextGoesOnFromItsCheckpoint(t *testing.T) {
	d := deploy(t)
	id := d.submit(submission("count", `{"to":30,"step_ms":200}`))
	event := must(json.Marshal(d.receive())).in(t)
	d.worker.launch()
	url, died := d.worker.url, make(chan error, 1)
	go func() {
		_, err := post(url, event)
		died <- err
	}()
	await(t, "a checkpoint", func() bool { return d.get(id).Checkpoint != nil })
	d.worker.kill()
	if <-died == nil {
		t.Fatal("the invocation outlived its process")
	}

	// The binaries have the real clock, and the lease the template's window.
	window := time.Duration(must(d.client.Queues(t.Context())).in(t)[0].HeartbeatWindowMS) * time.Millisecond
	if d.sweep().LeasesExpired > 0 && time.Since(d.get(id).StartedAt) < window {
		t.Fatal("the lease was expired within its window")
	}
	await(t, "the sweeper to expire the lease", func() bool {
		silent := d.get(id)
		if silent.State == task.Running {
			<-time.After(time.Until(silent.HeartbeatAt.Add(window)))
			d.sweep()
		}
		return silent.State == task.Queued
	})
	checkpoint := d.get(id).Checkpoint

	expectSuccess(t, d.finish(id), 2, fmt.Sprintf(`{"counted":30,"resumed_from":%s}`, checkpoint))
	var outcomes []task.OutcomeKind
	for attempt, err := range d.client.Attempts(t.Context(), id) {
		check(t, err)
		outcomes = append(outcomes, attempt.Outcome)
	}
	if !slices.Equal(outcomes, []task.OutcomeKind{task.OutcomeSucceeded, task.OutcomeLost}) {
		t.Errorf("the attempts, newest first, are %q", outcomes)
	}
	if log := d.sweeper.log.String(); !strings.Contains(log, `"LeasesExpired":1`) || !strings.Contains(log, `"task_id":"`+id) {
		t.Error("the sweeper's log does not count the lease and name the task")
	}
	d.sweeper.role.expectUsed(t, "dynamodb:Query", "dynamodb:BatchGetItem", "dynamodb:PutItem", "sqs:SendMessage")
}

func TestSmallAndMebibytePayloadsComeBackUnchanged(t *testing.T) {
	d := deploy(t)
	for _, data := range []string{`{"id":18446744073709551615,"text":"\u0000` + "\uFFFF" + `<é>","zero":-0.0}`, mebibyte} {
		id := d.submit(submission("echo", data))
		ended := d.finish(id)
		expectSuccess(t, ended, 1, data)
		if string(ended.Data) != data {
			t.Errorf("the data came back as %.200s", ended.Data)
		}
		again := must(d.client.Submit(t.Context(), submission("echo", data), client.SubmitOptions{})).in(t)
		if again.Created || again.Task.TaskID != id || len(d.receive().Records) > 0 {
			t.Error("a repeat was taken for a new task")
		}
	}
	for _, f := range []*function{d.api, d.worker} {
		f.role.expectUsed(t, "dynamodb:GetItem", "dynamodb:PutItem", "s3:GetObject", "s3:PutObject")
	}
}

func TestAHandlerFansOutAndIsRunAgainAfterTheJoin(t *testing.T) {
	d := deploy(t)
	ended := d.finish(d.submit(submission("sum-squares", `{"up_to":25}`)))
	expectSuccess(t, ended, 1, "5525")
	count := 0
	for member, err := range d.client.Members(t.Context(), ended.TaskID, client.MemberOptions{}) {
		check(t, err)
		if count++; member.Attempt != 1 || string(member.Result) != fmt.Sprint(count*count) {
			t.Errorf("member %d has the result %s at attempt %d", member.Index, member.Result, member.Attempt)
		}
	}
	if count != 25 || ended.FanOut.Succeeded != 25 {
		t.Errorf("%d members are listed, and the counts are %+v", count, ended.FanOut)
	}
	d.worker.role.expectUsed(t, "sqs:SendMessage")
}

func TestABadMessageComesBackAloneFromItsBatch(t *testing.T) {
	d := deploy(t)
	before := d.submit(submission("echo", "1"))
	bad := must(d.sqs.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &d.queueURL, MessageBody: new("not a frame")})).in(t)
	after := d.submit(submission("echo", "2"))
	if failed := d.deliver(); !slices.Equal(failed, []string{*bad.MessageId}) {
		t.Errorf("the worker left %q, want only %s", failed, *bad.MessageId)
	}
	expectSuccess(t, d.get(before), 1, "1")
	expectSuccess(t, d.get(after), 1, "2")
}

func TestTheWorkerBinaryPollsItsQueueOutsideLambda(t *testing.T) {
	d := deploy(t)
	container := exec.Command(d.worker.binary)
	container.Env = d.worker.env
	start(t, container, &d.worker.log)
	id := d.submit(submission("fail", `{"times":1}`))
	expectSuccess(t, must(d.client.Wait(t.Context(), id)).in(t), 2, "2")
	d.worker.role.expectUsed(t, "sqs:ReceiveMessage", "sqs:DeleteMessage")
}

func TestTheSweeperRemovesAnExpiredTaskWithItsPayloads(t *testing.T) {
	d := deploy(t)
	// The construct's shortest retention is an hour. The worker's is the one that is stored with the outcome.
	d.worker.env = append(d.worker.env, "ERRAND_RETENTION_SECONDS=1")
	id := d.submit(submission("echo", `"`+strings.Repeat("x", 100_000)+`"`))
	d.workUntil("the task to expire", func() bool {
		_, err := d.client.Get(t.Context(), id)
		return errors.Is(err, task.ErrNotFound)
	})
	await(t, "the sweeper to reach it", func() bool { return d.sweep().Visited > 0 })
	d.sweeper.role.expectUsed(t, "dynamodb:DeleteItem", "s3:ListBucket", "s3:DeleteObject")
}
