package pipeline_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/cli"
)

func TestTheSampleRowsGiveOneOutputInAnyFormatAndBatching(t *testing.T) {
	for _, args := range [][]string{{monitorCSV}, {monitorJSON}, {monitorCSV, "--batch-rows", "1"}} {
		u := newMonitor(t)
		u.shows(u.ok(append([]string{"send", monitorID, "--lateness", "5ms", "--wait"}, args...)...), "added 4 rows", "09:30:00.025Z")
		if got := u.ok("output", monitorID); got != monitorOutput {
			t.Errorf("%q gave:\n%s", args, got)
		}
	}
}

func TestTheSameRowsAgainAddNothing(t *testing.T) {
	for _, flags := range [][]string{nil, {"--lateness", "0s"}, {"--watermark", "+1s"}, {"--lateness", "5ms", "--batch-rows", "1"}} {
		u := newMonitor(t)
		u.ok(append([]string{"send", monitorID, monitorCSV}, flags...)...)
		batches := u.status().AcceptedSequence
		for _, file := range []string{monitorCSV, monitorJSON} {
			u.shows(u.ok(append([]string{"send", monitorID, file}, flags...)...), "added 0 rows", "sent before 4 rows")
		}
		u.hasBatches(batches)
	}
}

func TestTheSameRowsAreAddedAgainOnlyUnderANewKey(t *testing.T) {
	u := newMonitor(t)
	u.ok("send", monitorID, monitorCSV)
	u.shows(u.fails("send", monitorID, monitorCSV, "--batch-rows", "1"), "sent before, in batches of another size")
	u.hasBatches(1)
	u.shows(u.ok("send", monitorID, monitorCSV, "--idempotency-key", "again"), "added 4 rows")
}

func TestASendThatWasCutOffIsFinishedByRunningItAgain(t *testing.T) {
	u := newMonitor(t)
	var posts atomic.Int32
	gateway := u.commandLine().Proxy(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if r.Method == http.MethodPost && posts.Add(1) > 2 {
			w.WriteHeader(http.StatusTeapot)
			return
		}
		service.ServeHTTP(w, r)
	})
	args := []string{"send", monitorID, monitorCSV, "--lateness", "0s", "--batch-rows", "1", "--wait"}
	u.shows(pipelineUser{T: t, url: gateway.URL}.fails(args...), "the batch from line 4", "again is safe")
	u.shows(u.ok(args...), "added 2 rows", "sent before 2 rows")
	if got := u.ok("output", monitorID); got != monitorOutput {
		t.Errorf("got:\n%s", got)
	}
}

func TestLateRowsAreReportedBeforeAnythingIsSent(t *testing.T) {
	u := newMonitor(t).rows("a,1,10000", "a,2,5000", "a,4,4999", "a,8,11000")
	args := []string{"send", monitorID, "-", "--lateness", "5ms", "--batch-rows", "1"}
	u.shows(u.fails(args...), "line 4: 1970-01-01T00:00:00.004999Z is before the watermark", "nothing was sent: 1 late row", "--drop-late")
	u.hasBatches(0)
	u.shows(u.ok(append(args, "--drop-late", "--wait")...), "added 3 rows", "dropped 1 late row")
	u.shows(u.ok(args...), "sent before 4 rows")
	u.shows(u.ok("state", monitorID, "a"), "total 11")

	other := u.rows("b,1,7000", "b,1,5999")
	u.shows(other.fails(args...), "line 3:", "The pipeline's watermark is at 1970-01-01T00:00:00.006Z already")
	u.hasBatches(4)
}

func TestAnImplausibleTimeMovesNoWatermarkUnlessItIsAllowed(t *testing.T) {
	u := newMonitor(t).rows("a,1,2020-01-01T00:00:00Z", "a,1,2202-01-01T00:00:01Z")
	u.shows(u.fails("send", monitorID, "-", "--lateness", "1s"),
		"line 3: 2202-01-01T00:00:01Z is more than a day in the future", "--allow-jumps")
	u.shows(u.fails("send", monitorID, "--watermark", "2202-01-01T00:00:00Z"), "the final watermark")
	u.hasBatches(0)
	_, notes := u.exits(cli.ExitOK, "send", monitorID, "-")
	u.shows(notes, "line 3:")
	u.shows(u.ok("send", monitorID, "--watermark", "2202-01-01T00:00:00Z", "--allow-jumps"), "watermark 2202-01-01T00:00:00Z")
}

func TestOneBadRowStopsTheWholeFile(t *testing.T) {
	u := newMonitor(t)
	u.shows(u.rows("a,1,1", "a,n/a,2").fails("send", monitorID, "-", "--batch-rows", "1"), `nothing was sent: standard input, line 3: column`)
	u.shows(u.rows("a,,1", "a,n/a,2").fails("send", monitorID, "-"), "2 bad rows, from line 2", `line 3: column "amount": "n/a"`)
	u.shows(u.rows().fails("send", monitorID, "-", "--watermark", "5"), "standard input has no rows")
	u.shows(u.ok("send", monitorID, monitorCSV, "--dry-run", "--watermark", "+1s"), "read 4 rows", "added 0 rows")
	u.hasBatches(0)
}

