package process_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

var (
	digest      = strings.Repeat("ab", 32)
	roots       = `"import_roots_sha256":["` + digest + `"]`
	environment = `"python_environment":{"version":1,"executable":"bin/python3","handler":"totals:handle",` +
		`"runtime_sha256":"` + digest + `",` + roots + `},`
	priceColumn = `{"name":"price","nullable":true,"data_type":{"type":"decimal128","precision":10,"scale":0}}`

	// fullManifest has every field, in canonical spelling.
	fullManifest = `{"version":1,"protocol_version":1,"runtime":"remote_python","function_id":"totals",` +
		`"pipeline_state_id":"totals_v1","implementation_digest":"` + digest + `",` + environment +
		`"input_schema":[{"name":"id","nullable":false,"data_type":{"type":"utf8"}},` + priceColumn + `,` +
		`{"name":"ts","nullable":false,"data_type":{"type":"timestamp_microsecond_utc"}}],` +
		`"output_schema":[{"name":"at","nullable":false,"data_type":{"type":"timestamp_microsecond_utc"}}],` +
		`"key_columns":["id"],"partitioning_abi":2,"event_time_column":"ts","output_event_time_column":"at",` +
		`"late_event_policy":"reject","input_changelog":"append_only","output_changelog":"append_only",` +
		`"value_state_name":"total","state_codec_version":2,"timer_names":["flush"],"determinism":"replay_safe",` +
		`"limits":{"max_keys":11,"max_timers":12,"max_state_bytes":13,"max_batch_rows":14,"max_input_rows":15,` +
		`"max_input_bytes":16,"max_output_rows":17,"max_output_bytes":18,"max_timer_callbacks_per_step":19}}`
)

// edited applies pairs of old and new text to the full manifest.
func edited(t *testing.T, pairs ...string) []byte {
	t.Helper()
	manifest := fullManifest
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(manifest, pairs[i]) {
			t.Fatalf("the manifest has no %s", pairs[i])
		}
		manifest = strings.Replace(manifest, pairs[i], pairs[i+1], 1)
	}
	return []byte(manifest)
}

