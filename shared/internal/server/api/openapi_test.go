package api

import (
	"bytes"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v4"

	"github.com/errand/errand/shared/task"
)

var update = flag.Bool("update", false, "write openapi.json from the files of ./openapi")

// object is a part of the document, whose shape only the OpenAPI validator knows.
type object = map[string]any

// join adds part to whole. Only the sections, and those of components, may be in several parts.
func join(whole, part object, at string) error {
	for name, value := range part {
		existing, repeated := whole[name]
		if !repeated {
			whole[name] = value
			continue
		}
		into, intoObject := existing.(object)
		from, fromObject := value.(object)
		if !intoObject || !fromObject || at != "" && at != "/components" {
			return fmt.Errorf("%s/%s is defined twice", at, name)
		}
		if err := join(into, from, at+"/"+name); err != nil {
			return err
		}
	}
	return nil
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestTheServedDocumentIsItsSourcesJoined(t *testing.T) {
	whole := object{}
	for _, name := range must(filepath.Glob("openapi/*.yaml"))(t) {
		var part object
		err := yaml.Unmarshal(must(os.ReadFile(name))(t), &part)
		if err == nil {
			err = join(whole, part, "")
		}
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
	}
	joined := append(must(json.Marshal(whole, json.Deterministic(true)))(t), '\n')
	if *update {
		if err := os.WriteFile("openapi.json", joined, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if start(t).get("/openapi.json").want(http.StatusOK).body != string(joined) {
		t.Error("openapi.json is out of date: run go generate ./shared/internal/server/api")
	}
}

func loadDocument(t *testing.T) *openapi3.T {
	return must(openapi3.NewLoader().LoadFromData(openAPI))(t)
}

func TestTheDocumentIsValidOpenAPI31(t *testing.T) {
	document := loadDocument(t)
	if err := document.Validate(t.Context()); err != nil || !document.IsOpenAPI31OrLater() {
		t.Errorf("version %s: %v", document.OpenAPI, err)
	}
	for name := range document.Components.Schemas {
		if !bytes.Contains(openAPI, []byte(`"#/components/schemas/`+name+`"`)) {
			t.Errorf("nothing uses the schema %s", name)
		}
	}
}

// routeName is a route as the document and the tests spell it.
func routeName(r route) string { return r.method + " " + strings.TrimSuffix(r.path, "{$}") }

// outline is what both the route table and the document say of a route.
func outline(name string, roles, query []string, public, body, idempotent bool) string {
	return fmt.Sprintf("%s roles=%v query=%v public=%t body=%t idempotent=%t",
		name, slices.Sorted(slices.Values(roles)), slices.Sorted(slices.Values(query)), public, body, idempotent)
}

func outlineOperation(t *testing.T, name string, operation *openapi3.Operation) string {
	var roles, query []string
	if err := json.Unmarshal(must(json.Marshal(operation.Extensions["x-roles"]))(t), &roles); err != nil {
		t.Fatal(err)
	}
	for _, parameter := range operation.Parameters {
		if parameter.Value.In == openapi3.ParameterInQuery {
			query = append(query, parameter.Value.Name)
		}
	}
	public := operation.Security != nil && len(*operation.Security) == 0
	idempotent := operation.Parameters.GetByInAndName(openapi3.ParameterInHeader, "Idempotency-Key") != nil
	return outline(name, roles, query, public, operation.RequestBody != nil, idempotent)
}

func TestTheDocumentHasExactlyTheRoutesWithTheirRolesAndParameters(t *testing.T) {
	var documented, served []string
	for path, item := range loadDocument(t).Paths.Map() {
		for method, operation := range item.Operations() {
			documented = append(documented, outlineOperation(t, method+" "+path, operation))
		}
	}
	for _, r := range new(server).routes() {
		var roles []string
		for _, role := range r.allow.roles {
			roles = append(roles, string(role))
		}
		served = append(served, outline(routeName(r), roles, r.query, r.allow.public, r.body, r.idempotent))
	}
	for _, line := range served {
		if !slices.Contains(documented, line) {
			t.Errorf("served, but not in the document: %s", line)
		}
	}
	for _, line := range documented {
		if !slices.Contains(served, line) {
			t.Errorf("in the document, but not served: %s", line)
		}
	}
}

func TestTheManualListsEveryRoute(t *testing.T) {
	manual := string(must(os.ReadFile("../../../../docs/api.md"))(t))
	for _, r := range new(server).routes() {
		if !strings.Contains(manual, "`"+routeName(r)+"`") {
			t.Errorf("docs/api.md does not list %s", routeName(r))
		}
	}
}

func TestTrafficThatDepartsFromTheDocumentIsNoticed(t *testing.T) {
	s := start(t)
	path := taskPath(s.submit(submission("1")))
	good := s.get(path)
	changed := func(old, replacement string) response {
		bad := good
		bad.body = strings.Replace(good.body, old, replacement, 1)
		return bad
	}
	for name, bad := range map[string]response{
		"an undescribed field":  changed(`{`, `{"colour":"red",`),
		"a missing field":       changed(`"attempt":0,`, ``),
		"a wrong type":          changed(`"attempt":0`, `"attempt":"0"`),
		"a wrong nested value":  changed(`"max_attempts":3`, `"max_attempts":0`),
		"an undescribed status": {status: http.StatusConflict, header: good.header, body: good.body},
	} {
		if checkReply(httptest.NewRequest(http.MethodGet, path, nil), bad) == nil {
			t.Errorf("%s passed", name)
		}
	}
	if checkReply(httptest.NewRequest(http.MethodGet, "/v1/undescribed", nil), good) == nil {
		t.Error("an undescribed route passed")
	}
	if checkRequest(httptest.NewRequest(http.MethodPost, "/v1/tasks", nil), submission(`1,"colour":"red"`)) == nil {
		t.Error("an undescribed field of a request passed")
	}
}

func TestTheFrameSchemaAcceptsWhatTheCodecWrites(t *testing.T) {
	schema := loadDocument(t).Components.Schemas["DispatchRequest"].Value
	var frame object
	written := must(task.DispatchRequest{ActivityType: "echo", WorkflowID: unknownID, Input: []byte("\x00\xff")}.MarshalJSON())(t)
	if err := json.Unmarshal(written, &frame); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "members", len(frame), len(schema.Properties))
	if err := schema.VisitJSON(frame, openapi3.EnableJSONSchema2020()); err != nil {
		t.Error(err)
	}
}
