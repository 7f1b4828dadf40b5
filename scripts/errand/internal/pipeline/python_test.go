package pipeline_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/clitest"
)

const (
	monitorPython         = "../../../../shared/examples/python/account_monitor.py"
	monitorPythonManifest = "../../../../events/account-monitor-python.manifest.json"
)

func TestBindingFillsInATemplate(t *testing.T) {
	u := offlineUser(t)
	want := u.read(monitorPythonManifest)
	template := regexp.MustCompile(`"(runtime|implementation_digest)":"\w+",`).ReplaceAllString(want, "")
	if got := u.with(template).ok("bind", "-", monitorPython); got != want {
		t.Errorf("got %s", got)
	}
	u.shows(u.fails("bind", monitorManifest, monitorPython), "must pin its runtime", "--python-runtime")
	runtime := filepath.Dir(clitest.WriteFile(t, ""))
	u.shows(u.ok("bind", monitorManifest, monitorPython+":other", "--python-runtime", runtime, "--python-interpreter", "input"),
		`"executable":"input","handler":"account_monitor:other"`)
}

func TestDevServesAPythonFunction(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip(err)
	}
	server := offlineUser(t).commandLine().Start("", "dev", "--json", "--addr", "127.0.0.1:0", "--data", t.TempDir(),
		"--python", monitorPythonManifest+"="+monitorPython)
	u := pipelineUser{T: t, url: clitest.DevURL(t, server.Stdout)}
	u.ok("create", monitorPythonManifest)
	u.ok("send", "account_monitor_python_v1", monitorCSV, "--lateness", "5ms", "--wait")
	if got := u.ok("output", "account_monitor_python_v1"); got != monitorOutput {
		t.Errorf("got:\n%s", got)
	}
}

func TestServeSaysWhyItCannotStart(t *testing.T) {
	u := offlineUser(t)
	changed := filepath.Join(t.TempDir(), "monitor.py")
	if err := os.WriteFile(changed, []byte(strings.Replace(u.read(monitorPython), "100", "200", 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{"serve", "--python", monitorPythonManifest + "=" + changed}
	t.Setenv("ERRAND_TABLE", "")
	u.shows(u.fails(args...), "ERRAND_TABLE is not set", "errand dev")
	t.Setenv("ERRAND_TABLE", "unused") // The code is checked before anything else.
	u.shows(u.fails(args...), changed+" has changed", "errand pipeline bind")
}
