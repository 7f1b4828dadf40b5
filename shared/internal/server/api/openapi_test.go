package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// routeName is a route as the document and the tests spell it.
func routeName(r route) string { return r.method + " " + strings.TrimSuffix(r.path, "{$}") }

// outline is what both the route table and the document say of a route.
func outline(name string, roles, query []string, public, body, idempotent bool) string {
	return fmt.Sprintf("%s roles=%v query=%v public=%t body=%t idempotent=%t",
		name, slices.Sorted(slices.Values(roles)), slices.Sorted(slices.Values(query)), public, body, idempotent)
}

// documentedRoutes outlines each operation of the document that the service serves.
func documentedRoutes(t *testing.T) (outlines []string) {
	type parameter struct {
		Ref  string `json:"$ref"`
		Name string `json:"name"`
		In   string `json:"in"`
	}
	document := bodyOf[struct {
		Paths      map[string]map[string]jsontext.Value `json:"paths"`
		Components struct {
			Parameters map[string]parameter `json:"parameters"`
		} `json:"components"`
	}](start(t).get("/openapi.json"), http.StatusOK)
	for route, item := range document.Paths {
		delete(item, "parameters") // Those of the path itself.
		for method, text := range item {
			var operation struct {
				Roles      []string    `json:"x-roles"`
				Parameters []parameter `json:"parameters"`
				Security   *[]struct{} `json:"security"`
				Body       *struct{}   `json:"requestBody"`
			}
			if err := json.Unmarshal(text, &operation); err != nil {
				t.Fatal(err)
			}
			names := map[string][]string{}
			for _, p := range operation.Parameters {
				if p.Ref != "" {
					p = document.Components.Parameters[path.Base(p.Ref)]
				}
				names[p.In] = append(names[p.In], p.Name)
			}
			public := operation.Security != nil && len(*operation.Security) == 0
			outlines = append(outlines, outline(strings.ToUpper(method)+" "+route, operation.Roles, names["query"],
				public, operation.Body != nil, slices.Contains(names["header"], "Idempotency-Key")))
		}
	}
	return outlines
}

func TestTheDocumentHasExactlyTheRoutesWithTheirRolesAndParameters(t *testing.T) {
	documented := documentedRoutes(t)
	var served []string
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
