package console_test

import (
	"fmt"
	"net/http"
	"testing"
)

func TestAServiceThatStopsAnsweringTimesOutAndCanBeTriedAgain(t *testing.T) {
	s := start(t)
	id := s.submit("mail", "send-receipt", "1").TaskID
	b := signedIn(s, "tasks"+scope)
	s.gateway.fail(silence)
	b.script("driver.pass(9)")
	b.see("9 s old", id[:8])
	b.script("driver.pass(7)")
	b.see("This page is out of date It shows how things stood 16 s ago. The service did not answer in 10 s.", id[:8])
	b.photograph("out-of-date")

	b.press(id[:8])
	b.script("driver.pass(12)")
	b.heard("This page cannot be loaded")
	b.see("The service did not answer in 10 s.")
	s.gateway.recover()
	b.press("Try again")
	b.heard("Waiting for a worker")
}

func TestTheGatewaysOwnErrorsAreShownAndPass(t *testing.T) {
	s := startPreferringAWS(t)
	failed := s.failedTask("1", "declined")
	b := signedIn(s, "tasks/"+failed.TaskID)
	// None of them is the service's word on the token or the task.
	for _, status := range []int{http.StatusTooManyRequests, http.StatusUnauthorized, http.StatusNotFound, http.StatusServiceUnavailable} {
		s.gateway.fail(refusal(status))
		b.wait(soon)
		b.see("This page is out of date", fmt.Sprintf("A gateway in front of the service answered with status %d.", status), "declined")
	}
	b.click("Retry")
	b.click("Retry task")
	b.see("Nothing was done")

	s.gateway.fail(lostReply)
	b.click("Retry task")
	b.see("This may or may not have been done", "status 504")
	b.miss("A new run has started", "out of date")
	run := s.get(failed.TaskID).RunID
	s.gateway.recover()
	b.click("Retry task")
	b.see("The task had already been retried")
	if run == failed.RunID || run != s.get(failed.TaskID).RunID {
		t.Error("the task was not retried exactly once")
	}
}

func TestASlowPageThatWasLeftDoesNotComeBack(t *testing.T) {
	s := start(t)
	id := s.submit("mail", "send-receipt", "1").TaskID
	b := signedIn(s, "")
	asked, release := make(chan struct{}, 1), make(chan struct{})
	s.gateway.fail(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if r.URL.Path == "/v1/tasks/"+id {
			asked <- struct{}{}
			<-release
		}
		service.ServeHTTP(w, r)
	})
	b.script(`location.hash = "#/search?text=%s"`, id) // It would go on to the task's page.
	<-asked
	b.press("Hooks")
	b.heard("No hooks")
	s.gateway.recover()
	close(release)
	b.wait(soon)
	b.see("No hooks")
}
