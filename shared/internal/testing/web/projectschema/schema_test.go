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
	worker := func(fields string) string { return `"workers": {"default": {` + fields + `}}, "project"` }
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
		{`"project"`, `"queues": {"q": {"heartbeat_window_ms": 1000, "priorities": true}, "r": {"untracked": true}}, "project"`, true},
		{`"project"`, worker(`"runtime": "python3.14", "main": "m.py", "dir": "d", "install": "i", "build": "b", "command": "c"`), true},
		{`"project"`, worker(`"runtime": "go", "timeout_ms": 70000, "memory_mb": 128, "batch_size": 1, "max_concurrency": 2`), true},
		{`"project"`, worker(`"runtime": "external", "environment": {"MODE": "live"}`), true},
		{`"project"`, worker(`"runtime": "nodejs24.x"`), false},
		{`"project"`, worker(`"runtime": "python3.9", "main": "m.py"`), false},
		{`"project"`, worker(`"runtime": "go", "timeout_ms": 70001`), false},
		{`"project"`, worker(`"runtime": "go", "environment": {"ERRAND_URL": ""}`), false},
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
