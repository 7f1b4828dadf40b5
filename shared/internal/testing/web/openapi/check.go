package main

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
)

// commonStatuses are those that the document's default response stands for.
var commonStatuses = []int{400, 401, 403, 413, 429, 500, 503}

var filterOptions = &openapi3filter.Options{
	AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true, SkipSettingDefaults: true,
}

// exchange asks for a check of a request or, if Status is set, of the reply to it. The API's tests have a copy of this type.
type exchange struct {
	Method, URL         string
	Header, ReplyHeader http.Header
	Body, ReplyBody     string
	Status              int
}

// checkExchanges answers each exchange with how it departs from the document, or with "". Both directions use gob.
func checkExchanges(in io.Reader, out io.Writer) error {
	router, err := strictRouter()
	if err != nil {
		return err
	}
	for decoder, encoder := gob.NewDecoder(in), gob.NewEncoder(out); ; {
		e, verdict := exchange{Header: http.Header{}}, ""
		if err := decoder.Decode(&e); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := e.check(router); err != nil {
			verdict = err.Error()
		}
		if err := encoder.Encode(verdict); err != nil {
			return err
		}
	}
}

// strictRouter finds operations in a copy of the document that forbids fields it does not describe.
// Clients must tolerate such a field, but our tests must not.
func strictRouter() (routers.Router, error) {
	document, err := openapi3.NewLoader().LoadFromFile(documentPath)
	if err != nil {
		return nil, err
	}
	for _, schema := range document.Components.Schemas {
		forbidOtherFields(schema.Value)
	}
	for _, item := range document.Paths.Map() {
		for _, operation := range item.Operations() {
			for _, reply := range operation.Responses.Map() {
				if media := reply.Value.Content["application/json"]; media != nil {
					forbidOtherFields(media.Schema.Value)
				}
			}
		}
	}
	return legacy.NewRouter(document)
}

func forbidOtherFields(schema *openapi3.Schema) {
	if len(schema.Properties) > 0 {
		schema.AdditionalProperties.Has = new(false)
	}
}

func (e exchange) check(router routers.Router) error {
	request, err := http.NewRequest(e.Method, e.URL, strings.NewReader(e.Body))
	if err != nil {
		return err
	}
	request.Header = e.Header
	request.Header.Set("Content-Type", "application/json") // The service ignores it.
	if e.Method == http.MethodHead {
		request.Method = http.MethodGet
	}
	route, parameters, err := router.FindRoute(request)
	// The router takes a path with a slash at its end for the one without.
	found := err == nil && strings.Count(route.Path, "/") == strings.Count(request.URL.Path, "/")
	input := &openapi3filter.RequestValidationInput{Request: request, Options: filterOptions, Route: route, PathParams: parameters}
	switch {
	case !found && slices.Contains([]int{403, 404, 405}, e.Status):
		return nil
	case !found:
		return errors.New("the document has no such operation")
	case e.Status == 0:
		return openapi3filter.ValidateRequest(request.Context(), input)
	case route.Operation.Responses.Status(e.Status) == nil && !slices.Contains(commonStatuses, e.Status):
		return fmt.Errorf("the document does not give %s this status", route.Operation.OperationID)
	case e.Method == http.MethodHead:
		return nil
	}
	return openapi3filter.ValidateResponse(request.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Options: filterOptions,
		Status: e.Status, Header: e.ReplyHeader, Body: io.NopCloser(strings.NewReader(e.ReplyBody)),
	})
}
