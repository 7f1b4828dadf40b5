package api

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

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

// documentRouter finds operations in a copy of the document whose objects are
// closed. Clients must tolerate a field that is not described; our tests must not.
var documentRouter = sync.OnceValues(func() (routers.Router, error) {
	document, err := openapi3.NewLoader().LoadFromData(openAPI)
	if err != nil {
		return nil, err
	}
	for _, schema := range document.Components.Schemas {
		closeObject(schema.Value)
	}
	for _, item := range document.Paths.Map() {
		for _, operation := range item.Operations() {
			for _, reply := range operation.Responses.Map() {
				if media := reply.Value.Content["application/json"]; media != nil {
					closeObject(media.Schema.Value)
				}
			}
		}
	}
	return legacy.NewRouter(document)
})

func closeObject(schema *openapi3.Schema) {
	if len(schema.Properties) > 0 {
		schema.AdditionalProperties.Has = new(false)
	}
}

// describeRequest finds a request's operation. The input's Route is nil if there is none.
func describeRequest(request *http.Request, body string) (*openapi3filter.RequestValidationInput, error) {
	router, err := documentRouter()
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Body, request.GetBody = io.NopCloser(strings.NewReader(body)), nil
	request.Header.Set("Content-Type", "application/json") // The service ignores it.
	if request.Method == http.MethodHead {
		request.Method = http.MethodGet
	}
	input := &openapi3filter.RequestValidationInput{Request: request, Options: filterOptions}
	// The router takes a path with a slash at its end for the one without.
	if found, parameters, err := router.FindRoute(request); err == nil && segments(found.Path) == segments(request.URL.Path) {
		input.Route, input.PathParams = found, parameters
	}
	return input, nil
}

func segments(path string) int { return strings.Count(path, "/") }

// checkRequest holds a request that the service accepted to the document.
func checkRequest(request *http.Request, body string) error {
	input, err := describeRequest(request, body)
	if err != nil {
		return err
	}
	return openapi3filter.ValidateRequest(request.Context(), input)
}

func checkReply(request *http.Request, got response) error {
	input, err := describeRequest(request, "")
	switch {
	case err != nil:
		return err
	case input.Route == nil && slices.Contains([]int{403, 404, 405}, got.status):
		return nil
	case input.Route == nil:
		return fmt.Errorf("the document has no such operation")
	case input.Route.Operation.Responses.Status(got.status) == nil && !slices.Contains(commonStatuses, got.status):
		return fmt.Errorf("the document does not give %s this status", input.Route.Operation.OperationID)
	case request.Method == http.MethodHead:
		return nil
	}
	return openapi3filter.ValidateResponse(request.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Options: filterOptions,
		Status: got.status, Header: got.header, Body: io.NopCloser(strings.NewReader(got.body)),
	})
}
