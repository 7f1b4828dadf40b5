package schedule_test

import (
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/clitest"
	"github.com/errand/errand/shared/task"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestNextNeedsNoService(t *testing.T) {
	c := clitest.Unreachable(t)
	got := c.OK("", "schedule", "next", "--cron", "30 2 * * *", "--time-zone", "Europe/Berlin",
		"--after", "2027-03-27T00:00:00Z", "--count", "3")
	if want := "2027-03-27T02:30:00+01:00\n2027-03-28T03:00:00+02:00\n2027-03-29T02:30:00+02:00\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	c.Run("", "schedule", "next", "--every", "90s", "--after", "2027-01-01T00:00:00Z").Want(t, cli.ExitOK, "2027-01-01T00:01:30Z\n", "")
	c.Run("", "schedule", "next", "--cron", "0 30 2 * * *").Want(t, cli.ExitUsage, "", `Did you mean "30 2 * * *"?`)
	c.Run("", "schedule", "next", "--cron", "@daily", "--time-zone", "Berlin").Want(t, cli.ExitUsage, "", "Europe/Berlin")
	c.Run("", "schedule", "next").Want(t, cli.ExitUsage, "", "cron")
}

func TestAScheduleIsPutOperatedAndDeleted(t *testing.T) {
	s := clitest.NewService(t)
	put := []string{"schedule", "put", "report", "--cron", "@daily", "--program", "echo@1", "--data", clitest.BigIDs}
	s.Run("", put...).Want(t, cli.ExitOK, "Created the schedule report. Its next tick is at", "")
	s.Run("", append(put, "--attempt-timeout", "0s")...).Want(t, cli.ExitUsage, "", "at least 1ms")
	s.Backend.Advance(24 * time.Hour)
	s.Run("", "schedule", "list").Want(t, cli.ExitOK, "succeeded", "")

	s.OK("", "schedule", "pause", "report")
	s.Run("", put...).Want(t, cli.ExitOK, "It is paused.", "")
	s.Run("", "schedule", "run", "report", "--wait").Want(t, cli.ExitOK, clitest.BigIDs, "")
	s.Run("", "schedule", "resume", "report").Want(t, cli.ExitOK, "Its next tick", "")
	s.Run("", "schedule", "backfill", "report", "--from", "2020-01-01T00:00:00Z", "--to", "2020-01-03T00:00:00Z").
		Want(t, cli.ExitOK, "Started 3 tasks.", "")
	if shown := s.OK("", "schedule", "get", "report"); strings.Count(shown, "\nnext") != 5 || strings.Count(shown, "\nlatest") != 2 {
		t.Errorf("got\n%s", shown)
	}

	s.Run("", "schedule", "delete", "report", "--tenant", "acme").Want(t, cli.ExitFailure, "", "errand schedule list")
	s.OK("", "schedule", "delete", "report")
	s.Run("", "schedule", "list").Want(t, cli.ExitOK, "", "no such schedules")
}

func TestUpgradeMovesEveryScheduleOfOneProgram(t *testing.T) {
	s := clitest.NewService(t)
	for tenant, program := range map[string]string{"a": "report@1", "b": "report@1", "c": "other@1"} {
		s.OK("", "schedule", "put", "nightly", "--tenant", tenant, "--every", "24h", "--program", program)
	}
	s.Run("", "schedule", "upgrade", "--program", "report@2").
		Want(t, cli.ExitUsage, "", "move 2 schedules to report@2, and nothing was changed")
	s.Run("", "schedule", "upgrade", "--program", "report@2", "--yes").Want(t, cli.ExitOK, "", "Moved 2 schedules")
	for _, got := range clitest.DecodeLines[task.Schedule](t, s.OK("", "schedule", "list", "--json")) {
		if want := map[string]string{"a": "report@2", "b": "report@2", "c": "other@1"}[got.TenantID]; got.Task.Program.String() != want {
			t.Errorf("the schedule of %s runs %s, want %s", got.TenantID, got.Task.Program, want)
		}
	}
}