func TestAWatermarkAloneFiresTheTimers(t *testing.T) {
	u := newMonitor(t)
	u.rows("a,1,0").ok("send", monitorID, "-")
	u.shows(u.ok("send", monitorID, "--watermark", "10000", "--wait", "--json"), `"sequence":2,"watermark_us":10000`)
	u.shows(u.ok("output", monitorID), `{"account":"a","kind":"inactive","total":1,"ts":10000}`)
}

func TestAFileLargerThanARequestArrivesWhole(t *testing.T) {
	const rows = 2500
	lines := make([]string, rows)
	for i := range lines {
		lines[i] = fmt.Sprintf("%s,1,%d", strings.Repeat("a", 1000), i)
	}
	u := newMonitor(t).rows(lines...)
	u.ok("send", monitorID, "-", "--wait")
	u.hasBatches(2)
	if output := u.ok("output", monitorID); strings.Count(output, "\n") != rows || !strings.HasSuffix(output, `"total":2500,"ts":2499}`+"\n") {
		t.Errorf("got %d rows", strings.Count(output, "\n"))
	}
}

func TestSendRefusesWrongUsage(t *testing.T) {
	u := newMonitor(t)
	for want, args := range map[string][]string{
		"give a pipeline and a file": {"--watermark", "+1s"},
		"with its unit":              {monitorCSV, "--lateness", "5"},
		"not negative":               {monitorCSV, "--lateness", "-1s"},
		"a time with its zone":       {"--watermark", "2026-01-01 00:00"},
		"unknown time zone":          {monitorCSV, "--time-zone", "Mars"},
	} {
		_, notes := u.exits(cli.ExitUsage, append([]string{"send", monitorID}, args...)...)
		u.shows(notes, want)
	}
}

func TestAllowedJumpsPassTheServiceToo(t *testing.T) {
	u := newMonitor(t).rows("a,1,2020-01-01T00:00:00Z", "a,1,2202-01-01T00:00:01Z")
	u.shows(u.ok("send", monitorID, "-", "--lateness", "1s", "--allow-jumps"), "added 2 rows", "watermark 2202-01-01T00:00:00Z")
}

func TestTimesInSecondsOrMillisecondsAreReadExactly(t *testing.T) {
	u := newMonitor(t)
	for i, c := range []struct {
		user  pipelineUser
		flags string
	}{
		{u.rows("a,1,1767605400.25"), "--time-unit s"},
		{u.rows("a,1,1767605400250"), "--time-unit ms"},
		{u.rows("a,1,2026-01-05T09:30:00.25Z"), "--time-unit ms"},
		{u.with("account;amount;ts", "a;1;1767605400,25"), "--time-unit s --decimal-mark comma"},
		{u.with(`{"ts" : 1767605400.250, "account":"a", "amount":1}`), "--time-unit s"},
		{u.with(`{"account":"a","amount":1,"ts":1767605400250}`), "--time-unit ms"},
	} {
		// Equal rows are one send, so each spelling after the first is a repeat.
		report := c.user.ok(append([]string{"send", monitorID, "-"}, strings.Fields(c.flags)...)...)
		if u.shows(report, "from 2026-01-05T09:30:00.25Z"); i > 0 {
			u.shows(report, "sent before 1 row")
		}
	}
	u.shows(u.ok("send", monitorID, "--watermark", "1767605401", "--time-unit", "s"), "watermark 2026-01-05T09:30:01Z")
}

func TestATimeThatDoesNotFitItsUnitIsRefusedByName(t *testing.T) {
	u := newMonitor(t)
	for _, c := range []struct {
		user       pipelineUser
		unit, want string
	}{
		{u.rows("a,1,1767605400"), "us", "looks like seconds, but is read as microseconds"},
		{u.rows("a,1,1767605400"), "ms", "looks like seconds, but is read as milliseconds"},
		{u.rows("a,1,1767605400250"), "s", "looks like milliseconds, but is read as seconds"},
		{u.rows("a,1,1767605400250000"), "s", "out of range as seconds"},
		{u.rows("a,1,1767605400.2500001"), "s", "finer than a microsecond"},
		{u.with(`{"account":"a","amount":1,"ts":1.7676e9}`), "s", `column "ts": 1.7676e9 is not a plain number of seconds`},
	} {
		u.shows(c.user.fails("send", monitorID, "-", "--lateness", "1s", "--time-unit", c.unit), c.want)
	}
	u.hasBatches(0)
}
