package python

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand/errand/shared/process"
)

var template = func() process.ProcessFunctionDescriptor {
	schema := []process.Column{{Name: "ts", DataType: process.DataType{Type: process.TypeTimestamp}}}
	return process.ProcessFunctionDescriptor{
		FunctionID: "f", PipelineStateID: "s", InputSchema: schema, OutputSchema: schema, KeyColumns: []string{"ts"},
		EventTimeColumn: "ts", OutputEventTimeColumn: "ts", ValueStateName: "v", Determinism: process.Undeclared, Limits: process.DefaultLimits(),
	}
}()

// The interpreter's own path spares each test a version manager's slow wrapper.
var findPython = sync.OnceValues(exec.Command("python3", "-c", "import sys; print(sys.executable, end='')").Output)

func interpreter(t testing.TB) string {
	t.Helper()
	path, err := findPython()
	if err != nil {
		t.Skipf("python3 is needed: %v", err)
	}
	return string(path)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o755))
	return path
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

// pinnedCode has a runtime tree whose interpreter hands over to the machine's.
func pinnedCode(t *testing.T, source string) Code {
	t.Helper()
	dir := t.TempDir()
	write(t, dir, "runtime/bin/python3", fmt.Sprintf("#!/bin/sh\nexec '%s' \"$@\"\n", interpreter(t)))
	write(t, dir, "lib/rates.py", "RATE = 3\n")
	return Code{
		File: write(t, dir, "app/totals.py", source), Runtime: filepath.Join(dir, "runtime"),
		ImportRoots: []string{filepath.Join(dir, "lib")}, Output: io.Discard,
	}
}

func TestTheTreeDigestMatchesItsVector(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a.py", "VALUE = 1\n")
	must(t, os.Mkdir(filepath.Join(dir, "empty"), 0o755))
	got, err := readTree(dir)
	if err != nil || got.digest != "286457705a6926a0a7027895d954559e0287140fecda7cbf3f1eb6cd045fb7e3" {
		t.Errorf("got %s, %v", got.digest, err)
	}
}

func TestATreeIsHashedInTheOrderOfWholePaths(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a/b", "")
	write(t, dir, "a.py", "")
	emptyFile := fmt.Sprintf("\x00\x00\x00\x00\x00\x00\x00\x00%s", sha256.Sum256(nil))
	want := sha256.Sum256([]byte(treeDomain + "D\x00\x00\x00\x01a" + "F\x00\x00\x00\x04a.py" + emptyFile + "F\x00\x00\x00\x03a/b" + emptyFile))
	if got, err := readTree(dir); err != nil || got.digest != fmt.Sprintf("%x", want) {
		t.Errorf("got %s, %v", got.digest, err)
	}
}

func TestBindingRefusesWhatCannotBePinned(t *testing.T) {
	for want, spoil := range map[string]func(*Code){
		"bin/python is a link": func(c *Code) { must(t, os.Symlink("python3", filepath.Join(c.Runtime, "bin/python"))) },
		"has no interpreter":   func(c *Code) { c.Interpreter = "bin/python2" },
		"clean relative path":  func(c *Code) { c.Interpreter = "/usr/bin/python3" },
		"must end in .py":      func(c *Code) { c.File = c.Runtime },
		"plain identifier":     func(c *Code) { c.File = write(t, t.TempDir(), "my-totals.py", "") },
		"the folder nowhere":   func(c *Code) { c.ImportRoots = []string{"nowhere"} },
	} {
		code := pinnedCode(t, "")
		spoil(&code)
		_, err := Bind(template, code)
		wantError(t, err, want)
	}
}

func TestChangedCodeIsRefusedByName(t *testing.T) {
	for _, name := range []string{"app/totals.py", "app/new.py", "lib/rates.py", "runtime/bin/python3"} {
		code := pinnedCode(t, "def handle(a): pass")
		d, err := Bind(template, code)
		must(t, err)
		path := write(t, filepath.Dir(code.Runtime), name, "def handle(a): pass # changed")
		must(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Hour)))
		if _, err = Start(t.Context(), d, code); !errors.Is(err, ErrChanged) {
			t.Errorf("%s: got %v", name, err)
		}
		wantError(t, err, path)
	}
}

func TestCodeMustBeGivenAsItWasBound(t *testing.T) {
	type descriptor = process.ProcessFunctionDescriptor
	for want, spoil := range map[string]func(*descriptor, *Code){
		"no runtime tree was given":       func(_ *descriptor, c *Code) { c.Runtime = "" },
		"has no python_environment":       func(d *descriptor, _ *Code) { d.PythonEnvironment = nil },
		"totals:handle, not totals:other": func(_ *descriptor, c *Code) { c.Function = "other" },
		"bin/python3, not bin/sh":         func(_ *descriptor, c *Code) { c.Interpreter = "bin/sh" },
		"2 import roots, not 1":           func(_ *descriptor, c *Code) { c.ImportRoots = nil },
		"the runtime trusted_native_go":   func(d *descriptor, _ *Code) { d.Runtime, d.PythonEnvironment = process.RuntimeGo, nil },
	} {
		code := pinnedCode(t, "def handle(a): pass")
		d, err := Bind(template, code)
		must(t, err)
		spoil(&d, &code)
		_, err = Start(t.Context(), d, code)
		wantError(t, err, want)
	}
}

func TestPinnedCodeImportsOnlyFromItsRootsAndLeavesThemUnchanged(t *testing.T) {
	stray := t.TempDir()
	write(t, stray, "stray.py", "")
	t.Setenv("PYTHONPATH", stray)
	t.Chdir(stray)
	code := pinnedCode(t, `
import importlib.util, rates
def total(a): return {"state": None if importlib.util.find_spec("stray") else rates.RATE}`)
	code.Function = "total"
	d, err := Bind(template, code)
	must(t, err)
	code.Function = "" // The manifest has it.
	for range 2 {
		s, err := Start(t.Context(), d, code)
		must(t, err)
		results, err := s.Handle(t.Context(), rows("0"))
		s.Close()
		if err != nil || results[0].Mutation.Value != 3 {
			t.Errorf("got %v, %v", results, err)
		}
	}
}
