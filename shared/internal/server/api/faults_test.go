package api

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/task"
)

func TestAFaultsCauseGoesToTheLogAndNotToTheCaller(t *testing.T) {
	const cause = "table errand-prod of account 123456789012"
	for code, fault := range map[task.Code]interceptor{
		task.ErrUnavailable: failing(porttest.OpGet, errors.New(cause)),
		task.ErrThrottled:   failing(porttest.OpGet, fmt.Errorf("%w: %s", port.ErrThrottled, cause)),
		task.ErrInternal:    func(porttest.Call, func() error) error { panic(cause) },
	} {
		s := start(t)
		path := taskPath(s.submit(submission("1")))
		s.intercept(fault)
		reply := s.get(path)
		reply.wantProblem(code, "")
		wantEqual(t, "told to retry", reply.header.Get("Retry-After") != "", code != task.ErrInternal)
		if log := s.log.String(); strings.Contains(reply.body, cause) || !strings.Contains(log, cause) || !strings.Contains(log, path) {
			t.Errorf("answered %s and logged %s", reply.body, log)
		}
		s.intercept(nil)
		s.get(path).want(http.StatusOK)
	}
}

func TestWhileTheStoreIsDownATokenIsNeitherAcceptedNorCalledBad(t *testing.T) {
	s := start(t)
	s.get("/v1/whoami").want(http.StatusOK)
	s.intercept(failing(porttest.OpGet, errCut))
	s.clock.advance(time.Minute)
	s.get("/v1/whoami").wantProblem(task.ErrUnavailable, "repeat")
	s.get("/healthz").want(http.StatusOK)
}

func TestSuccessesAndRefusalsAreNotLogged(t *testing.T) {
	s := start(t)
	s.submit(submission("1"))
	s.post("/v1/tasks", "{").want(http.StatusBadRequest)
	s.withToken("wrong").get("/v1/whoami").want(http.StatusUnauthorized)
	wantEqual(t, "log", s.log.String(), "")
}

// Each route is run once for each call that it makes, with the calls failing from that one on.
func TestLogsHoldNoPayloadTokenOrLeaseWhicheverCallFails(t *testing.T) {
	for name, rule := range accessRules {
		t.Run(name, func(t *testing.T) {
			for healthy, faulted := int64(0), true; faulted; healthy++ {
				s := start(t)
				request := rule.prepare(s)
				token := s.newToken(task.Grant{Role: task.RoleAdmin})
				calls := s.failAfter(healthy)
				reply := request.send(s.withToken(token.Secret), name)
				faulted = calls.Load() > healthy

				log := s.log.String()
				if reply.status >= http.StatusInternalServerError && !strings.Contains(log, errCut.Error()) {
					t.Errorf("the fault of call %d was not logged", healthy+1)
				}
				for _, secret := range []string{privateText, "errand_", request.lease} {
					if secret != "" && strings.Contains(log, secret) {
						t.Errorf("the log holds %q: %s", secret, log)
					}
				}
			}
		})
	}
}

func TestATokenSentInPlaceOfItsIDIsNotLogged(t *testing.T) {
	s := start(t)
	secret := s.newToken(clientOf("acme")).Secret
	s.failAfter(0)
	s.send(http.MethodDelete, "/v1/tokens/"+secret, "").want(http.StatusServiceUnavailable)
	if log := s.log.String(); strings.Contains(log, secret) || !strings.Contains(log, "DELETE /v1/tokens/{id}") {
		t.Errorf("logged %s", log)
	}
}
