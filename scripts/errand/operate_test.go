package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

func idle(n int) string { return submissionTo("idle", "echo", fmt.Sprint(n)) }

func (c cli) count(flags ...string) int {
	c.t.Helper()
	return strings.Count(c.ok("", append([]string{"list", "--json"}, flags...)...), "\n")
}

func TestGetAttemptsMembersAndQueuesShowWhatHappened(t *testing.T) {
	s := newService(t)
	retried := s.submit(submissionTo("default", "fail", `{"times":1}`), "--wait")
	parent := s.submit(submissionTo("default", "sum-squares", `{"up_to":3}`), "--wait")
	waiting := s.submit(idle(1))
	for line, want := range map[string]string{
		"get " + strings.ToUpper(retried): "2 of 3",
		"get " + parent:                   "3 of 3 succeeded",
		"get " + waiting:                  `a free worker on the queue "idle"`,
		"get --wait --result " + parent:   "14\n",
		"attempts " + retried:             "failed     attempt 1 failed on purpose",
		"attempts --json " + retried:      `"outcome":"succeeded"`,
		"members " + parent:               "2      succeeded  1        3     9\n",
		"members --json " + parent:        `"result":4`,
		"queues":                          "idle",
		"queues --json":                   `"queue":"idle","heartbeat_window_ms":0,"backlog":1`,
	} {
		s.run("", strings.Fields(line)...).want(t, exitOK, want, "")
	}
	s.run("", "members", parent, "--state", "failed").want(t, exitOK, "", "no such members")
	s.run("", "get", waiting, "--result").want(t, exitFailure, "", "Add --wait")
}

func TestListFiltersAndSaysWhenItStopsShort(t *testing.T) {
	s, failing := newService(t), submissionTo("default", "fail", `{"permanent":true}`)
	s.submit(failing, "--wait")
	s.submit(strings.Replace(failing, `"default"`, `"acme"`, 1), "--wait")
	s.submit(idle(1))
	s.submit(strings.Replace(idle(2), "{", `{"correlation_key":"",`, 1))
	for flags, want := range map[string]int{
		"": 3, "--state failed": 1, "--queue idle": 2, "--program fail@1": 1, "--correlation-key=": 1,
		"--tenant acme": 1, "--namespace other": 0, "--all-tenants": 2, "--limit 2": 2,
	} {
		if got := s.count(strings.Fields(flags)...); got != want {
			t.Errorf("%q: got %d tasks, want %d", flags, got, want)
		}
	}
	s.run("", "list", "--limit", "2").want(t, exitOK, "", "more than these 2")
	if r := s.run("", "list", "--limit", "3"); r.stderr != "" {
		t.Errorf("a whole list got the note %q", r.stderr)
	}
}

func TestATableOfManyBlocksHasEveryRowAndOneHeader(t *testing.T) {
	s := newService(t)
	for _, table := range []string{s.ok(numbered(1001, idle), "submit", "-"), s.ok("", "list")} {
		if rows, headers := strings.Count(table, "queued"), strings.Count(table, "STATE"); rows != 1001 || headers != 1 {
			t.Errorf("got %d rows and %d headers", rows, headers)
		}
	}
}

func TestCancelAndRetryGoOnPastAnIDThatIsRefused(t *testing.T) {
	s := newService(t)
	waiting, done := s.submit(idle(1)), s.submit(echo("1"), "--wait")
	r := s.run("", "cancel", someID, done, waiting)
	r.want(t, exitFailure, "cancelled", "could not cancel 1 task of 3")
	r.want(t, exitFailure, "succeeded", "1 task had already ended")
	s.run("", "get", waiting, "--wait").want(t, exitFailure, "", "the task was cancelled")
	s.run("", "retry", done, waiting).want(t, exitFailure, "queued", "nothing to retry")
}

func TestAnIDGivenTwiceCountsOnce(t *testing.T) {
	s := newService(t)
	id := s.submit(idle(1))
	s.run("", "cancel", id, strings.ToUpper(id)).want(t, exitOK, "", "Cancelled 1 task.")
	s.run("", "retry", id, id).want(t, exitOK, "", "Retried 1 task.")
}

