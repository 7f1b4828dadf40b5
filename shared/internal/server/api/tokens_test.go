package api

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/task"
)

func TestATokenIsMadeUsedListedAndRevoked(t *testing.T) {
	onBothAdapters(t, func(t *testing.T, s *service) {
		s.clock.advance(time.Second)
		expiry := s.clock.now().Add(time.Hour).Format(time.RFC3339)
		made := bodyOf[task.Token](s.post("/v1/tokens", `{"role":"client",`+acme+`,"name":"shop","expires_at":"`+expiry+`"}`),
			http.StatusCreated)
		shop := s.withToken(made.Secret)
		wantEqual(t, "grant", fmt.Sprint(bodyOf[task.Grant](shop.get("/v1/whoami"), http.StatusOK)), fmt.Sprint(made.Grant))
		shop.submit(submission("1"))

		for range 2 {
			s.send(http.MethodDelete, "/v1/tokens/"+made.TokenID, "").want(http.StatusNoContent)
		}
		shop.get("/v1/whoami").wantProblem(task.ErrUnauthenticated, "revoked")
		s.send(http.MethodDelete, "/v1/tokens/"+unknownID, "").wantProblem(task.ErrNotFound, unknownID)

		var listed []string
		for _, token := range pages[task.Token](s.caller, "/v1/tokens?limit=1") {
			listed = append(listed, fmt.Sprintf("%s revoked=%t secret=%q", token.Role, !token.RevokedAt.IsZero(), token.Secret))
		}
		wantEqual(t, "list", strings.Join(listed, ", "), `client revoked=true secret="", admin revoked=false secret=""`)
	})
}

func TestARevocationReachesEveryProcessWithinAMinute(t *testing.T) {
	// A request that was let in just before may then be held for this long.
	const longestWait = 20 * time.Second
	onBothAdapters(t, func(_ *testing.T, s *service) {
		token := s.newToken(clientOf("acme"))
		elsewhere := s.listen(s.newProcess()).withToken(token.Secret)
		elsewhere.get("/v1/whoami").want(http.StatusOK)
		s.send(http.MethodDelete, "/v1/tokens/"+token.TokenID, "").want(http.StatusNoContent)
		// Use must not prolong its life.
		for range 4 {
			elsewhere.get("/v1/whoami")
			s.clock.advance((time.Minute - longestWait) / 4)
		}
		elsewhere.get("/v1/whoami").wantProblem(task.ErrUnauthenticated, "revoked")
	})
}

func TestAGrantThatCouldMeanMoreThanItSaysIsRefused(t *testing.T) {
	s := start(t)
	for body, pointer := range map[string]string{
		`{"role":"client","tenant_id":""}`:                      "/tenant_id",
		`{"role":"client","tenant_id":null}`:                    "/tenant_id",
		`{"role":"client","tenant":"acme"}`:                     "/tenant",
		`{"role":"client","namespace":"billing"}`:               "/namespace",
		`{"role":"client","queues":["default"]}`:                "/queues",
		`{"role":"admin","tenant_id":"acme"}`:                   "/tenant_id",
		`{"role":"worker"}`:                                     "/queues",
		`{"role":"root"}`:                                       "/role",
		`{"role":"reader","expires_at":"2001-01-01T00:00:00Z"}`: "/expires_at",
	} {
		wantEqual(t, body, s.post("/v1/tokens", body).wantProblem(task.ErrInvalidInput, "").Pointer, pointer)
	}
	wantEqual(t, "tokens", len(pages[task.Token](s.caller, "/v1/tokens")), 1)
}

func TestOnlyABearerTokenInTheHeaderAuthenticates(t *testing.T) {
	s := start(t)
	secret := s.newToken(clientOf("acme")).Secret
	s.with("Authorization", "bearer  "+secret).get("/v1/whoami").want(http.StatusOK)
	for _, header := range []string{secret, "Basic " + secret, "Bearer", "Bearer " + secret + "A"} {
		refused := s.with("Authorization", header).get("/v1/whoami")
		refused.wantProblem(task.ErrUnauthenticated, "")
		wantEqual(t, "challenge", refused.header.Get("WWW-Authenticate"), "Bearer")
		wantEqual(t, "the refusal quotes the token", strings.Contains(refused.body, secret), false)
	}
}
