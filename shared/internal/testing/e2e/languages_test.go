package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/errand/errand/shared/task"
)

func TestEachLanguagesNewProjectGivesAWorkflowsResultAndPassesItsTest(t *testing.T) {
	t.Parallel()
	for language, test := range map[string]string{
		"go": "go test ./...", "python": "PYTHONPATH=.packages python3 -m unittest", "typescript": "npm test",
	} {
		t.Run(language, func(t *testing.T) {
			begin(t)
			errand, dir := filepath.Join(must(released()).in(t), "errand"), filepath.Join(t.TempDir(), "My shop's tasks")
			// The tests' own Python is new enough, and has pip.
			env := []string{"PATH=" + filepath.Dir(os.Getenv("ERRAND_TEST_PYTHON")) + ":" + os.Getenv("PATH"), "GOWORK=off"}
			args := []string{"init", dir, "--language", language}
			if language == "go" {
				args = append(args, "--package", must(filepath.Abs(checkout)).in(t))
			}
			must(run(t.TempDir(), env, errand, args...)).in(t)

			printed := must(run(dir, env, errand, "dev", "--addr", "127.0.0.1:0", "--submit", "task.json", "--json")).in(t)
			expectSuccess(t, decode[task.Task](t, []byte(printed)), 1, `"charged 1999 cents, label for 1 Main St"`)
			if readme := must(os.ReadFile(filepath.Join(dir, "README.md"))).in(t); !strings.Contains(string(readme), "\n"+test+"\n") {
				t.Errorf("the README does not give the command %q", test)
			}
			must(run(dir, env, "sh", "-c", test)).in(t)
		})
	}
}

func TestPythonAndNodeRunWorkflowsThroughTheLayerAndUnderServe(t *testing.T) {
	t.Parallel()
	node, _ := exec.LookPath("node")
	for _, language := range []struct{ name, interpreter, source, main, install string }{
		{"python", os.Getenv("ERRAND_TEST_PYTHON"), "python/tests/served_worker.py", "main.py", `"$1" -m zipfile -e "$0"/errand-*.whl .`},
		{
			"node", node, "typescript/test/served-worker.js", "main.mjs",
			`mkdir -p node_modules/errand && tar -xzf "$0"/errand-*.tgz --strip-components 1 -C node_modules/errand`,
		},
	} {
		t.Run(language.name, func(t *testing.T) {
			d := deploy(t)
			root, layer, pidFile := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "pid")
			copyFile(t, filepath.Join(checkout, "shared/sdk", language.source), filepath.Join(root, language.main))
			must(run(root, nil, "sh", "-c", language.install, must(released()).in(t), language.interpreter)).in(t)
			copyFile(t, filepath.Join(checkout, "functions/layer/start"), filepath.Join(layer, "start"))
			check(t, os.Symlink(binary(t, "layer"), filepath.Join(layer, "bootstrap")))

			// This is what a managed runtime's own bootstrap does.
			d.worker.binary = filepath.Join(root, "bootstrap")
			script := fmt.Sprintf("#!/bin/sh\nexec \"$AWS_LAMBDA_EXEC_WRAPPER\" '%s' /var/runtime/unused\n", language.interpreter)
			check(t, os.WriteFile(d.worker.binary, []byte(script), 0o700))
			d.worker.env = append(d.worker.env, "AWS_LAMBDA_EXEC_WRAPPER="+layer+"/start", "ERRAND_MAIN="+language.main, "PID_FILE="+pidFile)
			// Lambda ends all of a function's processes, and the emulator does not.
			t.Cleanup(func() {
				text, _ := os.ReadFile(pidFile)
				if pid, err := strconv.Atoi(string(text)); err == nil && pid > 1 {
					_ = syscall.Kill(pid, syscall.SIGKILL)
				}
			})

			expectSuccess(t, d.finish(d.submit(submission("flow", "3"))), 1, "[15,18446744073709551615]")
			before := string(must(os.ReadFile(pidFile)).in(t))
			expectSuccess(t, d.finish(d.submit(submission("crash", "1"))), 2, "1")
			if string(must(os.ReadFile(pidFile)).in(t)) == before || !strings.Contains(d.worker.log.String(), "printing is harmless") {
				t.Error("the process was not replaced, or what it printed is not in the log")
			}

			// From here on nothing invokes the function. The same program polls SQS under the same role, as in a container.
			container := exec.Command(binary(t, "errand"), "worker", "--serve", "--", language.interpreter, language.main)
			container.Dir, container.Env = root, slices.Concat(d.worker.env, []string{"PID_FILE=" + pidFile + ".container"})
			start(t, container, &d.worker.log)
			id := d.submit(submission("crash", "0"))
			await(t, "the container's task to end", func() bool { return d.get(id).State.Ended() })
			expectSuccess(t, d.get(id), 1, "1")
			check(t, container.Process.Signal(syscall.SIGTERM))
			check(t, container.Wait())
		})
	}
}

func copyFile(t *testing.T, from, to string) {
	t.Helper()
	must(run(".", nil, "cp", from, to)).in(t)
}
