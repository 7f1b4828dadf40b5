package examples_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/local"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/worker"
)

const (
	goManifest     = "../../events/account-monitor.manifest.json"
	pythonManifest = "../../events/account-monitor-python.manifest.json"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readDescriptor(t *testing.T, path string) process.ProcessFunctionDescriptor {
	t.Helper()
	manifest, err := os.ReadFile(path)
	noError(t, err)
	d, err := process.FromManifestJSON(manifest)
	noError(t, err)
	return *d
}

func pythonWorker(t *testing.T, d process.ProcessFunctionDescriptor, code worker.PythonCode) *worker.Worker {
	t.Helper()
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip(err)
	}
	w := worker.New()
	stop, err := w.ProcessPython(t.Context(), d, code)
	noError(t, err)
	t.Cleanup(stop)
	return w
}

// deployed is a pipeline, and how far its output has been read.
type deployed struct {
	*client.Client
	id, cursor string
}

func deploy(t *testing.T, c *client.Client, d process.ProcessFunctionDescriptor, namespace string) *deployed {
	t.Helper()
	manifest, err := d.ToManifestJSON()
	noError(t, err)
	create := process.CreatePipeline{TenantID: "t", Namespace: namespace, Queue: "default", Manifest: manifest}
	p, _, err := c.CreatePipeline(t.Context(), create)
	noError(t, err)
	return &deployed{Client: c, id: p.PipelineID}
}

// step sends a batch and returns what it puts out.
func (p *deployed) step(t *testing.T, batch process.Batch) string {
	t.Helper()
	receipt, err := p.SendBatch(t.Context(), p.id, batch, client.SendOptions{})
	noError(t, err)
	status, err := p.WaitProcessed(t.Context(), p.id, receipt.Sequence)
	if noError(t, err); status.Error != nil {
		t.Fatalf("halted: %+v", status.Error)
	}
	page, err := p.Output(t.Context(), p.id, p.cursor, 0)
	noError(t, err)
	p.cursor = page.NextCursor
	return compact(t, page.Items)
}

func compact(t *testing.T, rows []json.RawMessage) string {
	t.Helper()
	text, err := json.Marshal(rows)
	noError(t, err)
	return string(text)
}

// The cases are model-labelled, restated from LaminarDB's examples and tests.
func checkAccountCases(t *testing.T, w *worker.Worker, d process.ProcessFunctionDescriptor) {
	cases, err := os.ReadFile("testdata/account-monitor.jsonl")
	noError(t, err)
	service := errandtest.New(t, w)
	for line := range bytes.Lines(cases) {
		var c struct {
			Name    string
			Batches []struct {
				process.Batch
				Expect []json.RawMessage
			}
		}
		noError(t, json.Unmarshal(line, &c))
		p := deploy(t, service.Client, d, c.Name)
		for i, batch := range c.Batches {
			if got, want := p.step(t, batch.Batch), compact(t, batch.Expect); got != want {
				t.Errorf("%s, batch %d:\ngot  %s\nwant %s", c.Name, i, got, want)
			}
		}
	}
}

func TestTheGoAccountMonitorGivesTheRightAnswers(t *testing.T) {
	w := worker.New()
	w.Process(examples.AccountMonitor())
	checkAccountCases(t, w, readDescriptor(t, goManifest))
}

func TestThePythonAccountMonitorGivesTheRightAnswers(t *testing.T) {
	d := readDescriptor(t, pythonManifest)
	checkAccountCases(t, pythonWorker(t, d, worker.PythonCode{File: "python/account_monitor.py"}), d)
}

func TestTheSampleManifestIsTheOneThatTheGoCodeGives(t *testing.T) {
	want, err := examples.AccountMonitor().Descriptor.ToManifestJSON()
	noError(t, err)
	if got, _ := os.ReadFile(goManifest); string(got) != string(want)+"\n" {
		t.Errorf("%s should hold\n%s", goManifest, want)
	}
}

// stateReporter puts out the state that it found, and then does what the account's name says.
const stateReporter = `
def handle(a):
    account = a["key"]["account"]
    result = {"cleared": {"clear_state": True}, "null": {"state": None}, "zero": {"state": 0}}[account]
    return {"rows": [{"account": account, "kind": str(a.get("state", "absent")), "total": 0, "ts": 0}], **result}
`

func TestAbsentNullAndZeroStayDistinctInPythonAcrossARestart(t *testing.T) {
	code := worker.PythonCode{File: filepath.Join(t.TempDir(), "reporter.py")}
	noError(t, os.WriteFile(code.File, []byte(stateReporter), 0o644))
	d, err := code.Bind(readDescriptor(t, pythonManifest))
	noError(t, err)
	var batch process.Batch
	for _, account := range []string{"cleared", "null", "zero"} {
		batch.Rows = append(batch.Rows, fmt.Appendf(nil, `{"account":%q,"amount":0,"ts":0}`, account))
	}
	dir, cursor := t.TempDir(), ""
	for _, want := range []string{"absent absent absent", "absent None 0"} {
		service, err := local.Start(local.Options{
			Addr: "127.0.0.1:0", DataDir: dir, Workers: []*worker.Worker{pythonWorker(t, d, code)}, Log: slog.New(slog.DiscardHandler),
		})
		noError(t, err)
		t.Cleanup(func() { service.Close() })
		c, err := client.New(client.Options{URL: service.URL()})
		noError(t, err)
		p := deploy(t, c, d, "n")
		p.cursor = cursor
		var rows []struct{ Kind string }
		noError(t, json.Unmarshal([]byte(p.step(t, batch)), &rows))
		if got := strings.NewReplacer("[", "", "]", "", "{", "", "}", "").Replace(fmt.Sprint(rows)); got != want {
			t.Errorf("the handler found %s, want %s", got, want)
		}
		cursor = p.cursor
		noError(t, service.Close())
	}
}
