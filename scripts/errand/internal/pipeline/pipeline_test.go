package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/clitest"
)

func TestAPipelineIsCreatedOnceAndFoundByEitherID(t *testing.T) {
	u := newMonitor(t)
	id := u.status().PipelineID
	again, notes := u.exits(cli.ExitOK, "create", monitorManifest)
	u.shows(again+notes, id, "there already")
	u.shows(u.ok("list"), id+" account_monitor_v1 account_monitor default running 0")
	u.shows(u.ok("get", id, "--tenant", "other"), "state id account_monitor_v1")
	u.shows(u.fails("get", monitorID, "--tenant", "other"), `the tenant "other" has no pipeline "account_monitor_v1"`)
	u.shows(u.with(strings.Replace(u.read(monitorManifest), "replay_safe", "undeclared", 1)).fails("create", "-"), "another manifest")
	u.shows(u.with(strings.Replace(u.read(monitorManifest), "trusted_native_go", "remote_rust", 1)).fails("create", "-"), "remote_rust")
}

func TestAManifestIsPrintedInCanonicalFormOrRefusedWithItsPlace(t *testing.T) {
	u := offlineUser(t)
	canonical := u.read(monitorManifest)
	if got := u.with("\ufeff"+strings.ReplaceAll(canonical, ",", ",\r\n  ")).ok("manifest", "-"); got != canonical {
		t.Errorf("got %s", got)
	}
	u.shows(u.with(strings.Replace(canonical, "int64", "uint64", 1)).fails("manifest", "-"), "/input_schema/1/data_type/type", "uint64")
	u.shows(u.with("{", `"version":1,`, "}").fails("manifest", "-"), "standard input, line 3")
}

func TestAKeysStateIsShown(t *testing.T) {
	u := newMonitor(t)
	u.rows("007,9223372036854775807,0").ok("send", monitorID, "-", "--wait")
	u.shows(u.ok("state", monitorID, "007"), "total 9223372036854775807", "timer inactive 1970-01-01T00:00:00.01Z")
	u.shows(u.ok("state", monitorID, `{"account":"7"}`, "--json"), `"state":"absent"`)
	u.shows(u.fails("state", monitorID, `{"id":"7"}`), `no column "id"`)
}

func TestAHaltIsExplainedAndEndedByAnOperator(t *testing.T) {
	u := newMonitor(t)
	u.shows(u.fails("skip", monitorID), "has not halted")
	// Without retries, a failure halts at once.
	undeclared := strings.Replace(u.read(monitorManifest), "replay_safe", "undeclared", 1)
	u.with(strings.Replace(undeclared, `"max_keys":100000`, `"max_keys":1`, 1)).ok("upgrade", monitorID, "-")

	send := []string{"send", monitorID, clitest.WriteFile(t, "account,amount,ts\na,9223372036854775807,1\na,1,2\nb,1,3"), "--wait"}
	u.shows(u.fails(send...), `batch 1, row 1, key {"account":"a"}: handler_failed`, "overflows")
	u.ok("resume", monitorID)
	u.shows(u.fails(send...), "row 1")
	u.shows(u.ok("get", monitorID), "state halted", "halt 2, at batch 1, row 1")

	u.ok("skip", monitorID, "--halt", "2")
	u.shows(u.fails(send...), "row 2", "max_keys")
	_, notes := u.exits(cli.ExitOK, "skip", monitorID, "--halt", "2")
	u.shows(notes, "halt 2 had ended already")
	_, notes = u.exits(cli.ExitOK, "output", monitorID)
	u.shows(notes, "has halted at batch 1, row 2")

	u.shows(u.with(strings.Replace(undeclared, `["inactive"]`, `[]`, 1)).fails("upgrade", monitorID, "-"), "cannot drop the timer")
	u.with(undeclared).ok("upgrade", monitorID, "-")
	u.ok(send...)
	u.shows(u.ok("get", monitorID), "state running", "output 2 rows", "skipped 1")
}

func TestDeletingNeedsAYes(t *testing.T) {
	u := newMonitor(t)
	preview, notes := u.exits(cli.ExitUsage, "delete", monitorID)
	u.shows(preview+notes, "0 keys", "nothing was deleted", "--yes")
	id := u.status().PipelineID
	u.ok("delete", monitorID, "--yes")
	u.shows(u.fails("get", id), "there is no pipeline")
}

func TestTheNewestOutputIsPrintedBackwards(t *testing.T) {
	u := newMonitor(t)
	if got := u.ok("output", monitorID, "--newest", "3"); got != "" {
		t.Errorf("a pipeline without output printed %q", got)
	}
	var rows []string
	for n := range 1500 { // More than one page.
		rows = append(rows, fmt.Sprintf("a%d,1,1", n))
	}
	u.rows(rows...).ok("send", monitorID, "-", "--wait")
	want := slices.Collect(strings.Lines(u.ok("output", monitorID)))
	slices.Reverse(want)
	for flag, count := range map[string]int{"1": 1, "1200": 1200, "9999": 1500} {
		if got := u.ok("output", monitorID, "--newest", flag); got != strings.Join(want[:count], "") {
			t.Errorf("--newest %s printed %d rows, which are not the last %d backwards", flag, strings.Count(got, "\n"), count)
		}
	}
	_, notes := u.exits(cli.ExitUsage, "output", monitorID, "--newest", "1", "--follow")
	u.shows(notes, "newest", "follow")
}

func TestOutputIsFollowedAndGoesOnFromItsCursor(t *testing.T) {
	u := newMonitor(t)
	u.rows("a\x1b\u202e,1,1").ok("send", monitorID, "-", "--wait")
	first, notes := u.exits(cli.ExitOK, "output", monitorID)
	u.shows(first, `"a\u001b\u202e"`)
	_, cursor, _ := strings.Cut(strings.TrimSpace(notes), "--cursor ")

	follower := u.start("output", monitorID, "--follow", "--cursor", cursor)
	for _, account := range []string{"b", "c"} {
		u.rows(account+",1,2").ok("send", monitorID, "-")
		follower.Stdout.Await(t, `{"account":"`+account+`"`)
	}
	follower.Interrupt()
	if r := follower.Wait(); r.Code != cli.ExitOK || strings.Count(r.Stdout, "\n") != 2 {
		t.Errorf("got %+v", r)
	}
}
