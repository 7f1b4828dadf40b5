package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/errand/errand/shared/task"
)

func TestMapPrintsResultsInTheOrderOfTheLines(t *testing.T) {
	s := newService(t)
	want := numbered(1100, func(n int) string { return number(n * n) })
	for _, note := range []string{"square@1 on 1100 items", "does not run again"} {
		r := s.run(numbered(1100, number), "map", "--program", "square@1", "-")
		if r.want(t, exitOK, "", note); r.stdout != want {
			t.Errorf("got %.200q", r.stdout)
		}
	}
}

func TestMapSendsMoreThanFitsOneRequest(t *testing.T) {
	items := numbered(3, func(n int) string { return fmt.Sprintf("\"%0*d\"\n", task.MaxDataBytes-2, n) })
	if got := newService(t).ok(items, "map", "--program", "echo@1", "-"); got != items {
		t.Errorf("got %d bytes, want the %d that were sent", len(got), len(items))
	}
}

func TestMapReadsAFileAsPeopleSaveIt(t *testing.T) {
	s, path := newService(t), writeFile(t, "\ufeff{ \"a\": 1 }\r\n\r\n2\r\n2")
	if got := s.ok("", "map", "--program", "echo@1", path); got != "{\"a\":1}\n2\n2\n" {
		t.Errorf("got %q", got)
	}
	last := decodeLines[mappedMember](t, s.ok("", "map", "--program", "echo@1", path, "--json"))[2]
	if last.Index != 2 || last.Line != 4 || s.get(last.TaskID).FanOut.Total != 3 {
		t.Errorf("got %+v", last)
	}
	s.run("[1,2]", "map", "--program", "echo@1", "-").want(t, exitOK, "[1,2]\n", "so it is one item")
}

func TestABadListIsRefusedWithItsPositionBeforeAnyMemberStarts(t *testing.T) {
	s := newService(t)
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
		s.run(items, "map", "--program", "echo@1", "-").want(t, exitFailure, "", cause)
	}
	if out := s.ok("", "list"); out != "" {
		t.Errorf("a fan-out was started: %s", out)
	}
}

func TestAFailedMemberKeepsItsPlaceAndTheModeDecidesTheExitCode(t *testing.T) {
	s, items := newService(t), "{\"times\":0}\n\n{\"permanent\":true}\n{\"times\":1}\n"
	for flags, want := range map[string]result{
		"--mode all_settled":                  {exitOK, "1\nnull\n2\n", "2 of 3 succeeded, 1 failed"},
		"--max-failures 1":                    {exitOK, "1\nnull\n2\n", "line 3: attempt 1 failed on purpose"},
		"--max-failures 1 --max-attempts 1":   {exitFailure, "1\nnull\nnull\n", "2 of 3 members failed"},
		"--mode race --idempotency-key first": {exitOK, "1\n", ""},
	} {
		r := s.run(items, strings.Fields("map - --program fail@1 --retry-delay 0s --max-concurrency 1 "+flags)...)
		if r.want(t, want.code, "", want.stderr); r.stdout != want.stdout {
			t.Errorf("%s: got %q, want %q", flags, r.stdout, want.stdout)
		}
	}
}
