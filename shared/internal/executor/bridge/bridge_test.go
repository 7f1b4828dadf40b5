package bridge

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/task"
)

// inBubble gives a test a session with a fake clock, no port and no child.
func inBubble(t *testing.T, test func(t *testing.T, s *Session)) {
	synctest.Test(t, func(t *testing.T) {
		s := newSession(t.Context(), "mail")
		go s.run(func(ctx context.Context, _ []string) error {
			<-ctx.Done()
			return errors.New("signal: terminated")
		}, nil, io.NopCloser(nil))
		test(t, s)
	})
}

func (s *Session) post(token, path, body string) (int, string) {
	r, w := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+token)
	s.routes().ServeHTTP(w, r)
	return w.Code, w.Body.String()
}

func (s *Session) offer(ctx context.Context) <-chan task.Outcome {
	outcome := make(chan task.Outcome, 1)
	go func() { outcome <- s.handle(ctx, &executor.Attempt{Claim: &task.Claim{Lease: "the real lease"}}) }()
	return outcome
}

func TestOnlyTheChildsTokenAndOneWorkerAreServed(t *testing.T) {
	inBubble(t, func(t *testing.T, s *Session) {
		for _, c := range []struct {
			token, path, body string
			status            int
		}{
			{"", "/v1/work/claim", `{"queue":"mail"}`, 401},
			{s.token, "/v1/work/claim", `{"queue":"other"}`, 403},
			{s.token, "/v1/work/claim", `{"queue":"mail","wait_ms":10}`, 204},
			{s.token, "/v1/work/claim", `{"queue":"mail","programs":[{"id":"a","version":"1"}]}`, 403},
			{s.token, "/v1/work/claim", `{"queue":`, 400},
			{s.token, "/v1/work/settle", `{"lease":"made up","outcome":{"kind":"succeeded"}}`, 409},
			{s.token, "/v1/tasks", `{}`, 404},
		} {
			if status, reply := s.post(c.token, c.path, c.body); status != c.status {
				t.Errorf("%+v: got %d %s", c, status, reply)
			}
		}
	})
}

func TestAClaimFromBeforeAFreezeGetsNoWorkAndAnUnclaimedAttemptIsGivenBack(t *testing.T) {
	inBubble(t, func(t *testing.T, s *Session) {
		taken := make(chan *handover)
		go func() { taken <- s.take(t.Context(), time.Hour) }()
		synctest.Wait()
		s.Thaw()
		outcome := s.offer(t.Context())
		if h, outcome := <-taken, <-outcome; h != nil || outcome.Kind != task.OutcomeSnoozed {
			t.Errorf("the old claim got %v, and the outcome is %+v", h, outcome)
		}
	})
}

func TestACancelReachesTheChildAtItsNextBeatAndOnlyItsFirstOutcomeCounts(t *testing.T) {
	inBubble(t, func(t *testing.T, s *Session) {
		ctx, cancel := context.WithCancelCause(t.Context())
		outcome := s.offer(ctx)
		lease := `{"lease":"` + s.take(ctx, time.Second).claim.Lease + `"`
		for range 100 {
			time.Sleep(childWindow)
			if status, reply := s.post(s.token, "/v1/work/heartbeat", lease+"}"); status != http.StatusOK {
				t.Fatalf("a beat got %d %s", status, reply)
			}
		}
		cancel(task.ErrLeaseLost)
		if _, reply := s.post(s.token, "/v1/work/heartbeat", lease+"}"); !strings.Contains(reply, "lease_lost") {
			t.Errorf("after the cancel, a beat got %s", reply)
		}
		time.Sleep(time.Hour) // The child sends no more beats, and that is no reason to stop it.
		s.post(s.token, "/v1/work/settle", lease+`,"outcome":{"kind":"succeeded","result":1}}`)
		s.post(s.token, "/v1/work/settle", lease+`,"outcome":{"kind":"succeeded","result":2}}`)
		if got := <-outcome; string(got.Result) != "1" || s.IsStopping() {
			t.Errorf("the outcome is %+v, and stopping is %v", got, s.IsStopping())
		}
	})
}

func TestASilentChildIsStoppedAndItsAttemptFails(t *testing.T) {
	inBubble(t, func(t *testing.T, s *Session) {
		outcome := s.offer(t.Context())
		s.take(t.Context(), time.Second)
		if got := <-outcome; got.Kind != task.OutcomeFailed || !strings.Contains(got.Error, "no heartbeat") {
			t.Errorf("the outcome is %+v", got)
		}
	})
}

func TestMembersComeInPagesAndAnyPageCanBeReadAgain(t *testing.T) {
	all := func(yield func(task.Member, error) bool) {
		for i := 0; i < 2500 && yield(task.Member{Index: i}, nil); i++ {
		}
	}
	var reader memberReader
	defer reader.close()
	for _, c := range []struct{ from, count int }{{0, 1000}, {1000, 1000}, {1000, 1000}, {2000, 500}, {2000, 500}} {
		page, err := reader.read("step", c.from, all)
		if err != nil || len(page.Items) != c.count || page.Items[0].Index != c.from || (page.NextCursor == nil) != (c.count < 1000) {
			t.Fatalf("from %d: got %d members and %v", c.from, len(page.Items), err)
		}
	}
}
