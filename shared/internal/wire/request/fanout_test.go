package request_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

func fanOutWith(fields string) string { return "{" + scope + program + "," + fields + "}" }

func constructedFanOut(items ...string) *task.SubmitFanOut {
	return &task.SubmitFanOut{
		TenantID: "acme", Namespace: "billing", FanOut: task.FanOut{Queue: "default", Program: echo, Items: raw(items...)},
	}
}

func TestAFanOutIsTheSameFromJSONAndFromGo(t *testing.T) {
	want := constructedFanOut(`{"a":1.0,"b":2}`, "null")
	want.RetryPolicy, want.AttemptTimeoutMS = task.RetryPolicy{MaxAttempts: 3, RetryDelayMS: 5000}, 300_000
	want.Mode, want.MaxConcurrency = task.All, 1000
	const item = `{"b":2, "a":1e0}`
	wantValue(t, request.FanOut, fanOutWith(`"items":[`+item+`,null]`), want)

	got := constructedFanOut(item, "null")
	callers := got.Items
	if err := request.CheckFanOut(got); err != nil || !reflect.DeepEqual(got, want) || string(callers[0]) != item {
		t.Errorf("got %+v, %v, and the caller's items are %s", got, err, callers)
	}
}

func TestAFanOutHasBothSidesOfEachLimit(t *testing.T) {
	wantVerdicts(t, request.FanOut, []verdict{
		{fanOutWith(`"items":[]`), "/items", "at least one item"},
		{body: fanOutWith(`"items":` + list("0", 100_000))},
		{fanOutWith(`"items":` + list("0", 100_001)), "/items/100000", "at most 100000 items"},
		{body: fanOutWith(`"items":[0,` + text(1<<20) + "]")},
		{fanOutWith(`"items":[0,` + text(1<<20+1) + "]"), "/items/1", "over the limit"},
		{body: fanOutWith(`"pages":` + list(`"p"`, 512))},
		{fanOutWith(`"pages":` + list(`"p"`, 513)), "/pages/512", "at most 512 pages"},
		{fanOutWith(`"pages":["p",""]`), "/pages/1", "must not be empty"},
		{fanOutWith(`"pages":["p"],"items":[0]`), "/pages", "not both"},
		{fanOutWith(`"items":[0],"max_concurrency":0`), "/max_concurrency", "not 0"},
		{body: fanOutWith(`"items":[0],"max_concurrency":1`)},
		{body: fanOutWith(`"items":[0],"max_concurrency":10000`)},
		{fanOutWith(`"items":[0],"max_concurrency":10001`), "/max_concurrency", "not 10001"},
		{fanOutWith(`"items":[0],"max_failures":-1`), "/max_failures", "not -1"},
		{body: fanOutWith(`"items":[0],"max_failures":100000`)},
		{fanOutWith(`"items":[0],"max_failures":100001`), "/max_failures", "not 100001"},
		{body: fanOutWith(`"items":[0],"mode":"all_settled"`)},
		{fanOutWith(`"items":[0],"mode":"race","max_failures":1`), "/max_failures", "for the mode all"},
		{fanOutWith(`"items":[0],"mode":"any"`), "/mode", "all, all_settled or race"},
		{fanOutWith(`"items":[0],"attempt_timeout_ms":1`), "/attempt_timeout_ms", "not 1"},
	})
}

func TestABadItemOfAConstructedFanOutIsRefusedByPosition(t *testing.T) {
	wantRefusal(t, request.CheckFanOut(constructedFanOut("1", `{"a":[}`)), "/items/1/a/0", "invalid JSON")
	wantRefusal(t, request.CheckFanOut(constructedFanOut("1", "")), "/items/1", "required")
	wantRefusal(t, request.CheckFanOut(constructedFanOut(strings.Split(strings.Repeat("0", 100_001), "")...)), "/items/100000", "at most")

	unqueued := constructedFanOut("1")
	unqueued.Queue = ""
	wantRefusal(t, request.CheckFanOut(unqueued), "/queue", "must not be empty")
}

func TestTheItemsOfAFanOutMayAddUpTo256MiB(t *testing.T) {
	fanOut := constructedFanOut(text(1 << 20))
	fanOut.Items = append(slices.Repeat(fanOut.Items, 256), []byte("0"))
	wantRefusal(t, request.CheckFanOut(fanOut), "/items/256", "in all")
}

func TestAPageHoldsCanonicalItems(t *testing.T) {
	wantValue(t, request.Items, `{"items":[1e1,"\u0041"]}`, raw("10.0", `"A"`))
	wantVerdicts(t, request.Items, []verdict{{`{"items":[]}`, "/items", "at least one item"}})
}
