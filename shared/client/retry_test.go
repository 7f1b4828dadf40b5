package client_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

var refusedConnection = broken(&net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED})

func cutShort(sent) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusCreated, Body: io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))}, nil
}

// unknownFate lists the failures after which a request may have taken effect.
var unknownFate = []answer{
	broken(io.EOF), cutShort, nil, refusal(task.ErrInternal), refusal(task.ErrUnavailable),
	reply(http.StatusBadGateway, "<html>"), reply(http.StatusGatewayTimeout, ""),
}

func TestASubmissionIsSentAgainUnchangedAfterEveryPassingFailure(t *testing.T) {
	for _, failure := range append(unknownFate, refusal(task.ErrThrottled)) {
		synctest.Test(t, func(t *testing.T) {
			c, s := scripted(t, failure, queued(http.StatusOK))
			got, err := c.Submit(t.Context(), submission("1"), client.SubmitOptions{IdempotencyKey: "k"})
			if err != nil || got.Task.TaskID != taskID || got.Created {
				t.Errorf("got %+v, %v", got, err)
			}
			s.wantRequests(t, 2)
			if again := s.sent[1]; again.body != s.sent[0].body || again.header.Get("Idempotency-Key") != "k" {
				t.Errorf("the second request was %+v", again)
			}
		})
	}
}

func TestWhatWouldActTwiceIsSentAgainOnlyIfItDidNothing(t *testing.T) {
	for name, call := range map[string]func(context.Context, *client.Client) error{
		"claim": func(ctx context.Context, c *client.Client) error {
			_, err := c.Claim(ctx, "default", 0)
			return err
		},
		"token": func(ctx context.Context, c *client.Client) error {
			_, err := c.CreateToken(ctx, task.Grant{Role: task.RoleAdmin})
			return err
		},
	} {
		for i, failure := range unknownFate {
			synctest.Test(t, func(t *testing.T) {
				c, s := scripted(t, refusal(task.ErrThrottled), refusedConnection, failure)
				if err := call(t.Context(), c); err == nil || len(s.sent) != 3 {
					t.Errorf("%s, failure %d: got %v after %d requests, want an error after 3", name, i, err, len(s.sent))
				}
			})
		}
	}
}

func TestWhatWaitingCannotMendFailsAtOnce(t *testing.T) {
	for _, c := range []struct {
		answer answer
		want   error
	}{
		{refusal(task.ErrInvalidInput), task.ErrInvalidInput},
		{refusal(task.ErrUnauthenticated), task.ErrUnauthenticated},
		{refusal(task.ErrIdempotencyConflict), task.ErrIdempotencyConflict},
		{refusal(task.ErrThrottled, "Retry-After", "61"), task.ErrThrottled},
		{refusedConnection, client.ErrUnreachable}, // from a URL that has never answered
		{broken(&tls.CertificateVerificationError{Err: errors.New("expired")}), client.ErrUnreachable},
	} {
		service, s := scripted(t, c.answer)
		if _, err := service.Get(t.Context(), taskID); !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
		s.wantRequests(t, 1)
	}
}

func TestNineTriesAreSpreadOver8To16Seconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, s := scripted(t, refusal(task.ErrUnavailable))
		_, err := c.Get(t.Context(), taskID)
		s.wantRequests(t, 9)
		if took := time.Since(s.sent[0].at); !errors.Is(err, task.ErrUnavailable) || took < 8*time.Second || took > 16300*time.Millisecond {
			t.Errorf("got %v after %v", err, took)
		}
	})
}

func TestRetryAfterIsWaitedForInBothItsForms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		date := time.Now().Add(time.Minute).UTC().Format(http.TimeFormat)
		c, s := scripted(t, refusal(task.ErrUnavailable, "Retry-After", date), refusal(task.ErrThrottled, "Retry-After", "60"), queued(200))
		if _, err := c.Get(t.Context(), taskID); err != nil {
			t.Fatal(err)
		}
		for i := range 2 {
			if pause := s.sent[i+1].at.Sub(s.sent[i].at); pause.Truncate(time.Second) != time.Minute {
				t.Errorf("pause %d was %v", i, pause)
			}
		}
	})
}

func TestTheContextEndsAPauseAndTheErrorKeepsBothCauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		c, s := scripted(t, refusal(task.ErrThrottled, "Retry-After", "30"))
		_, err := c.Get(ctx, taskID)
		took := time.Since(s.sent[0].at)
		if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, task.ErrThrottled) || took != time.Second {
			t.Errorf("got %v after %v", err, took)
		}
	})
}
