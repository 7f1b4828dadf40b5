package request_test

import (
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/wire/request"
)

func batchItem(data, more string) string {
	return `{"task":{` + scope + program + `,"data":` + data + "}" + more + "}"
}

func TestABadItemOfABatchHurtsOnlyItself(t *testing.T) {
	bad := []verdict{
		{batchItem(`{"a":1,"a":2}`, ""), "/items/0/task/data/a", "duplicate key"},
		{batchItem("\"\xff\"", ""), "/items/1/task/data", "invalid UTF-8"},
		{batchItem(`"\ud800"`, ""), "/items/2/task/data", "surrogate"},
		{batchItem("1", `,"idempotency_key":""`), "/items/3/idempotency_key", "must not be empty"},
		{batchItem("1", `,"run_at":"soon"`), "/items/4/run_at", "RFC 3339"},
		{batchItem("1", `,"colour":1`), "/items/5/colour", "unknown field"},
		{"{}", "/items/6/task", "required"},
		{"7", "/items/7", "expected an object"},
	}
	var parts []string
	for _, v := range bad {
		parts = append(parts, v.body)
	}
	parts = append(parts,
		batchItem("1e0", `,"idempotency_key":"k","run_at":"2030-01-31T09:00:00Z"`),
		batchItem("2", `,"idempotency_key":null,"run_at":null`))
	items, err := request.Batch([]byte(`{"items":[` + strings.Join(parts, ",") + "]}"))
	if err != nil || len(items) != len(parts) {
		t.Fatalf("got %d items, %v", len(items), err)
	}
	for i, v := range bad {
		wantRefusal(t, items[i].Problem, v.pointer, v.cause)
	}
	keyed, plain := items[len(bad)], items[len(bad)+1]
	runAt := time.Date(2030, 1, 31, 9, 0, 0, 0, time.UTC)
	if keyed.Problem != nil || string(keyed.Task.Data) != "1.0" || keyed.IdempotencyKey != "k" || !keyed.RunAt.Equal(runAt) {
		t.Errorf("got %+v", keyed)
	}
	if plain.Problem != nil || string(plain.Task.Data) != "2" || plain.IdempotencyKey != "" || !plain.RunAt.IsZero() {
		t.Errorf("got %+v", plain)
	}
}

func TestABatchHoldsUpTo500Items(t *testing.T) {
	wantVerdicts(t, request.Batch, []verdict{
		{body: `{"items":` + list(batchItem("1", ""), 500) + "}"},
		{`{"items":` + list(batchItem("1", ""), 501) + "}", "/items/500", "at most 500"},
	})
}
