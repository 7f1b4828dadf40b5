package e2e

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"github.com/errand/errand/shared/task"
)

// sampleSubmissions says how each ends.
var sampleSubmissions = map[string]struct {
	attempt int
	result  string
}{
	"echo.json":           {1, `{"invoice":1042}`},
	"echo-reordered.json": {1, `{"invoice":1042}`},
	"count.json":          {1, `{"counted":5,"resumed_from":0}`},
	"fail-twice.json":     {3, `3`},
	"sleep.json":          {1, `{"ms":1000}`},
	"sum-squares.json":    {1, `385`},
}

func TestEverySampleEventIsRunByATest(t *testing.T) {
	lambdaEvents := []string{"lambda/api-submit.json", "lambda/schedule.json", "lambda/sqs-dispatch.json"}
	check(t, fs.WalkDir(os.DirFS(filepath.Join(checkout, "events")), ".", func(name string, entry fs.DirEntry, err error) error {
		_, submitted := sampleSubmissions[name]
		// The account monitor's files and the project file are run by the tests of the command line.
		elsewhere := strings.HasPrefix(name, "account-monitor") || name == "project.json"
		if err == nil && !entry.IsDir() && !submitted && !slices.Contains(lambdaEvents, name) && !elsewhere {
			t.Errorf("no test runs events/%s", name)
		}
		return err
	}))
}

func TestTheSampleSubmissionsSucceed(t *testing.T) {
	d := deploy(t)
	ids := map[string]string{}
	for name := range sampleSubmissions {
		event := decode[events.APIGatewayV2HTTPRequest](t, d.sampleRequest())
		event.Body = string(readEvent(t, name))
		_, _, body := d.request(must(json.Marshal(event)).in(t))
		if ids[name] = decode[task.Task](t, body).TaskID; ids[name] == "" {
			t.Fatalf("%s is refused: %s", name, body)
		}
	}
	for name, want := range sampleSubmissions {
		expectSuccess(t, d.finish(ids[name]), want.attempt, want.result)
	}
	if ids["echo.json"] != ids["echo-reordered.json"] {
		t.Error("the order of keys made another task")
	}
}

func TestTheSampleLambdaEventsRunATask(t *testing.T) {
	d := deploy(t)
	status, _, body := d.request(d.sampleRequest())
	if status != http.StatusCreated {
		t.Fatalf("the API answers %d: %s", status, body)
	}
	reply := decode[events.SQSEventResponse](t, must(d.worker.invoke(readEvent(t, "lambda/sqs-dispatch.json"))).in(t))
	if len(reply.BatchItemFailures) > 0 {
		t.Errorf("the worker left %+v", reply.BatchItemFailures)
	}
	expectSuccess(t, d.get(decode[task.Task](t, body).TaskID), 1, `{"invoice":1042}`)
	if report := d.sweep(); report.Visited > 0 {
		t.Errorf("a sweep after the task ended found %+v", report)
	}
}

func (d *deployment) sampleRequest() []byte {
	return bytes.Replace(readEvent(d.t, "lambda/api-submit.json"), []byte("YOUR-TOKEN"), []byte(d.token), 1)
}
