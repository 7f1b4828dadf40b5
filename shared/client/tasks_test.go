package client_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

func TestWaitAsksForHeldRepliesUntilTheEndAndDoesNotSpin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, s := scripted(t, queued(http.StatusOK), taskReply(http.StatusOK, `"state":"waiting"`), taskReply(http.StatusOK, `"state":"failed"`))
		got, err := c.Wait(t.Context(), taskID)
		s.wantRequests(t, 3)
		if took := time.Since(s.sent[0].at); err != nil || got.State != task.Failed || took != 500*time.Millisecond {
			t.Errorf("got %+v, %v after %v", got, err, took)
		}
		if line := s.sent[2].line; line != "GET /v1/tasks/"+taskID+"?wait=20s" {
			t.Errorf("sent %s", line)
		}
	})
}

func TestATypedResultKeepsEveryDigit(t *testing.T) {
	const result = `{"id":18446744073709551615,"loose":9007199254740993,"raw":[1.0,-0.0,"\u0000"]}`
	type typed struct {
		ID    uint64
		Loose any
		Raw   json.RawMessage
	}
	c, _ := scripted(t, taskReply(http.StatusOK, `"state":"succeeded","result":`+result))
	got, err := client.Result[typed](t.Context(), c, taskID)
	if err != nil || got.ID != 1<<64-1 || got.Loose != json.Number("9007199254740993") || string(got.Raw) != `[1.0,-0.0,"\u0000"]` {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := client.Result[int](t.Context(), c, taskID); err == nil || !strings.Contains(err.Error(), "does not fit int") {
		t.Errorf("got %v", err)
	}
}

func TestTheResultOfATaskThatDidNotSucceedIsItsFailure(t *testing.T) {
	for members, want := range map[string]task.FailureCode{
		`"state":"failed","error":{"code":"timed_out","message":"m"}`: task.FailureTimedOut,
		`"state":"cancelled"`: task.FailureCancelled,
	} {
		c, _ := scripted(t, taskReply(http.StatusOK, members))
		_, err := client.Result[int](t.Context(), c, taskID)
		if failure, ok := errors.AsType[*task.Failure](err); !ok || failure.Code != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAListFollowsCursorsPastEmptyPagesAndCanBeReadAgain(t *testing.T) {
	pages := []answer{
		reply(http.StatusOK, `{"items":[{"task_id":"a"}],"next_cursor":"1+"}`),
		reply(http.StatusOK, `{"items":[],"next_cursor":"2"}`),
		reply(http.StatusOK, `{"items":[{"task_id":"b"},{"task_id":"c"}],"next_cursor":null}`),
	}
	c, s := scripted(t, slices.Repeat(pages, 2)...)
	tasks := c.List(t.Context(), client.Filter{TenantID: "a&b", Namespace: "#", State: task.Failed, CorrelationKey: new("")})
	ids := ""
	for found, err := range tasks {
		if err != nil {
			t.Fatal(err)
		}
		ids += found.TaskID
	}
	for range tasks {
		break
	}
	s.wantRequests(t, 4)
	const second = "GET /v1/tasks?correlation_key=&cursor=1%2B&namespace=%23&state=failed&tenant_id=a%26b"
	if ids != "abc" || s.sent[1].line != second || s.sent[3].line != s.sent[0].line {
		t.Errorf("got %q from %+v", ids, s.sent)
	}
}

func TestAnErrorIsYieldedOnceAndEndsAList(t *testing.T) {
	for _, failure := range []answer{refusal(task.ErrForbidden), reply(http.StatusOK, `{"ok":true}`)} {
		c, s := scripted(t, reply(http.StatusOK, `{"items":[{"index":0}],"next_cursor":"1"}`), failure)
		var errs []error
		for _, err := range c.Members(t.Context(), taskID, client.MemberOptions{Lease: "lease"}) {
			errs = append(errs, err)
		}
		if len(errs) != 2 || errs[0] != nil || errs[1] == nil || s.sent[1].header.Get("Errand-Lease") != "lease" {
			t.Errorf("got %v from %+v", errs, s.sent)
		}
	}
}
