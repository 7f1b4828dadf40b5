package tasks_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/clitest"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func count(c clitest.Service, flags ...string) int {
	c.T.Helper()
	return strings.Count(c.OK("", append([]string{"list", "--json"}, flags...)...), "\n")
}

func TestGetAttemptsMembersAndQueuesShowWhatHappened(t *testing.T) {
	s := clitest.NewService(t)
	retried := s.Submit(clitest.SubmissionTo("default", "fail", `{"times":1}`), "--wait")
	parent := s.Submit(clitest.SubmissionTo("default", "sum-squares", `{"up_to":3}`), "--wait")
	waiting := s.Submit(clitest.Idle(1))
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
		s.Run("", strings.Fields(line)...).Want(t, cli.ExitOK, want, "")
	}
	s.Run("", "members", parent, "--state", "failed").Want(t, cli.ExitOK, "", "no such members")
	s.Run("", "get", waiting, "--result").Want(t, cli.ExitFailure, "", "Add --wait")
}

func TestListFiltersAndSaysWhenItStopsShort(t *testing.T) {
	s, failing := clitest.NewService(t), clitest.SubmissionTo("default", "fail", `{"permanent":true}`)
	s.Submit(failing, "--wait")
	s.Submit(strings.Replace(failing, `"default"`, `"acme"`, 1), "--wait")
	s.Submit(clitest.Idle(1))
	s.Submit(strings.Replace(clitest.Idle(2), "{", `{"correlation_key":"",`, 1))
	for flags, want := range map[string]int{
		"": 3, "--state failed": 1, "--queue idle": 2, "--program fail@1": 1, "--correlation-key=": 1,
		"--tenant acme": 1, "--namespace other": 0, "--all-tenants": 2, "--limit 2": 2,
	} {
		if got := count(s, strings.Fields(flags)...); got != want {
			t.Errorf("%q: got %d tasks, want %d", flags, got, want)
		}
	}
	s.Run("", "list", "--limit", "2").Want(t, cli.ExitOK, "", "more than these 2")
	if r := s.Run("", "list", "--limit", "3"); r.Stderr != "" {
		t.Errorf("a whole list got the note %q", r.Stderr)
	}
}

func TestATableOfManyBlocksHasEveryRowAndOneHeader(t *testing.T) {
	s := clitest.NewService(t)
	for _, table := range []string{s.OK(clitest.Numbered(1001, clitest.Idle), "submit", "-"), s.OK("", "list")} {
		if rows, headers := strings.Count(table, "queued"), strings.Count(table, "STATE"); rows != 1001 || headers != 1 {
			t.Errorf("got %d rows and %d headers", rows, headers)
		}
	}
}

func TestCancelAndRetryGoOnPastAnIDThatIsRefused(t *testing.T) {
	s := clitest.NewService(t)
	waiting, done := s.Submit(clitest.Idle(1)), s.Submit(clitest.Echo("1"), "--wait")
	r := s.Run("", "cancel", clitest.SomeID, done, waiting)
	r.Want(t, cli.ExitFailure, "cancelled", "could not cancel 1 task of 3")
	r.Want(t, cli.ExitFailure, "succeeded", "1 task had already ended")
	s.Run("", "get", waiting, "--wait").Want(t, cli.ExitFailure, "", "the task was cancelled")
	s.Run("", "retry", done, waiting).Want(t, cli.ExitFailure, "queued", "nothing to retry")
}

func TestAnIDGivenTwiceCountsOnce(t *testing.T) {
	s := clitest.NewService(t)
	id := s.Submit(clitest.Idle(1))
	s.Run("", "cancel", id, strings.ToUpper(id)).Want(t, cli.ExitOK, "", "Cancelled 1 task.")
	s.Run("", "retry", id, id).Want(t, cli.ExitOK, "", "Retried 1 task.")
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
	s := clitest.NewService(t, w)
	lost := s.Submit(clitest.SubmissionTo("races", "race", `"fail"`), "--wait")
	s.Submit(clitest.SubmissionTo("races", "race", `"echo"`), "--wait")
	s.Run("", "retry", "--state", "succeeded", "--yes").Want(t, cli.ExitOK, lost, "Retried 1 task.")
}

func TestAFailureWithoutAMessageSaysSo(t *testing.T) {
	w := worker.New(worker.Options{Queue: "mute"})
	worker.Handle(w, "mute", "1", func(context.Context, *worker.Job[int]) (any, error) { return nil, errors.New("") })
	clitest.NewService(t, w).
		Run(clitest.SubmissionTo("mute", "mute", "1"), "submit", "-", "--wait").
		Want(t, cli.ExitFailure, "", "gave no reason")
}