func list(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func columns(n int) string {
	return list(n, `{"name":"c%d","nullable":true,"data_type":{"type":"int8"}}`)
}

func importRoots(n int) string { return `"import_roots_sha256":[` + list(n, `"%064x"`) + `]` }

func idFillingManifestTo(size int) string {
	return `"totals` + strings.Repeat("x", size-len(fullManifest)) + `"`
}

func reencoded(t testing.TB, manifest []byte) []byte {
	t.Helper()
	d, err := process.FromManifestJSON(manifest)
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := d.ToManifestJSON()
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func wantRefusal(t *testing.T, err error, pointer, detail string) {
	t.Helper()
	problem, ok := errors.AsType[*task.Problem](err)
	if !ok || problem.Code != task.ErrInvalidInput || problem.Pointer != pointer || !strings.Contains(problem.Detail, detail) {
		t.Errorf("got %v, want invalid_input at %q with %q", err, pointer, detail)
	}
}

func TestPublicManifestsRoundTripByteForByte(t *testing.T) {
	corpus := os.Getenv("ERRAND_TEST_CORPUS")
	if corpus == "" {
		t.Skip("ERRAND_TEST_CORPUS is not set")
	}
	for _, name := range []string{"process_account.manifest.json", "process_python.manifest.json"} {
		manifest, err := os.ReadFile(filepath.Join(corpus, name))
		if err != nil {
			t.Fatal(err)
		}
		if got := reencoded(t, manifest); !bytes.Equal(got, bytes.TrimSuffix(manifest, []byte("\n"))) {
			t.Errorf("%s became %s", name, got)
		}
	}
}

func TestAdmittedManifestsRoundTrip(t *testing.T) {
	for name, edits := range map[string][]string{
		"every field":             nil,
		"Go":                      {"remote_python", "trusted_native_go", environment, ""},
		"native Rust":             {"remote_python", "trusted_native_rust", environment, ""},
		"remote Rust":             {"remote_python", "remote_rust", environment, ""},
		"unpinned Python":         {"replay_safe", "undeclared", environment, ""},
		"no timers":               {`["flush"]`, `[]`, `"max_timers":12`, `"max_timers":0`},
		"the largest limit":       {`"max_keys":11`, `"max_keys":9223372036854775807`},
		"256 columns":             {priceColumn, columns(254)},
		"16 import roots":         {roots, importRoots(16)},
		"precision 1":             {`"precision":10`, `"precision":1`},
		"precision and scale 38":  {`"precision":10,"scale":0`, `"precision":38,"scale":38`},
		"the lowest scale":        {`"scale":0`, `"scale":-128`},
		"a time among the keys":   {`["id"]`, `["ts","id"]`},
		"names differing in case": {`"price"`, `"ID"`},
		"the fewest escapes":      {`"totals"`, `"<é>/\"\\\n\u001f` + "\u2028\x7f" + `"`},
		"65,536 bytes":            {`"totals"`, idFillingManifestTo(process.MaxManifestBytes)},
	} {
		t.Run(name, func(t *testing.T) {
			manifest := edited(t, edits...)
			if got := reencoded(t, manifest); !bytes.Equal(got, manifest) {
				t.Errorf("got  %s\nwant %s", got, manifest)
			}
		})
	}
}

func TestOrderSpacingAndDigestCaseDoNotChangeTheHash(t *testing.T) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(edited(t, digest, strings.ToUpper(digest)), &fields); err != nil {
		t.Fatal(err)
	}
	sorted, err := json.MarshalIndent(fields, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	var d process.ProcessFunctionDescriptor
	if err := json.Unmarshal(sorted, &d); err != nil {
		t.Fatal(err)
	}
	want := fmt.Sprintf("%x", sha256.Sum256([]byte(fullManifest)))
	if got, err := d.ManifestSHA256(); got != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	if fmt.Sprint(d.Limits) != "{11 12 13 14 15 16 17 18 19}" {
		t.Errorf("got the limits %+v", d.Limits)
	}
}

func TestEachBrokenRuleIsRefusedByName(t *testing.T) {
	const (
		env   = "/python_environment"
		price = "/input_schema/1"
	)
	for _, c := range []struct{ old, replacement, pointer, detail string }{
		{`{"version":1`, `{"version":2`, "/version", "only 1"},
		{`{"version":1`, `{"version":1.0`, "/version", "integer"},
		{`{"version":1`, `{"version":1,"version":1`, "/version", "duplicate"},
		{`{"version":1`, `{"version":1,"Runtime":1`, "/Runtime", "unknown"},
		{`"protocol_version":1`, `"protocol_version":0`, "/protocol_version", "only 1"},
		{`"partitioning_abi":2`, `"partitioning_abi":1`, "/partitioning_abi", "only 2"},
		{`"state_codec_version":2`, `"state_codec_version":3`, "/state_codec_version", "only 2"},
		{`"reject"`, `"drop"`, "/late_event_policy", `only "reject"`},
		{`"input_changelog":"append_only"`, `"input_changelog":"upsert"`, "/input_changelog", "append_only"},
		{`"output_changelog":"append_only"`, `"output_changelog":"upsert"`, "/output_changelog", "append_only"},
		{"remote_python", "wasm", "/runtime", `"wasm" is not supported`},
		{"replay_safe", "always", "/determinism", `"always" is not supported`},
		{`"totals"`, `""`, "/function_id", "empty"},
		{`"totals"`, `"\ud800"`, "/function_id", "surrogate"},
		{`"totals_v1"`, `""`, "/pipeline_state_id", "empty"},
		{`"total"`, `""`, "/value_state_name", "empty"},
		{digest, digest[1:], "/implementation_digest", "64 hex"},
		{digest, digest + "0", "/implementation_digest", "64 hex"},
		{digest, "g" + digest[1:], "/implementation_digest", "64 hex"},
		{`"totals"`, idFillingManifestTo(process.MaxManifestBytes + 1), "", "65537 bytes"},
		{`:19}}`, `:19}}{}`, "", "after"},

		{"remote_python", "trusted_native_go", env, "only with the runtime"},
		{environment, "", env, "required"},
		{environment, `"python_environment":null,`, env, "object"},
		{`{"version":1,"executable"`, `{"version":2,"executable"`, env + "/version", "only 1"},
		{`"executable"`, `"site":true,"executable"`, env + "/site", "unknown"},
		{`"handler":"totals:handle",`, ``, env + "/handler", "required"},
		{"bin/python3", "/bin/python3", env + "/executable", "clean relative"},
		{"bin/python3", "../python3", env + "/executable", "clean relative"},
		{"bin/python3", "bin//python3", env + "/executable", "clean relative"},
		{"bin/python3", `bin\\python3`, env + "/executable", "clean relative"},
		{"bin/python3", ".", env + "/executable", "clean relative"},
		{"bin/python3", "", env + "/executable", "clean relative"},
		{"totals:handle", "totals", env + "/handler", "MODULE:FUNCTION"},
		{"totals:handle", "a.totals:handle", env + "/handler", "MODULE:FUNCTION"},
		{"totals:handle", "totals:1st", env + "/handler", "MODULE:FUNCTION"},
		{`"runtime_sha256":"a`, `"runtime_sha256":"A`, env + "/runtime_sha256", "lower-case"},
		{`_sha256":["a`, `_sha256":["A`, env + "/import_roots_sha256/0", "lower-case"},
		{roots, importRoots(0), env + "/import_roots_sha256", "1 to 16"},
		{roots, importRoots(17), env + "/import_roots_sha256", "1 to 16"},

		{priceColumn, columns(255), "/input_schema", "257 columns"},
		{`"output_schema":[`, `"output_schema":[` + columns(256) + ",", "/output_schema", "257 columns"},
		{`"price"`, `"id"`, price + "/name", "twice"},
		{`"price"`, `""`, price + "/name", "empty"},
		{`"price"`, `"_op"`, price + "/name", "reserved"},
		{`"price"`, `"__OP"`, price + "/name", "reserved"},
		{`"price"`, `"__Weight"`, price + "/name", "reserved"},
		{`"nullable":true,`, ``, price + "/nullable", "required"},
		{`"nullable":true`, `"nullable":true,"metadata":{}`, price + "/metadata", "unknown"},
		{`"utf8"`, `"uint8"`, "/input_schema/0/data_type/type", `"uint8" is not supported`},
		{`"utf8"`, `"utf8","scale":0`, "/input_schema/0/data_type", "no other type"},
		{`"scale":0`, `"scale":0,"unit":"s"`, price + "/data_type/unit", "unknown"},
		{`,"scale":0`, ``, price + "/data_type", "needs both"},
		{`"precision":10`, `"precision":0`, price + "/data_type/precision", "1 to 38"},
		{`"precision":10`, `"precision":39`, price + "/data_type/precision", "1 to 38"},
		{`"scale":0`, `"scale":11`, price + "/data_type/scale", "the precision, 10"},
		{`"scale":0`, `"scale":-129`, price + "/data_type/scale", "-128"},

		{`["id"]`, `[]`, "/key_columns", "at least one"},
		{`["id"]`, `["id","id"]`, "/key_columns/1", "twice"},
		{`["id"]`, `["at"]`, "/key_columns/0", `no column "at"`},
		{`["id"]`, `["price"]`, "/key_columns/0", "nullable"},
		{`"utf8"`, `"float32"`, "/key_columns/0", "float"},
		{`"utf8"`, `"float64"`, "/key_columns/0", "float"},
		{`"event_time_column":"ts"`, `"event_time_column":"at"`, "/event_time_column", "no column"},
		{`"event_time_column":"ts"`, `"event_time_column":"id"`, "/event_time_column", "must have the type"},
		{`"ts","nullable":false`, `"ts","nullable":true`, "/event_time_column", "nullable"},
		{`_time_column":"at"`, `_time_column":"ts"`, "/output_event_time_column", "no column"},
		{`"at","nullable":false`, `"at","nullable":true`, "/output_event_time_column", "nullable"},
		{`["flush"]`, `["flush","flush"]`, "/timer_names/1", "twice"},
		{`["flush"]`, `[""]`, "/timer_names/0", "empty"},
		{`["flush"]`, `null`, "/timer_names", "array"},

		{`"max_timers":12,`, ``, "/limits/max_timers", "required"},
		{`"max_keys":11`, `"max_keys":11,"max_cpu":1`, "/limits/max_cpu", "unknown"},
		{`:11`, `:0`, "/limits/max_keys", "at least 1"},
		{`:12`, `:-1`, "/limits/max_timers", "at least 0"},
		{`:13`, `:0`, "/limits/max_state_bytes", "at least 1"},
		{`:14`, `:0`, "/limits/max_batch_rows", "at least 1"},
		{`:15`, `:0`, "/limits/max_input_rows", "at least 1"},
		{`:16`, `:0`, "/limits/max_input_bytes", "at least 1"},
		{`:17`, `:0`, "/limits/max_output_rows", "at least 1"},
		{`:18`, `:0`, "/limits/max_output_bytes", "at least 1"},
		{`:19`, `:0`, "/limits/max_timer_callbacks_per_step", "at least 1"},
	} {
		t.Run(c.pointer+" "+c.detail, func(t *testing.T) {
			_, err := process.FromManifestJSON(edited(t, c.old, c.replacement))
			wantRefusal(t, err, c.pointer, c.detail)
		})
	}
}

func TestEveryFieldIsRequired(t *testing.T) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(fullManifest), &fields); err != nil {
		t.Fatal(err)
	}
	for name, value := range fields {
		manifest := edited(t, `"`+name+`":`+string(value), "")
		manifest = []byte(strings.NewReplacer(",,", ",", "{,", "{", ",}", "}").Replace(string(manifest)))
		_, err := process.FromManifestJSON(manifest)
		wantRefusal(t, err, "/"+name, "required")
	}
}

