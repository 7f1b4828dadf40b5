package service

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// replyMargin is how long before Lambda's timeout a request is stopped, so that a slow one still gets a reply and a line in the log.
const replyMargin = time.Second

// gatewayRequest is API Gateway's event. Its queryStringParameters are not used, because they join repeated keys with commas.
type gatewayRequest struct {
	// Path is already decoded, despite its name in the event.
	Path    string            `json:"rawPath"`
	Query   string            `json:"rawQueryString"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
	Base64  bool              `json:"isBase64Encoded"`
	Context struct {
		HTTP struct {
			Method string `json:"method"`
		} `json:"http"`
	} `json:"requestContext"`
}

// gatewayReply is the reply that API Gateway expects. Its body is always base64, since escaping text could grow it past Lambda's limit.
type gatewayReply struct {
	Status  int               `json:"statusCode"`
	Headers map[string]string `json:"headers"`
	Body    []byte            `json:"body"`
	Base64  bool              `json:"isBase64Encoded"`
}

// gateway serves API Gateway's events with an HTTP handler.
type gateway struct{ handler http.Handler }

// Invoke implements lambda.Handler.
func (g gateway) Invoke(ctx context.Context, event []byte) ([]byte, error) {
	ctx, cancel := endingEarly(ctx, replyMargin)
	defer cancel()
	request, err := requestOf(event)
	if err != nil {
		return nil, err
	}
	w := &replyWriter{header: http.Header{}}
	g.handler.ServeHTTP(w, request.WithContext(ctx))

	reply := gatewayReply{Status: cmp.Or(w.status, http.StatusOK), Headers: map[string]string{}, Base64: true}
	for name, values := range w.header {
		reply.Headers[name] = strings.Join(values, ", ")
	}
	if request.Method != http.MethodHead {
		reply.Body = w.body.Bytes()
	}
	return json.Marshal(reply, jsontext.AllowInvalidUTF8(true))
}

func requestOf(event []byte) (*http.Request, error) {
	var e gatewayRequest
	// The decoder's own message may quote a token, so it is dropped.
	if json.Unmarshal(event, &e, json.WithUnmarshalers(keepInvalidText), jsontext.AllowInvalidUTF8(true)) != nil ||
		e.Context.HTTP.Method == "" {
		return nil, errors.New("the event is not an API Gateway request of payload format 2.0")
	}
	body := []byte(e.Body)
	if e.Base64 {
		var err error
		if body, err = base64.StdEncoding.DecodeString(e.Body); err != nil {
			return nil, errors.New("the event has isBase64Encoded set, but its body is not base64")
		}
	}
	header := make(http.Header, len(e.Headers))
	for name, value := range e.Headers {
		header.Add(name, value)
	}
	return &http.Request{
		Method: e.Context.HTTP.Method, URL: &url.URL{Path: e.Path, RawQuery: e.Query},
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Host: header.Get("Host"), Header: header,
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}, nil
}

// keepInvalidText decodes a JSON string with invalid Unicode, such as a lone surrogate, into invalid UTF-8, so that the
// API refuses the request. The usual replacement by U+FFFD would silently alter a payload.
var keepInvalidText = json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, text *string) error {
	quoted, err := decoder.ReadValue()
	if err != nil || quoted.Kind() == 'n' {
		return err
	}
	if quoted.Kind() != '"' {
		return errors.New("not a string")
	}
	plain, err := jsontext.AppendUnquote(nil, quoted)
	if err != nil {
		plain = bytes.ReplaceAll(plain, []byte("\uFFFD"), []byte{0xFF})
	}
	*text = string(plain)
	return nil
})

type replyWriter struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (w *replyWriter) Header() http.Header { return w.header }

func (w *replyWriter) WriteHeader(status int) { w.status = cmp.Or(w.status, status) }

func (w *replyWriter) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.body.Write(p)
}
