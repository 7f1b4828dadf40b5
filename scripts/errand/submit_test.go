package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/task"
)

// bigIDs are past what a float64 holds.
const bigIDs = "[9223372036854775807,1234567890123456789,18446744073709551615]"

func TestA19DigitIDSurvivesEveryCommand(t *testing.T) {
	s := newService(t)
	id := s.submit(echo(bigIDs), "--wait")
	for _, c := range []struct{ stdin, line string }{
		{echo(bigIDs), "canonical -"},
		{echo(bigIDs), "submit - --wait"},
		{echo(bigIDs) + echo("1"), "submit - --wait"},
		{"", "get " + id},
		{"", "get --result " + id},
		{bigIDs + "\n1", "map --program echo@1 -"},
	} {
		s.run(c.stdin, strings.Fields(c.line)...).want(t, exitOK, bigIDs, "")
		s.run(c.stdin, strings.Fields(c.line+" --json")...).want(t, exitOK, bigIDs, "")
	}
}

func TestCanonicalPrintsExactlyTheBytesThatAreHashed(t *testing.T) {
	s, submission := newService(t), echo(`{"b": 1e0, "a": "\u007f\u2028"}`)
	printed := s.ok("", "canonical", writeFile(t, submission))
	if got, want := fmt.Sprintf("%x", sha256.Sum256([]byte(printed))), s.get(s.submit(submission)).CanonicalSHA256; got != want {
		t.Errorf("%q hashes to %s, want %s", printed, got, want)
	}
}

func TestCanonicalSaysThatItTakesOneSubmission(t *testing.T) {
	newService(t).run(echo("1")+echo("2"), "canonical", "-").want(t, exitFailure, "", "takes one submission")
}

func TestASubmissionIsTheSameTaskHoweverItsFileWasSaved(t *testing.T) {
	s, plain := newService(t), echo(`"é"`)
	id := s.submit(plain)
	spread := strings.ReplaceAll(plain, ",", ",\r\n\t")
	for _, text := range []string{"\ufeff" + plain, "\n\n" + plain + " \n", spread, strings.TrimSpace(plain)} {
		s.run("", "submit", writeFile(t, text)).want(t, exitOK, id, "does not run again")
	}
}

func TestARepeatWarnsOfBothConsequencesOfIdentity(t *testing.T) {
	s := newService(t)
	if r := s.run(echo("1"), "submit", "-"); r.stderr != "" {
		t.Errorf("a new task got the warning %q", r.stderr)
	}
	for _, r := range []result{s.run(echo("1"), "submit", "-"), s.run(echo("1")+echo("2"), "submit", "-", "--json")} {
		r.want(t, exitOK, "", "does not run again")
		r.want(t, exitOK, "", "a new program version makes a new task")
	}
}

func TestAnIdempotencyKeyNamesOneTask(t *testing.T) {
	s := newService(t)
	monday := s.submit(echo("1"), "--idempotency-key", "monday")
	if s.submit(echo("1"), "--idempotency-key", "tuesday") == monday || s.submit(echo("1"), "--idempotency-key", "monday") != monday {
		t.Error("the key did not decide the task")
	}
	s.run(echo("2"), "submit", "-", "--idempotency-key", "monday").want(t, exitFailure, "", "Use a new --idempotency-key")
	s.run(echo("3")+echo("4"), "submit", "-", "--idempotency-key", "k").want(t, exitUsage, "", "several lines")
}

func TestRunAtDelaysEveryLine(t *testing.T) {
	s := newService(t)
	at := s.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	if out := s.ok(echo("1")+echo("2"), "submit", "-", "--run-at", at); strings.Count(out, "until "+at) != 2 {
		t.Errorf("got %s", out)
	}
}

func TestWaitExits1UnlessEveryTaskSucceeds(t *testing.T) {
	s, failing := newService(t), submissionTo("default", "fail", `{"permanent":true}`)
	s.run(failing, "submit", "-", "--wait").want(t, exitFailure, "failed on purpose", `"errand retry `)
	s.run(failing+echo("7"), "submit", "-", "--wait").want(t, exitFailure, "succeeded  7", "1 task of 2 did not succeed")
	s.run(failing, "submit", "-").want(t, exitOK, "failed", "")
}

