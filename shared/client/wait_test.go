package client_test

import (
	"errors"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestManyWaitersKeepFourRequestsOpenAndAllLearnOfTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		open, most, end := 0, 0, time.Now().Add(time.Minute)
		count := func(change int) {
			mu.Lock()
			defer mu.Unlock()
			open += change
			most = max(most, open)
		}
		service := transportFunc(func(r *http.Request) (*http.Response, error) {
			if wait, err := time.ParseDuration(r.URL.Query().Get("wait")); err == nil {
				count(+1)
				time.Sleep(wait) // the four that wait learn nothing early, so the rest must poll
				count(-1)
			}
			if time.Now().Before(end) {
				return queued(http.StatusOK)(sent{})
			}
			return taskReply(http.StatusOK, `"state":"succeeded"`)(sent{})
		})
		c, err := client.New(client.Options{URL: "http://127.0.0.1:1", HTTPClient: &http.Client{Transport: service}})
		must(t, err)
		var waiters sync.WaitGroup
		for range 50 {
			waiters.Go(func() {
				if ended, err := c.Wait(t.Context(), taskID); err != nil || ended.State != task.Succeeded {
					t.Errorf("got %+v, %v", ended, err)
				}
			})
		}
		waiters.Wait()
		if late := time.Since(end); most != 4 || late > 25*time.Second {
			t.Errorf("%d requests were open at once, and the last waiter was %v late", most, late)
		}
	})
}

func TestALostResultIsAnErrorAndNotAZeroValue(t *testing.T) {
	c, _ := scripted(t, taskReply(http.StatusOK,
		`"state":"succeeded","missing_payloads":["result"],"error":{"code":"payload_missing","message":"gone"}`))
	_, err := client.Result[*int](t.Context(), c, taskID)
	if failure, _ := errors.AsType[*task.Failure](err); failure == nil || failure.Code != task.FailurePayloadMissing {
		t.Errorf("got %v", err)
	}
}
