package fanout_test

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/clitest"
	"github.com/errand/errand/shared/task"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestMapPrintsResultsInTheOrderOfTheLines(t *testing.T) {
	s := clitest.NewService(t)
	want := clitest.Numbered(1100, func(n int) string { return clitest.Number(n * n) })
	for _, note := range []string{"square@1 on 1100 items", "does not run again"} {
		r := s.Run(clitest.Numbered(1100, clitest.Number), "map", "--program", "square@1", "-")
		if r.Want(t, cli.ExitOK, "", note); r.Stdout != want {
			t.Errorf("got %.200q", r.Stdout)
		}
	}
}

func TestMapSendsMoreThanFitsOneRequest(t *testing.T) {
	items := clitest.Numbered(3, func(n int) string { return fmt.Sprintf("\"%0*d\"\n", task.MaxDataBytes-2, n) })
	if got := clitest.NewService(t).OK(items, "map", "--program", "echo@1", "-"); got != items {
		t.Errorf("got %d bytes, want the %d that were sent", len(got), len(items))
	}
}

func TestMapReadsAFileAsPeopleSaveIt(t *testing.T) {
	s, path := clitest.NewService(t), clitest.WriteFile(t, "\ufeff{ \"a\": 1 }\r\n\r\n2\r\n2")
	if got := s.OK("", "map", "--program", "echo@1", path); got != "{\"a\":1}\n2\n2\n" {
		t.Errorf("got %q", got)
	}
	last := clitest.DecodeLines[struct {
		Index, Line int
		TaskID      string `json:"task_id"`
	}](t, s.OK("", "map", "--program", "echo@1", path, "--json"))[2]
	if last.Index != 2 || last.Line != 4 || s.Get(last.TaskID).FanOut.Total != 3 {
		t.Errorf("got %+v", last)
	}
	s.Run("[1,2]", "map", "--program", "echo@1", "-").Want(t, cli.ExitOK, "[1,2]\n", "so it is one item")
}

func TestABadListIsRefusedWithItsPositionBeforeAnyMemberStarts(t *testing.T) {
	s := clitest.NewService(t)
	for items, cause := range map[string]string{
		"\n \n":                             "is empty",
		"1\n\napple\n":                      "line 3, column 1: not valid JSON",
		"[\n1,\n2\n]":                       "not an array or indented JSON",
		"1\n1,5\n":                          "line 2, column 2: more text follows",
		"1\n\n{\"n\":18446744073709551616}": `line 3: invalid_input at "/n"`,

		strings.Repeat("1\n", task.MaxFanOutItems+1):                "line 100001: a fan-out has at most 100000 items",
		"1\n\"" + strings.Repeat("x", task.MaxDataBytes-1) + "\"\n": "line 2: invalid_input: the item",
		"1\n" + strings.Repeat("1", task.MaxBodyBytes+1):            "line 2 is too long",
	} {
		s.Run(items, "map", "--program", "echo@1", "-").Want(t, cli.ExitFailure, "", cause)
	}
	if out := s.OK("", "list"); out != "" {
		t.Errorf("a fan-out was started: %s", out)
	}
}

func TestAFailedMemberKeepsItsPlaceAndTheModeDecidesTheExitCode(t *testing.T) {
	s, items := clitest.NewService(t), "{\"times\":0}\n\n{\"permanent\":true}\n{\"times\":1}\n"
	for flags, want := range map[string]struct {
		Code           int
		Stdout, Stderr string
	}{
		"--mode all_settled":                  {cli.ExitOK, "1\nnull\n2\n", "2 of 3 succeeded, 1 failed"},
		"--max-failures 1":                    {cli.ExitOK, "1\nnull\n2\n", "line 3: attempt 1 failed on purpose"},
		"--max-failures 1 --max-attempts 1":   {cli.ExitFailure, "1\nnull\nnull\n", "2 of 3 members failed"},
		"--mode race --idempotency-key first": {cli.ExitOK, "1\n", ""},
	} {
		r := s.Run(items, strings.Fields("map - --program fail@1 --retry-delay 0s --max-concurrency 1 "+flags)...)
		if r.Want(t, want.Code, "", want.Stderr); r.Stdout != want.Stdout {
			t.Errorf("%s: got %q, want %q", flags, r.Stdout, want.Stdout)
		}
	}
}

func TestMapDoesNotKeepALargeFileInMemory(t *testing.T) {
	const items = 48
	file := clitest.WriteFile(t, strings.Repeat(`"`+strings.Repeat("a", task.MaxDataBytes-2)+"\"\n", items))
	var pages, most atomic.Int64
	before := liveBytes()
	c := clitest.Unreachable(t).Proxy(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		most.Store(max(most.Load(), liveBytes()-before))
		if r.URL.Path == "/v1/fanouts/pages" {
			fmt.Fprintf(w, `{"page":"%d"}`, pages.Add(1))
		} else {
			w.WriteHeader(http.StatusTeapot)
		}
	})
	c.Run("", "map", "--program", "echo@1", file).Want(t, cli.ExitFailure, "", "418")
	if pages.Load() != items || most.Load() > items<<20/2 {
		t.Errorf("%d pages of 1 MiB took %d MiB", pages.Load(), most.Load()>>20)
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMapNeverPrintsNullForALostResult(t *testing.T) {
	c := clitest.NewService(t).Proxy(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "/members") {
			service.ServeHTTP(w, r)
			return
		}
		fmt.Fprint(w, `{"items":[{"index":0,"state":"succeeded","result":1},
			{"index":1,"state":"succeeded","error":{"code":"payload_missing","message":"gone"}},{"index":2,"state":"succeeded","result":3}]}`)
	})
	r := c.Run("1\n2\n3", "map", "--program", "echo@1", "-")
	if r.Want(t, cli.ExitFailure, "", "line 2: the member succeeded, but its result is lost"); r.Stdout != "1\n" {
		t.Errorf("got %q", r.Stdout)
	}
	c.Run("1\n2\n3", "map", "--program", "echo@1", "-", "--json").Want(t, cli.ExitFailure, `"result":3`, "payload_missing")
}
