package command

import (
	"strings"
	"testing"
	"time"
)

func TestDescendantsInOtherSessionsEndToo(t *testing.T) {
	// The subshell exits at once, so the process is also an orphan, with nothing in its environment.
	daemon := func(script string) string { return `(setsid env -i sh -c '` + script + `' > "$PIPE" &); exec sleep 20` }
	for name, c := range map[string]struct {
		script, written string
		grace           time.Duration
	}{
		"by SIGTERM": {daemon(`trap "echo term; exit" TERM; (echo ready >&2; exec sleep 20) & wait`), "term\n", time.Minute},
		"by SIGKILL": {daemon(`trap "" TERM; echo ready >&2; sleep 20; echo survived`), "", 50 * time.Millisecond},
	} {
		s := newScript(c.script)
		s.KillAfter = c.grace
		written := watchPipe(t, s)
		if err, got := s.runUntilItLogs(t), <-written; err == nil || got != c.written {
			t.Errorf("%s: error %v, and the child wrote %q", name, err, got)
		}
	}
}

func TestADaemonEndsWithItsOwnCommandAndNoOther(t *testing.T) {
	first := newScript(`exec 3> "$PIPE"; (setsid sh -c 'sleep 20; echo survived >&3' &); echo 1`)
	written := watchPipe(t, first)
	second := newScript(`(setsid sh -c 'trap "echo term; exit" TERM; (echo ready >&2; exec sleep 20) & wait' > "$PIPE" &); exec sleep 20`)
	secondWritten := watchPipe(t, second)
	second.onFirstLog = func() {
		if result, err := Run(t.Context(), first.Attempt); err != nil || string(result) != "1\n" {
			t.Errorf("got %q, %v", result, err)
		}
	}
	if err, got := second.runUntilItLogs(t), <-written+<-secondWritten; err == nil || got != "term\n" {
		t.Errorf("error %v, and the daemons wrote %q", err, got)
	}
}

func TestACommandLeadsASessionWithNoTerminal(t *testing.T) {
	s := newScript(`read -r pid name state parent group session terminal rest < /proc/$$/stat
		echo "[$((session - pid)),$terminal]"; cat /dev/tty || true`)
	result, err := Run(t.Context(), s.Attempt)
	if err != nil || string(result) != "[0,0]\n" || !strings.Contains(strings.Join(s.logged, ""), "/dev/tty") {
		t.Errorf("got %q, %v, and logged %q", result, err, s.logged)
	}
}
