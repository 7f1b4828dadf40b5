package service

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/go-json-experiment/json"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func event(method, members string) []byte {
	return []byte(`{"version":"2.0","requestContext":{"http":{"method":"` + method + `"}},` + members + `}`)
}

func invoke(ctx context.Context, t *testing.T, event []byte, handler http.HandlerFunc) (reply events.APIGatewayV2HTTPResponse) {
	t.Helper()
	encoded, err := gateway{handler}.Invoke(ctx, event)
	must(t, err)
	must(t, json.Unmarshal(encoded, &reply))
	return reply
}

func TestAnEventBecomesTheRequestThatWasSent(t *testing.T) {
	request, err := requestOf(event("POST", `"rawPath":"/a b/%41?","rawQueryString":"k=1%2C2&k=3+4","queryStringParameters":{"k":"1,2,3 4"},`+
		`"headers":{"host":"example.com","idempotency-key":"a,b"}`))
	must(t, err)
	got := fmt.Sprintf("%s %s %s %q %q", request.Method, request.Host, request.URL.Path,
		request.URL.Query()["k"], request.Header["Idempotency-Key"])
	if want := `POST example.com /a b/%41? ["1,2" "3 4"] ["a,b"]`; got != want {
		t.Errorf("request %s, want %s", got, want)
	}
}

func TestABodyIsNeverMended(t *testing.T) {
	for members, want := range map[string]string{
		`"body":null`: "",
		`"body":"\"\\u0000\" \ud83d\ude00 \ufffd"`: "\"\\u0000\" \U0001F600 \uFFFD",
		`"body":"AP8=","isBase64Encoded":true`:     "\x00\xff",
		`"body":"a\ud83db"`:                        "a\xffb",
		"\"body\":\"a\xe9b\"":                      "a\xffb",
	} {
		request, err := requestOf(event("POST", members))
		must(t, err)
		if got, _ := io.ReadAll(request.Body); string(got) != want || request.ContentLength != int64(len(want)) {
			t.Errorf("%q gives %q of length %d, want %q", members, got, request.ContentLength, want)
		}
	}
}

func TestAnEventOfAnotherKindIsRefusedWithoutBeingQuoted(t *testing.T) {
	for _, bad := range [][]byte{
		nil, []byte(`{"httpMethod":"GET","path":"/secret"}`),
		event("GET", `"headers":"secret"`), event("POST", `"body":"secret!","isBase64Encoded":true`),
	} {
		if _, err := (gateway{http.NotFoundHandler()}).Invoke(t.Context(), bad); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: error %v", bad, err)
		}
	}
}

func TestAReplyIsBase64WithItsStatusAndHeaders(t *testing.T) {
	for method, body := range map[string]string{"GET": "e30=", "HEAD": ""} {
		reply := invoke(t.Context(), t, event(method, `"rawPath":"/"`), func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Vary"] = []string{"A", "B"}
			w.WriteHeader(http.StatusCreated)
			fmt.Fprint(w, "{}")
		})
		if reply.StatusCode != http.StatusCreated || reply.Headers["Vary"] != "A, B" || !reply.IsBase64Encoded || reply.Body != body {
			t.Errorf("%s: reply %+v", method, reply)
		}
	}
}

func TestFourMiBThatJSONWouldEscapeFitLambdasLimit(t *testing.T) {
	encoded, err := gateway{http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(bytes.Repeat([]byte(`"`), 4<<20))
	})}.Invoke(t.Context(), event("GET", `"rawPath":"/"`))
	if err != nil || len(encoded) < 4<<20 || len(encoded) > 6<<20 {
		t.Errorf("%d bytes and error %v", len(encoded), err)
	}
}

func TestARequestEndsASecondBeforeTheInvocation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 29*time.Second)
		defer cancel()
		start := time.Now()
		invoke(ctx, t, event("GET", `"rawPath":"/"`), func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		if took := time.Since(start); took != 28*time.Second {
			t.Errorf("it ended after %v", took)
		}
	})
}
