package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json"

	"github.com/errand/errand/shared/task"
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

func loadDocument(t *testing.T) (document *openapi3.T, text []byte) {
	t.Chdir("..")
	text = must(os.ReadFile(documentPath))(t)
	return must(openapi3.NewLoader().LoadFromData(text))(t), text
}

func TestTheDocumentIsItsSourcesJoined(t *testing.T) {
	if _, text := loadDocument(t); !bytes.Equal(text, must(joinSources())(t)) {
		t.Error("openapi.json is out of date: run go generate ./shared/internal/server/api")
	}
}

func TestTheDocumentIsValidOpenAPI31(t *testing.T) {
	document, text := loadDocument(t)
	if err := document.Validate(t.Context()); err != nil || !document.IsOpenAPI31OrLater() {
		t.Errorf("version %s: %v", document.OpenAPI, err)
	}
	for name := range document.Components.Schemas {
		if !bytes.Contains(text, []byte(`"#/components/schemas/`+name+`"`)) {
			t.Errorf("nothing uses the schema %s", name)
		}
	}
}

func TestTheFrameSchemaAcceptsWhatTheCodecWrites(t *testing.T) {
	document, _ := loadDocument(t)
	schema := document.Components.Schemas["DispatchRequest"].Value
	var frame object
	sent := task.DispatchRequest{ActivityType: "echo", WorkflowID: "00000000-0000-8000-8000-000000000000", Input: []byte("\x00\xff")}
	written := must(sent.MarshalJSON())(t)
	if err := json.Unmarshal(written, &frame); err != nil {
		t.Fatal(err)
	}
	if len(frame) != len(schema.Properties) {
		t.Errorf("the frame has %d fields and its schema %d", len(frame), len(schema.Properties))
	}
	if err := schema.VisitJSON(frame, openapi3.EnableJSONSchema2020()); err != nil {
		t.Error(err)
	}
}
