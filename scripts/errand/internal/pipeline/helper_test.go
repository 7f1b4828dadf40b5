package pipeline_test

import (
	"os"
	"strings"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/clitest"
	"github.com/errand/errand/shared/process"
)

func TestMain(m *testing.M) { clitest.Main(m) }

const (
	monitorID       = "account_monitor_v1"
	monitorManifest = "../../../../events/account-monitor.manifest.json"
	monitorCSV      = "../../../../events/account-monitor.csv"
	monitorJSON     = "../../../../events/account-monitor.jsonl"

	// monitorOutput is what the sample rows give with a lateness of 5 ms.
	monitorOutput = `{"account":"alice","kind":"running","total":60,"ts":1767605400000000}
{"account":"bob","kind":"running","total":20,"ts":1767605400002000}
{"account":"alice","kind":"threshold","total":110,"ts":1767605400004000}
{"account":"carol","kind":"running","total":7,"ts":1767605400030000}
{"account":"bob","kind":"inactive","total":20,"ts":1767605400012000}
{"account":"alice","kind":"inactive","total":110,"ts":1767605400014000}
`
)

// pipelineUser runs "errand pipeline" against one service.
type pipelineUser struct {
	*testing.T
	url, stdin string
}

// newMonitor starts a service with the account monitor deployed.
func newMonitor(t *testing.T) pipelineUser {
	t.Helper()
	u := pipelineUser{T: t, url: clitest.NewService(t).URL}
	u.ok("create", monitorManifest)
	return u
}

// offlineUser is for the commands that call no service.
func offlineUser(t *testing.T) pipelineUser { return pipelineUser{T: t, url: "http://127.0.0.1:0"} }

// with gives a command these lines on standard input.
func (u pipelineUser) with(lines ...string) pipelineUser {
	u.stdin = strings.Join(lines, "\n")
	return u
}

// rows is with for the account monitor's CSV.
func (u pipelineUser) rows(lines ...string) pipelineUser {
	return u.with(append([]string{"account,amount,ts"}, lines...)...)
}

func (u pipelineUser) commandLine() clitest.CLI { return clitest.CLI{T: u.T, URL: u.url} }

func (u pipelineUser) start(args ...string) clitest.Running {
	return u.commandLine().Start(u.stdin, append([]string{"pipeline"}, args...)...)
}

func (u pipelineUser) exits(code int, args ...string) (stdout, stderr string) {
	u.Helper()
	r := u.start(args...).Wait()
	r.Want(u.T, code, "", "")
	return r.Stdout, r.Stderr
}

func (u pipelineUser) ok(args ...string) string {
	u.Helper()
	stdout, _ := u.exits(cli.ExitOK, args...)
	return stdout
}

func (u pipelineUser) fails(args ...string) string {
	u.Helper()
	_, stderr := u.exits(cli.ExitFailure, args...)
	return stderr
}

// shows checks for each part, whatever the width of the spaces in text.
func (u pipelineUser) shows(text string, parts ...string) {
	u.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			u.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func (u pipelineUser) status() process.Pipeline {
	u.Helper()
	return clitest.DecodeLines[process.Pipeline](u.T, u.ok("get", monitorID, "--json"))[0]
}

func (u pipelineUser) hasBatches(want uint64) {
	u.Helper()
	if got := u.status().AcceptedSequence; got != want {
		u.Errorf("the pipeline has %d batches, not %d", got, want)
	}
}

func (u pipelineUser) read(path string) string {
	u.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		u.Fatal(err)
	}
	return string(text)
}
