package projectschema

import (
	"os"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/errand/errand/shared/project"
)

func TestTheSchemaAndTheReaderAgree(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(project.Schema()))
	must(err)
	compiler := jsonschema.NewCompiler()
	must(compiler.AddResource("project.schema.json", document))
	schema, err := compiler.Compile("project.schema.json")
	must(err)
	sample, err := os.ReadFile("../../../../../events/project.json")
	must(err)

	const zone, toTask = `"time_zone": "Europe/Berlin",`, `"task": { "queue": "default", "program": { "id": "echo", "version": "1" } }`
	for _, c := range []struct {
		old, with string
		valid     bool
	}{
		{`"project"`, `"$schema": "x", "project"`, true},
		{zone, `"overlap": "queue", "catch_up_ms": 0, "jitter_ms": 86400000,`, true},
		{`"data"`, `"correlation_key": "k", "attempt_timeout_ms": 60000, "retry_policy": {"max_attempts": 1, "retry_delay_ms": 0}, "data"`, true},
		{`"programs"`, `"queue": "q", "tenant_id": "t", "programs"`, true},
		{`"concurrency": 2`, `"paused": true`, true},
		{toTask, `"url": "https://example.com"`, true},
		{toTask, `"event_bus": "default"`, true},
		{`["failed"]`, `["pipeline_row"], "match": {"namespace": "n", "pipeline": "p", "row": {"a": 1}}`, true},
		{`"limits"`, `"limit"`, false},
		{zone, `"every_ms": 1000,`, false},
		{zone, `"overlap": "replace",`, false},
		{zone, `"jitter_ms": 86400001,`, false},
		{`"namespace": "billing",`, ``, false},
		{`"report"`, `"a report"`, false},
		{`"concurrency": 2`, `"concurrency": 101`, false},
		{`["failed"]`, `["lost"]`, false},
		{toTask, toTask + `, "event_bus": "default"`, false},
	} {
		before, after, found := strings.Cut(string(sample), c.old)
		file := before + c.with + after
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(file))
		must(err)
		_, readErr := project.Read([]byte(file))
		if schemaErr := schema.Validate(value); !found || (readErr == nil) != c.valid || (schemaErr == nil) != c.valid {
			t.Errorf("with %s, the reader says %v and the schema %v", c.with, readErr, schemaErr)
		}
	}
}
