package main

import (
	"context"
	"io"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

const someID = "3f2b8c1e-5d4a-8e6f-9a70-1c2d3e4f5a6b"

// unreachable talks to a port that the test has just closed.
func unreachable(t *testing.T) cli {
	server := httptest.NewServer(nil)
	server.Close()
	return cli{t, server.URL}
}

func TestWrongUsageExits2AndNamesTheCause(t *testing.T) {
	s := newService(t)
	for line, cause := range map[string]string{
		"sumbit":                   "did you mean submit",
		"token make":               `unknown command "make"`,
		"get":                      "a task's id",
		"list --colour":            "unknown flag: --colour",
		"list --state done":        "choose one of queued",
		"list --limit 0":           "1 or more",
		"list --url localhost":     "must be like http://",
		"submit - --run-at monday": "with its zone",
		"map -":                    "--program ID@VERSION",
		"map - --program echo":     "ID@VERSION, like echo@1",
		"cancel":                   "give the ids",
		"worker cat":               `after "--"`,
		"worker -- no-such-tool":   "no-such-tool",
		"token create":             "give --role",
		"token bootstrap":          "--stack",

		"map - --program echo@1 --attempt-timeout 1s":         "--attempt-timeout must be from 1m",
		"map - --program echo@1 --attempt-timeout 0":          "--attempt-timeout must be from 1m",
		"map - --program echo@1 --retry-delay 25h":            "--retry-delay must be from 0s",
		"map - --program echo@1 --mode race --max-failures 1": "max_failures is for the mode all",
		"list --all-tenants --state queued":                   "only failed tasks",
		"retry --tenant= --namespace= --yes":                  "is empty",
		"retry --dry-run " + someID:                           "neither a filter nor --dry-run",
		"token create --role client --tenant=":                "--tenant is empty",
		"token create --role worker":                          "at least one queue",
		"submit - --idempotency-key=":                         "the key is empty",
	} {
		r := s.run("1", strings.Fields(line)...)
		if r.code != exitUsage || r.stdout != "" || !strings.Contains(r.stderr, cause) || !strings.Contains(r.stderr, "--help") {
			t.Errorf("%s: got %+v, want %q", line, r, cause)
		}
	}
}

func TestAnErrorSaysWhatToDoNext(t *testing.T) {
	unreachable(t).run("", "queues").want(t, exitFailure, "", `"errand dev"`)
	newService(t).run("", "get", someID).want(t, exitFailure, "", "Check the id")
}

func TestWithJSONAnErrorIsJSONToo(t *testing.T) {
	s := newService(t)
	if report := decodeLines[errorReport](t, s.run("", "get", someID, "--json").stderr)[0]; report.Code != "not_found" || report.Hint == "" {
		t.Errorf("got %+v", report)
	}
	if report := decodeLines[errorReport](t, s.run("", "list", "--colour", "--json").stderr)[0]; !strings.Contains(report.Error, "colour") {
		t.Errorf("got %+v", report)
	}
}

func TestVersionAndCompletionNeedNoService(t *testing.T) {
	c := unreachable(t)
	c.run("", "--version").want(t, exitOK, "errand ", "")
	c.run("", "--version", "--json").want(t, exitOK, `{"version":"`, "")
	for _, shell := range []string{"bash", "zsh", "fish"} {
		c.run("", "completion", shell).want(t, exitOK, "__complete", "")
	}
	c.run("", "__complete", "list", "--state", "").want(t, exitOK, "cancelled\n", "")
}

func TestEveryCommandHasExamplesWhoseFlagsExist(t *testing.T) {
	root := (&app{}).rootCommand()
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, "errand ") {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			_, example, _ := strings.Cut(line, "errand ")
			example, _, _ = strings.Cut(example, " -- ")
			target, words, err := root.Find(strings.Fields(example))
			for _, word := range words {
				if name, isFlag := strings.CutPrefix(word, "--"); err != nil || isFlag && target.Flag(name) == nil {
					t.Errorf("%q: %s does not work: %v", line, word, err)
				}
			}
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(root)
}

func TestAnInterruptEndsAWaitForStandardInput(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	stdin, typist := io.Pipe()
	defer typist.Close()
	go func() {
		_, _ = io.WriteString(typist, "{") // returns once the command is reading
		interrupt()
	}()
	var stderr strings.Builder
	code := run(ctx, []string{"canonical", "-"}, stdin, io.Discard, &stderr)
	if code != exitFailure || stderr.String() != "errand: interrupted\n" {
		t.Errorf("got exit %d and %q", code, &stderr)
	}
}
