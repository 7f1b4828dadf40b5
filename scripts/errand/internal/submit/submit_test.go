package submit_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/clitest"
	"github.com/errand/errand/shared/task"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestA19DigitIDSurvivesEveryCommand(t *testing.T) {
	s := clitest.NewService(t)
	id := s.Submit(clitest.Echo(clitest.BigIDs), "--wait")
	for _, c := range []struct{ stdin, line string }{
		{clitest.Echo(clitest.BigIDs), "canonical -"},
		{clitest.Echo(clitest.BigIDs), "submit - --wait"},
		{clitest.Echo(clitest.BigIDs) + clitest.Echo("1"), "submit - --wait"},
		{"", "get " + id},
		{"", "get --result " + id},
		{clitest.BigIDs + "\n1", "map --program echo@1 -"},
	} {
		s.Run(c.stdin, strings.Fields(c.line)...).Want(t, cli.ExitOK, clitest.BigIDs, "")
		s.Run(c.stdin, strings.Fields(c.line+" --json")...).Want(t, cli.ExitOK, clitest.BigIDs, "")
	}
}

func TestCanonicalPrintsExactlyTheBytesThatAreHashed(t *testing.T) {
	s, submission := clitest.NewService(t), clitest.Echo(`{"b": 1e0, "a": "\u007f\u2028"}`)
	printed := s.OK("", "canonical", clitest.WriteFile(t, submission))
	if got, want := fmt.Sprintf("%x", sha256.Sum256([]byte(printed))), s.Get(s.Submit(submission)).CanonicalSHA256; got != want {
		t.Errorf("%q hashes to %s, want %s", printed, got, want)
	}
}

func TestCanonicalSaysThatItTakesOneSubmission(t *testing.T) {
	clitest.NewService(t).Run(clitest.Echo("1")+clitest.Echo("2"), "canonical", "-").Want(t, cli.ExitFailure, "", "takes one submission")
}

func TestASubmissionIsTheSameTaskHoweverItsFileWasSaved(t *testing.T) {
	s, plain := clitest.NewService(t), clitest.Echo(`"é"`)
	id := s.Submit(plain)
	spread := strings.ReplaceAll(plain, ",", ",\r\n\t")
	for _, text := range []string{"\ufeff" + plain, "\n\n" + plain + " \n", spread, strings.TrimSpace(plain)} {
		s.Run("", "submit", clitest.WriteFile(t, text)).Want(t, cli.ExitOK, id, "does not run again")
	}
}

func TestARepeatWarnsOfBothConsequencesOfIdentity(t *testing.T) {
	s := clitest.NewService(t)
	if r := s.Run(clitest.Echo("1"), "submit", "-"); r.Stderr != "" {
		t.Errorf("a new task got the warning %q", r.Stderr)
	}
	for _, r := range []clitest.Result{
		s.Run(clitest.Echo("1"), "submit", "-"), s.Run(clitest.Echo("1")+clitest.Echo("2"), "submit", "-", "--json"),
	} {
		r.Want(t, cli.ExitOK, "", "does not run again")
		r.Want(t, cli.ExitOK, "", "a new program version makes a new task")
	}
}

func TestAnIdempotencyKeyNamesOneTask(t *testing.T) {
	s := clitest.NewService(t)
	monday := s.Submit(clitest.Echo("1"), "--idempotency-key", "monday")
	if s.Submit(clitest.Echo("1"), "--idempotency-key", "tuesday") == monday ||
		s.Submit(clitest.Echo("1"), "--idempotency-key", "monday") != monday {
		t.Error("the key did not decide the task")
	}
	s.Run(clitest.Echo("2"), "submit", "-", "--idempotency-key", "monday").Want(t, cli.ExitFailure, "", "Use a new --idempotency-key")
	s.Run(clitest.Echo("3")+clitest.Echo("4"), "submit", "-", "--idempotency-key", "k").Want(t, cli.ExitUsage, "", "several lines")
}

func TestRunAtDelaysEveryLine(t *testing.T) {
	s := clitest.NewService(t)
	at := s.Backend.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	if out := s.OK(clitest.Echo("1")+clitest.Echo("2"), "submit", "-", "--run-at", at); strings.Count(out, "until "+at) != 2 {
		t.Errorf("got %s", out)
	}
}

func TestWaitExits1UnlessEveryTaskSucceeds(t *testing.T) {
	s, failing := clitest.NewService(t), clitest.SubmissionTo("default", "fail", `{"permanent":true}`)
	s.Run(failing, "submit", "-", "--wait").Want(t, cli.ExitFailure, "failed on purpose", `"errand retry `)
	s.Run(failing+clitest.Echo("7"), "submit", "-", "--wait").Want(t, cli.ExitFailure, "succeeded  7", "1 task of 2 did not succeed")
	s.Run(failing, "submit", "-").Want(t, cli.ExitOK, "failed", "")
}

