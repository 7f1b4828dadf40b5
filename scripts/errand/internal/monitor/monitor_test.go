package monitor_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/clitest"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// charging fails at version 1, with an error that holds a terminal's escape, and reports progress at version 2.
func charging() *worker.Worker {
	w := worker.New(worker.Options{Queue: "payments"})
	worker.Handle(w, "charge", "1", func(_ context.Context, job *worker.Job[int]) (int, error) {
		return 0, worker.Permanent(fmt.Errorf("order %d: \x1b[31mdeclined", job.Data))
	})
	worker.Handle(w, "charge", "2", func(_ context.Context, job *worker.Job[int]) (int, error) {
		job.SetProgress(1, 1, "paid")
		return job.Data, nil
	})
	return w
}

func TestAnIncidentIsFoundAndRepairedFromTheCommandLine(t *testing.T) {
	t.Parallel()
	s := clitest.NewService(t, charging())
	s.Run("", "stats").Want(t, cli.ExitOK, "", "Nothing happened")
	var ids []string
	for n := range 3 {
		ids = append(ids, s.Submit(clitest.SubmissionTo("payments", "charge", fmt.Sprint(1000+n))))
		s.Run("", "get", ids[n], "--wait").Want(t, cli.ExitFailure, "group", "declined")
	}
	s.Run("", "scopes").Want(t, cli.ExitOK, "default  default", "")
	s.Run("", "stats", "--by", "program", "--since", "1d").Want(t, cli.ExitOK, "charge   3          0          3 ", "in steps of 1h")
	s.Run("", "failures").Want(t, cli.ExitOK, `order <n>: \u001b[<n>mdeclined`, "")
	group := clitest.DecodeLines[task.FailureGroup](t, s.OK("", "failures", "--json"))[0].Group

	retry := []string{"retry", "--all-tenants", "--group", group, "--ended-since", "1h", "--program-version", "2", "--per-second", "1000"}
	s.Run("", append(retry, "--dry-run")...).Want(t, cli.ExitOK, "This would retry 3 tasks.", "")
	s.Run("", retry...).Want(t, cli.ExitUsage, "", "retry 3 tasks, 1000 a second, and nothing was changed")
	s.Run("", append(retry, "--yes")...).Want(t, cli.ExitOK, "", "Retried 3 tasks.")
	s.Run("", append(retry, "--yes")...).Want(t, cli.ExitOK, "", "nothing to retry")
	s.Run("", "operations").Want(t, cli.ExitOK, "3 of 3", "")
	s.Run("", "operations").Want(t, cli.ExitOK, " retry ", "")
	s.Run("", "get", ids[0], "--wait").Want(t, cli.ExitOK, "1 of 1: paid", "")
	s.Run("", "failures").Want(t, cli.ExitOK, "", "is still failed")
}

func TestFindTakesAShortIDOrACorrelationKey(t *testing.T) {
	t.Parallel()
	s := clitest.NewService(t)
	id := s.Submit(`{"tenant_id":"acme","namespace":"billing","queue":"idle",` +
		`"program":{"id":"echo","version":"1"},"data":1,"correlation_key":"order 7"}`)
	s.Run("", "find", "order 7").Want(t, cli.ExitOK, id, "")
	s.Run("", "find", " "+strings.ToUpper(id[:8])).Want(t, cli.ExitOK, id, "")
	s.Run("", "find", "order 8").Want(t, cli.ExitOK, "", "Nothing has")
	if queue := clitest.DecodeLines[task.QueueStats](t, s.OK("", "queues", "--json")); *queue[len(queue)-1].WaitingTasks != 1 {
		t.Errorf("the queues are %+v", queue)
	}
	s.Run("", "cancel", "--all-tenants", "--queue", "idle", "--per-second", "10", "--yes").Want(t, cli.ExitOK, "", "Cancelled 1 task.")
}

func TestWrongFlagsAreRefusedByCause(t *testing.T) {
	t.Parallel()
	s := clitest.NewService(t)
	for cause, args := range map[string][]string{
		"how long ago":            {"stats", "--since", "yesterday"},
		"whole minutes":           {"stats", "--step", "90s"},
		"needs its tenant":        {"failures", "--namespace", "billing"},
		"it is empty":             {"retry", "--all-tenants", "--group", "", "--yes"},
		"--namespace is empty":    {"cancel", "--tenant", "", "--namespace", "", "--state", "queued", "--yes"},
		"some other condition":    {"cancel", "--all-tenants", "--per-second", "1", "--yes"},
		"not with ids":            {"retry", clitest.SomeID, "--per-second", "1"},
		"goes with --per-second":  {"retry", "--all-tenants", "--detach"},
		"per_second":              {"retry", "--all-tenants", "--per-second", "1001", "--yes"},
		"first 4 to 36 character": {"list", "--id-prefix", "xyz"},
	} {
		s.Run("", args...).Want(t, cli.ExitUsage, "", cause)
	}
}