func TestAConstructedDescriptorIsCheckedBeforeItIsWritten(t *testing.T) {
	for _, c := range []struct {
		change          func(*process.ProcessFunctionDescriptor)
		pointer, detail string
	}{
		{func(d *process.ProcessFunctionDescriptor) { d.FunctionID = "\xff" }, "/function_id", "UTF-8"},
		{func(d *process.ProcessFunctionDescriptor) { d.InputSchema[0].DataType.Scale = 2 }, "/input_schema/0/data_type", "only decimal128"},
		{func(d *process.ProcessFunctionDescriptor) { d.FunctionID = strings.Repeat("\x00", 11_000) }, "", "at most 65536"},
	} {
		d, err := process.FromManifestJSON([]byte(fullManifest))
		if err != nil {
			t.Fatal(err)
		}
		c.change(d)
		_, err = d.ToManifestJSON()
		wantRefusal(t, err, c.pointer, c.detail)
	}
}

func FuzzFromManifestJSON(f *testing.F) {
	f.Add([]byte(fullManifest))
	f.Add([]byte(strings.NewReplacer(environment, "", "remote_python", "trusted_native_go").Replace(fullManifest)))
	f.Fuzz(func(t *testing.T, manifest []byte) {
		first, err := process.FromManifestJSON(manifest)
		if err != nil {
			if !errors.Is(err, task.ErrInvalidInput) {
				t.Fatalf("the refusal is no problem: %v", err)
			}
			return
		}
		second, err := process.FromManifestJSON(reencoded(t, manifest))
		if err != nil || !reflect.DeepEqual(first, second) || !json.Valid(manifest) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