func TestAWaitSaysWhatHoldsATaskUpAndAnInterruptLeavesTheTask(t *testing.T) {
	t.Parallel()
	s := clitest.NewService(t)
	waits := map[string]clitest.Running{
		`a free worker on the queue "typo"`: s.Start(clitest.SubmissionTo("typo", "echo", "1"), "submit", "-", "--wait"),
		"a worker that has ecoh@1":          s.Start("1", "map", "-", "--program", "ecoh@1"),
	}
	for cause, wait := range waits {
		wait.Stderr.Await(t, cause)
		wait.Interrupt()
		wait.Wait().Want(t, cli.ExitFailure, "", "The task goes on")
	}
	if out := s.OK("", "list"); !strings.Contains(out, "queued") || !strings.Contains(out, "waiting") {
		t.Errorf("got %s", out)
	}
}

func TestBadLinesAreReportedByNumberAndTheFileCanBeRunAgain(t *testing.T) {
	s, count := clitest.NewService(t), task.MaxBatchItems+2
	good := func(n int) string { return clitest.SubmissionTo("idle", "echo", fmt.Sprint(n)) }
	bad := map[int]string{2: "{oops\n", 3: "\n", count: strings.Replace(good(count), "queue", "Queue", 1)}
	first := s.Run(clitest.Numbered(count, func(n int) string { return cmp.Or(bad[n], good(n)) }), "submit", "-", "--json")
	first.Want(t, cli.ExitFailure, "", "2 lines of 501 refused")
	reports := clitest.DecodeLines[cli.ErrorReport](t, first.Stderr)
	if reports[0].Line != 2 || reports[1].Line != count || reports[1].Pointer != "/Queue" {
		t.Errorf("got %+v", reports)
	}

	again := clitest.DecodeLines[struct {
		Line    int
		Created bool
	}](t, s.OK(clitest.Numbered(count, good), "submit", "-", "--json"))
	for i, answer := range again {
		if _, wasBad := bad[i+1]; answer.Line != i+1 || answer.Created != wasBad {
			t.Errorf("answer %d is for line %d, created %v", i, answer.Line, answer.Created)
		}
	}
	if listed := strings.Count(s.OK("", "list", "--json"), "\n"); listed != count || len(again) != count {
		t.Errorf("there are %d answers and %d tasks, want %d", len(again), listed, count)
	}
}

func TestAFileThatIsNotSubmissionsIsRefusedWithItsCause(t *testing.T) {
	s, spread := clitest.NewService(t), strings.ReplaceAll(clitest.Echo("1"), ",", ",\n")
	for text, cause := range map[string]string{
		"\n\t\n":                              "holds no submission",
		"[\n" + clitest.Echo("1") + "]":       "no brackets",
		spread + spread:                       "line 9, column 1: more text follows",
		`{"data":` + "\n" + clitest.Echo("1"): "read as one submission that starts on line 1",
		clitest.Echo("18446744073709551616"):  `line 1: invalid_input at "/data"`,
		clitest.Echo("\"\xe9\""):              "invalid UTF-8",

		strings.Repeat("[", task.MaxBodyBytes+1): "line 1 is too long",
	} {
		s.Run(text, "submit", "-").Want(t, cli.ExitFailure, "", cause)
	}
	if out := s.OK("", "list"); out != "" {
		t.Errorf("something was submitted: %s", out)
	}
}

func TestTheLinesBeforeAnOversizedOneAreSubmitted(t *testing.T) {
	r := clitest.NewService(t).Run(clitest.Echo("1")+strings.Repeat("1", task.MaxBodyBytes+1), "submit", "-")
	r.Want(t, cli.ExitFailure, "new", "line 2 is too long")
}

func TestControlsInPayloadsAndErrorsNeverReachTheTerminal(t *testing.T) {
	s := clitest.NewService(t)
	r := s.Run(clitest.Echo(`"\u001b[2J\u009b\u202e"`), "submit", "-", "--wait")
	bad := s.Run(`{"\u001b[2J":1}`, "submit", "-")
	r.Want(t, cli.ExitOK, `\u009b`, "")
	if all := r.Stdout + r.Stderr + bad.Stderr; strings.ContainsAny(all, "\x1b\u009b\u202e") {
		t.Errorf("got %q", all)
	}
}

func TestWaitingForManyTasksKeepsOneRequestOpen(t *testing.T) {
	const tasks = 20
	s := clitest.NewService(t)
	var open, waits atomic.Int32
	c := s.Proxy(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if r.URL.Query().Has("wait") {
			if waits.Add(1); open.Add(1) > 1 {
				t.Error("two waits are open at once")
			}
			s.OK("", "cancel", path.Base(r.URL.Path))
			open.Add(-1)
		}
		service.ServeHTTP(w, r)
	})
	c.Run(clitest.Numbered(tasks, clitest.Idle), "submit", "-", "--wait").Want(t, cli.ExitFailure, "", "20 tasks of 20")
	if waits.Load() != tasks {
		t.Errorf("there were %d waits", waits.Load())
	}
}
