package client_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

func TestTheZeroOptionsReadTheEnvironment(t *testing.T) {
	t.Setenv("ERRAND_URL", "http://127.0.0.1:1/stage/\r\n")
	t.Setenv("ERRAND_TOKEN", "secret\n")
	s := &script{answers: []answer{queued(http.StatusOK)}}
	c, err := client.New(client.Options{HTTPClient: &http.Client{Transport: s}})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.Get(t.Context(), taskID); err != nil {
		t.Fatal(err)
	}
	if got := s.sent[0]; got.line != "GET /stage/v1/tasks/"+taskID || got.header.Get("Authorization") != "Bearer secret" {
		t.Errorf("sent %+v", got)
	}
}

func TestBadOptionsAreRefusedByNameWithoutRepeatingASecret(t *testing.T) {
	for options, cause := range map[client.Options]string{
		{URL: "127.0.0.1:1"}:                            "ERRAND_URL",
		{URL: "ftp://127.0.0.1"}:                        "ERRAND_URL",
		{URL: "http://me:secret@127.0.0.1"}:             "must not have a user",
		{URL: "http://127.0.0.1?token=secret"}:          "a query",
		{URL: "http://127.0.0.1", Token: "a secret"}:    "ERRAND_TOKEN",
		{URL: "http://127.0.0.1", Token: "a\r\nsecret"}: "ERRAND_TOKEN",
	} {
		if _, err := client.New(options); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v gave %v, want %q", options, err, cause)
		}
	}
}

func TestASubmissionIsSentInCanonicalFormWithItsOptions(t *testing.T) {
	c, s := scripted(t, queued(http.StatusCreated))
	runAt := time.Date(2030, 1, 31, 10, 0, 0, 0, time.FixedZone("", 3600))
	got, err := c.Submit(t.Context(), submission(`{"b":1, "a":2}`), client.SubmitOptions{RunAt: runAt})
	if err != nil || !got.Created || got.Task.State != task.Queued {
		t.Errorf("got %+v, %v", got, err)
	}
	if r := s.sent[0]; r.line != "POST /v1/tasks?run_at=2030-01-31T09%3A00%3A00Z" || r.body != encode(submission(`{"a":2,"b":1}`)) {
		t.Errorf("sent %+v", r)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestBadInputIsRefusedBeforeAnythingIsSent(t *testing.T) {
	c, s := scripted(t)
	ctx := t.Context()
	for i, refused := range []struct{ got, want error }{
		{errorOf(c.Submit(ctx, submission("{"), client.SubmitOptions{})), task.ErrInvalidInput},
		{errorOf(c.Submit(ctx, submission("1"), client.SubmitOptions{IdempotencyKey: "a\nb"})), task.ErrInvalidInput},
		{errorOf(c.Submit(ctx, submission("1"), client.SubmitOptions{IdempotencyKey: "k "})), task.ErrInvalidInput},
		{errorOf(c.SubmitFanOut(ctx, fanOutOf("1", "{"), client.SubmitOptions{})), task.ErrInvalidInput},
		{errorOf(c.SubmitFanOut(ctx, fanOutOf("1"), client.SubmitOptions{RunAt: time.Unix(1, 0)})), task.ErrInvalidInput},
		{errorOf(c.Claim(ctx, "\xff", 0)), task.ErrInvalidInput},
		{c.Heartbeat(ctx, "lease", []byte("{")), task.ErrInvalidInput},
		{c.Settle(ctx, "lease", task.Outcome{Kind: task.OutcomeContinued}), task.ErrInvalidInput},
		{errorOf(c.Get(ctx, "")), task.ErrNotFound},
		{errorOf(c.Cancel(ctx, "../tokens")), task.ErrNotFound},
		{c.RevokeToken(ctx, ".."), task.ErrNotFound},
	} {
		if !errors.Is(refused.got, refused.want) {
			t.Errorf("call %d gave %v, want %v", i, refused.got, refused.want)
		}
	}
	s.wantRequests(t, 0)
}

func TestATokenGivenInPlaceOfItsIDIsNeitherSentNorQuoted(t *testing.T) {
	c, s := scripted(t)
	const secret = "errand_3f2b8c1e5d4a4e6f9a701c2d3e4f5a6b_SECRET"
	if err := c.RevokeToken(t.Context(), secret); !errors.Is(err, task.ErrNotFound) || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("got %v", err)
	}
	s.wantRequests(t, 0)
}

func TestAReplyThatIsNotErrandsIsNeverTakenForOne(t *testing.T) {
	for status, foreign := range map[int]answer{
		http.StatusOK:       reply(http.StatusOK, "<html>"+strings.Repeat("x", 1000)),
		http.StatusCreated:  reply(http.StatusCreated, `{"ok":true}`),
		http.StatusFound:    reply(http.StatusFound, "", "Location", "/login"),
		http.StatusNotFound: reply(http.StatusNotFound, `{"message":"Not Found"}`),
	} {
		c, s := scripted(t, foreign)
		_, err := c.Submit(t.Context(), submission("1"), client.SubmitOptions{})
		got, ok := errors.AsType[*client.ReplyError](err)
		if !ok || got.Status != status || len(got.Body) > 200 || errors.Is(err, task.ErrNotFound) {
			t.Errorf("status %d gave %v", status, err)
		}
		s.wantRequests(t, 1)
	}
}

func TestAGatewaysRefusalHasTheCodeThatErrandsWould(t *testing.T) {
	for status, want := range map[int]task.Code{413: task.ErrTooLarge, 429: task.ErrThrottled, 504: task.ErrUnavailable} {
		synctest.Test(t, func(t *testing.T) {
			c, _ := scripted(t, reply(status, `{"message":"no"}`))
			if _, err := c.Get(t.Context(), taskID); !errors.Is(err, want) {
				t.Errorf("status %d gave %v", status, err)
			}
		})
	}
}

func TestALaterReleasesMembersAndCodesAreTolerated(t *testing.T) {
	c, _ := scripted(t, taskReply(http.StatusOK, `"state":"queued","wait_reason":"quota","colour":{"a":1}`),
		reply(http.StatusConflict, `{"status":409,"code":"frozen","detail":"d","pointer":"/a","since":1}`))
	if got, err := c.Get(t.Context(), taskID); err != nil || got.WaitReason != "quota" {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err := c.Get(t.Context(), taskID)
	if problem, ok := errors.AsType[*task.Problem](err); !ok || problem.Pointer != "/a" || !errors.Is(err, task.Code("frozen")) {
		t.Errorf("got %v", err)
	}
}