func TestABulkCancelChangesNothingUntilItIsConfirmed(t *testing.T) {
	s := clitest.NewService(t)
	s.OK(clitest.Numbered(20, clitest.Idle)+clitest.SubmissionTo("other", "echo", "1"), "submit", "-")
	r := s.Run("y\n", "cancel", "--queue", "idle") // a pipe is no person
	r.Want(t, cli.ExitUsage, "", "and 10 more")
	r.Want(t, cli.ExitUsage, "", "would cancel 20 tasks")
	listed := strings.Count(s.OK("", "cancel", "--queue", "idle", "--dry-run", "--json"), "\n")
	if listed != 20 || count(s, "--state", "queued") != 21 {
		t.Fatalf("the preview listed %d tasks, or changed some", listed)
	}
	s.Run("", "cancel", "--queue", "idle", "--yes").Want(t, cli.ExitOK, "", "Cancelled 20 tasks")
	s.Run("", "cancel", "--queue", "idle").Want(t, cli.ExitOK, "", "nothing to cancel")
	if left := count(s, "--state", "queued"); left != 1 {
		t.Errorf("%d tasks are still queued, want the one on the other queue", left)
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
	s := clitest.NewService(t, w)
	file := clitest.Numbered(4, func(n int) string { return clitest.SubmissionTo("halves", "halve", fmt.Sprint(n)) })
	mapArgs := []string{"map", "-", "--queue", "halves", "--program", "halve@1", "--mode", "all_settled"}
	s.Run(file, "submit", "-", "--wait").Want(t, cli.ExitFailure, "", "2 tasks of 4")
	s.Run("4\n5\n", mapArgs...).Want(t, cli.ExitOK, "2\nnull\n", "")

	s.Run("", "retry", "--queue", "halves", "--program-version", "2", "--yes").Want(t, cli.ExitOK, "halve@2", "Retried 2 tasks")
	s.Run("", "retry", "--state", "succeeded", "--program-version", "2", "--yes").Want(t, cli.ExitOK, "", "Retried 1 task.")
	s.OK(file, "submit", "-", "--wait")
	s.Run("4\n5\n", mapArgs...).Want(t, cli.ExitOK, "2\n0\n", "")
}

func TestALostResultIsAnError(t *testing.T) {
	c := clitest.Unreachable(t).Proxy(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		fmt.Fprintf(w, `{"task_id":%q,"state":"succeeded","missing_payloads":["result"],"error":{"code":"payload_missing","message":"gone"}}`,
			clitest.SomeID)
	})
	for _, args := range [][]string{{"get", clitest.SomeID, "--result"}, {"get", clitest.SomeID, "--wait"}, {"submit", "-", "--wait"}} {
		c.Run(clitest.Echo("1"), args...).Want(t, cli.ExitFailure, "", "its result is lost: payload_missing")
	}
}

func TestAListShowsASnoozeThatFollowsAFanOut(t *testing.T) {
	w, joined := worker.New(worker.Options{Queue: "parents"}), make(chan struct{})
	worker.Handle(w, "parent", "1", func(_ context.Context, job *worker.Job[int]) (any, error) {
		if job.FanOut == nil {
			return nil, worker.FanOut(task.Program{ID: "echo", Version: "1"}, []int{1}, worker.FanOutOptions{Queue: "default"})
		}
		close(joined)
		return nil, worker.Snooze(time.Hour)
	})
	s := clitest.NewService(t, w)
	id := s.Submit(clitest.SubmissionTo("parents", "parent", "1"))
	for <-joined; s.Get(id).State == task.Running; {
		runtime.Gosched()
	}
	s.Run("", "list").Want(t, cli.ExitOK, "waits for the end of a snooze", "")
}

// orderService runs a handler whose one member fails in version 1 of "charge". The handler then returns its own version.
func orderService(t *testing.T) clitest.Service {
	w := worker.New(worker.Options{Queue: "orders"})
	for version, fault := range map[string]error{"1": worker.Permanent(task.ErrInternal), "2": nil} {
		worker.Handle(w, "charge", version, func(context.Context, *worker.Job[int]) (int, error) { return 0, fault })
		worker.Handle(w, "order", version, func(_ context.Context, job *worker.Job[int]) (string, error) {
			if job.FanOut == nil {
				return "", worker.FanOut(task.Program{ID: "charge", Version: "1"}, []int{1}, worker.FanOutOptions{})
			}
			if job.FanOut.Failed > 0 {
				return "", worker.Permanent(task.ErrInternal)
			}
			return version, nil
		})
	}
	return clitest.NewService(t, w)
}

func TestARetrySaysWhichProgramItChanged(t *testing.T) {
	s := orderService(t)
	id := s.Submit(clitest.SubmissionTo("orders", "order", "1"), "--wait")
	s.Run("", "retry", id, "--program-version", "2").Want(t, cli.ExitOK, "",
		"1 task: changed the members' program from charge@1 to charge@2; the handler stays order@1, which --versions order=VERSION")
	s.Run("", "get", id, "--wait", "--result").Want(t, cli.ExitOK, `"1"`, "")
}

func TestARetryTakesVersionsByProgramAndGoesOnPastATaskWithoutThem(t *testing.T) {
	s := orderService(t)
	id := s.Submit(clitest.SubmissionTo("orders", "order", "1"), "--wait")
	s.Submit(clitest.SubmissionTo("default", "fail", `{"permanent":true}`), "--wait")
	r := s.Run("", "retry", "--state", "failed", "--yes", "--versions", "order=2,charge=2")
	r.Want(t, cli.ExitFailure, id, "changed the program from order@1 to order@2")
	r.Want(t, cli.ExitFailure, id, "could not retry 1 task of 2")
	s.Run("", "get", id, "--wait", "--result").Want(t, cli.ExitOK, `"2"`, "")
}

func TestATaskThatFailedForGoodIsRetriedOnlyFresh(t *testing.T) {
	s := clitest.NewService(t)
	id := s.Submit(clitest.Idle(1))
	claim, err := s.Backend.Client.Claim(t.Context(), "idle", time.Minute)
	if err == nil {
		err = s.Backend.Client.Settle(t.Context(), claim.Lease, task.Outcome{Kind: task.OutcomeFailed, Error: "refunded", Final: true})
	}
	if err != nil {
		t.Fatal(err)
	}
	s.Run("", "get", id, "--wait").Want(t, cli.ExitFailure, "no retry", "--fresh")
	s.Run("", "retry", "--queue", "idle", "--yes").Want(t, cli.ExitOK, "", "1 task: left out, because the handler failed the task for good")
	s.Run("", "retry", "--queue", "idle", "--yes", "--fresh").Want(t, cli.ExitOK, id, "Retried 1 task.")
}