func TestARetryFindsAHandlerThatOutlivedAFailedRaceAndNotOneWhoseRaceWasWon(t *testing.T) {
	w := worker.New(worker.Options{Queue: "races"})
	worker.Handle(w, "race", "1", func(_ context.Context, job *worker.Job[string]) (any, error) {
		if job.FanOut != nil {
			return nil, nil
		}
		return nil, worker.FanOut(task.Program{ID: job.Data, Version: "1"}, []map[string]bool{{"permanent": true}},
			worker.FanOutOptions{Queue: "default", Mode: task.Race})
	})
	s := newService(t, w)
	lost := s.submit(submissionTo("races", "race", `"fail"`), "--wait")
	s.submit(submissionTo("races", "race", `"echo"`), "--wait")
	s.run("", "retry", "--state", "succeeded", "--yes").want(t, exitOK, lost, "Retried 1 task.")
}

func TestAFailureWithoutAMessageSaysSo(t *testing.T) {
	w := worker.New(worker.Options{Queue: "mute"})
	worker.Handle(w, "mute", "1", func(context.Context, *worker.Job[int]) (any, error) { return nil, errors.New("") })
	newService(t, w).run(submissionTo("mute", "mute", "1"), "submit", "-", "--wait").want(t, exitFailure, "", "gave no reason")
}

func TestABulkCancelChangesNothingUntilItIsConfirmed(t *testing.T) {
	s := newService(t)
	s.ok(numbered(20, idle)+submissionTo("other", "echo", "1"), "submit", "-")
	r := s.run("y\n", "cancel", "--queue", "idle") // a pipe is no person
	r.want(t, exitUsage, "", "and 10 more")
	r.want(t, exitUsage, "", "would cancel 20 tasks")
	listed := strings.Count(s.ok("", "cancel", "--queue", "idle", "--dry-run", "--json"), "\n")
	if listed != 20 || s.count("--state", "queued") != 21 {
		t.Fatalf("the preview listed %d tasks, or changed some", listed)
	}
	s.run("", "cancel", "--queue", "idle", "--yes").want(t, exitOK, "", "Cancelled 20 tasks")
	s.run("", "cancel", "--queue", "idle").want(t, exitOK, "", "nothing to cancel")
	if left := s.count("--state", "queued"); left != 1 {
		t.Errorf("%d tasks are still queued, want the one on the other queue", left)
	}
}

func TestOnlyYesAnswersTheQuestion(t *testing.T) {
	for answer, want := range map[string]bool{"y\n": true, "YES\r\n": true, "\n": false, "": false, "n\n": false, "yesterday\n": false} {
		o := operation{app: &app{stdin: strings.NewReader(answer), interactive: true, notes: display.NewPrinter(newStream())}}
		if err := o.confirm("2 tasks"); (err == nil) != want {
			t.Errorf("%q: got %v", answer, err)
		}
	}
}

func TestABulkRetryRunsTheFailedTasksWithANewVersion(t *testing.T) {
	w := worker.New(worker.Options{Queue: "halves"})
	for version, fault := range map[string]error{"1": worker.Permanent(task.ErrInternal), "2": nil} {
		worker.Handle(w, "halve", version, func(_ context.Context, job *worker.Job[int]) (int, error) {
			if job.Data%2 == 0 {
				return job.Data / 2, nil
			}
			return 0, fault
		})
	}
	s := newService(t, w)
	file := numbered(4, func(n int) string { return submissionTo("halves", "halve", fmt.Sprint(n)) })
	mapArgs := []string{"map", "-", "--queue", "halves", "--program", "halve@1", "--mode", "all_settled"}
	s.run(file, "submit", "-", "--wait").want(t, exitFailure, "", "2 tasks of 4")
	s.run("4\n5\n", mapArgs...).want(t, exitOK, "2\nnull\n", "")

	s.run("", "retry", "--queue", "halves", "--program-version", "2", "--yes").want(t, exitOK, "halve@2", "Retried 2 tasks")
	s.run("", "retry", "--state", "succeeded", "--program-version", "2", "--yes").want(t, exitOK, "", "Retried 1 task.")
	s.ok(file, "submit", "-", "--wait")
	s.run("4\n5\n", mapArgs...).want(t, exitOK, "2\n0\n", "")
}