func TestAWaitSaysWhatHoldsATaskUpAndAnInterruptLeavesTheTask(t *testing.T) {
	t.Parallel()
	s := newService(t)
	waits := map[string]running{
		`a free worker on the queue "typo"`: s.start(submissionTo("typo", "echo", "1"), "submit", "-", "--wait"),
		"a worker that has ecoh@1":          s.start("1", "map", "-", "--program", "ecoh@1"),
	}
	for cause, wait := range waits {
		wait.stderr.await(t, cause)
		wait.interrupt()
		wait.wait().want(t, exitFailure, "", "The task goes on")
	}
	if out := s.ok("", "list"); !strings.Contains(out, "queued") || !strings.Contains(out, "waiting") {
		t.Errorf("got %s", out)
	}
}

func TestBadLinesAreReportedByNumberAndTheFileCanBeRunAgain(t *testing.T) {
	s, count := newService(t), task.MaxBatchItems+2
	good := func(n int) string { return submissionTo("idle", "echo", fmt.Sprint(n)) }
	bad := map[int]string{2: "{oops\n", 3: "\n", count: strings.Replace(good(count), "queue", "Queue", 1)}
	first := s.run(numbered(count, func(n int) string { return cmp.Or(bad[n], good(n)) }), "submit", "-", "--json")
	first.want(t, exitFailure, "", "2 lines of 501 refused")
	reports := decodeLines[errorReport](t, first.stderr)
	if reports[0].Line != 2 || reports[1].Line != count || reports[1].Pointer != "/Queue" {
		t.Errorf("got %+v", reports)
	}

	again := decodeLines[submitted](t, s.ok(numbered(count, good), "submit", "-", "--json"))
	for i, answer := range again {
		if _, wasBad := bad[i+1]; answer.Line != i+1 || answer.Created != wasBad {
			t.Errorf("answer %d is for line %d, created %v", i, answer.Line, answer.Created)
		}
	}
	if listed := strings.Count(s.ok("", "list", "--json"), "\n"); listed != count || len(again) != count {
		t.Errorf("there are %d answers and %d tasks, want %d", len(again), listed, count)
	}
}

func TestAFileThatIsNotSubmissionsIsRefusedWithItsCause(t *testing.T) {
	s, spread := newService(t), strings.ReplaceAll(echo("1"), ",", ",\n")
	for text, cause := range map[string]string{
		"\n\t\n":                      "holds no submission",
		"[\n" + echo("1") + "]":       "no brackets",
		spread + spread:               "line 9, column 1: more text follows",
		`{"data":` + "\n" + echo("1"): "read as one submission that starts on line 1",
		echo("18446744073709551616"):  `line 1: invalid_input at "/data"`,
		echo("\"\xe9\""):              "invalid UTF-8",

		strings.Repeat("[", task.MaxBodyBytes+1): "line 1 is too long",
	} {
		s.run(text, "submit", "-").want(t, exitFailure, "", cause)
	}
	if out := s.ok("", "list"); out != "" {
		t.Errorf("something was submitted: %s", out)
	}
}

func TestTheLinesBeforeAnOversizedOneAreSubmitted(t *testing.T) {
	r := newService(t).run(echo("1")+strings.Repeat("1", task.MaxBodyBytes+1), "submit", "-")
	r.want(t, exitFailure, "new", "line 2 is too long")
}

func TestControlsInPayloadsAndErrorsNeverReachTheTerminal(t *testing.T) {
	s := newService(t)
	r := s.run(echo(`"\u001b[2J\u009b\u202e"`), "submit", "-", "--wait")
	bad := s.run(`{"\u001b[2J":1}`, "submit", "-")
	r.want(t, exitOK, `\u009b`, "")
	if all := r.stdout + r.stderr + bad.stderr; strings.ContainsAny(all, "\x1b\u009b\u202e") {
		t.Errorf("got %q", all)
	}
}
