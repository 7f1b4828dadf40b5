package main

import (
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/worker"
)

const (
	monitorPython         = "../../shared/examples/python/account_monitor.py"
	monitorPythonManifest = "../../events/account-monitor-python.manifest.json"
)

func TestBindingFillsInATemplate(t *testing.T) {
	u := offlineUser(t)
	want := u.read(monitorPythonManifest)
	template := regexp.MustCompile(`"(runtime|implementation_digest)":"\w+",`).ReplaceAllString(want, "")
	if got := u.with(template).ok("bind", "-", monitorPython); got != want {
		t.Errorf("got %s", got)
	}
	u.shows(u.fails("bind", monitorManifest, monitorPython), "must pin its runtime", "--python-runtime")
	runtime := filepath.Dir(u.save("py", ""))
	u.shows(u.ok("bind", monitorManifest, monitorPython+":other", "--python-runtime", runtime, "--python-interpreter", "py"),
		`"executable":"py","handler":"account_monitor:other"`)
}

func TestThePythonFlagServesAFunction(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip(err)
	}
	w, python := worker.New(), pythonFlags{functions: []string{monitorPythonManifest + "=" + monitorPython}}
	stop, err := python.serve(t.Context(), w, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	u := pipelineUser{T: t, url: errandtest.New(t, w).URL}
	u.ok("create", monitorPythonManifest)
	u.ok("send", "account_monitor_python_v1", monitorCSV, "--lateness", "5ms", "--wait")
	if got := u.ok("output", "account_monitor_python_v1"); got != monitorOutput {
		t.Errorf("got:\n%s", got)
	}
}

func TestServeSaysWhyItCannotStart(t *testing.T) {
	u := offlineUser(t)
	changed := u.save("monitor.py", strings.Replace(u.read(monitorPython), "100", "200", 1))
	args := []string{"serve", "--python", monitorPythonManifest + "=" + changed}
	t.Setenv("ERRAND_TABLE", "")
	u.shows(u.fails(args...), "ERRAND_TABLE is not set", "errand dev")
	t.Setenv("ERRAND_TABLE", "unused") // The code is checked before anything else.
	u.shows(u.fails(args...), changed+" has changed", "errand pipeline bind")
}
