package root_test

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/clitest"
	"github.com/errand/errand/scripts/errand/internal/root"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestWrongUsageExits2AndNamesTheCause(t *testing.T) {
	s := clitest.NewService(t)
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
		"retry --tenant= --namespace= --yes":                  "is empty",
		"retry --dry-run " + clitest.SomeID:                   "neither a filter nor --dry-run",
		"token create --role client --tenant=":                "--tenant is empty",
		"token create --role worker":                          "at least one queue",
		"submit - --idempotency-key=":                         "the key is empty",
	} {
		r := s.Run("1", strings.Fields(line)...)
		if r.Code != cli.ExitUsage || r.Stdout != "" || !strings.Contains(r.Stderr, cause) || !strings.Contains(r.Stderr, "--help") {
			t.Errorf("%s: got %+v, want %q", line, r, cause)
		}
	}
}

func TestAnErrorSaysWhatToDoNext(t *testing.T) {
	clitest.Unreachable(t).Run("", "queues").Want(t, cli.ExitFailure, "", `"errand dev"`)
	clitest.NewService(t).Run("", "get", clitest.SomeID).Want(t, cli.ExitFailure, "", "Check the id")
}

func TestWithJSONAnErrorIsJSONToo(t *testing.T) {
	s := clitest.NewService(t)
	if report := clitest.DecodeLines[cli.ErrorReport](t, s.Run("", "get", clitest.SomeID, "--json").Stderr)[0]; report.Code != "not_found" ||
		report.Hint == "" {
		t.Errorf("got %+v", report)
	}
	if report := clitest.DecodeLines[cli.ErrorReport](t, s.Run("", "list", "--colour", "--json").Stderr)[0]; !strings.Contains(
		report.Error,
		"colour",
	) {
		t.Errorf("got %+v", report)
	}
}

func TestVersionAndCompletionNeedNoService(t *testing.T) {
	c := clitest.Unreachable(t)
	c.Run("", "--version").Want(t, cli.ExitOK, "errand ", "")
	c.Run("", "--version", "--json").Want(t, cli.ExitOK, `{"version":"`, "")
	for _, shell := range []string{"bash", "zsh", "fish"} {
		c.Run("", "completion", shell).Want(t, cli.ExitOK, "__complete", "")
	}
	c.Run("", "__complete", "list", "--state", "").Want(t, cli.ExitOK, "cancelled\n", "")
}

func TestEveryCommandHasExamplesWhoseFlagsExist(t *testing.T) {
	errand := root.Command(&cli.App{}, "test")
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, "errand ") {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			_, example, _ := strings.Cut(line, "errand ")
			example, _, _ = strings.Cut(example, " -- ")
			target, words, err := errand.Find(strings.Fields(example))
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
	check(errand)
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
	code := root.Run(ctx, "test", []string{"canonical", "-"}, stdin, io.Discard, &stderr)
	if code != cli.ExitFailure || stderr.String() != "errand: interrupted\n" {
		t.Errorf("got exit %d and %q", code, &stderr)
	}
}
