package workflow_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/clitest"
	"github.com/errand/errand/shared/task"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// shop is a service with one order, which has the key order-1042 and waits for its approval.
type shop struct {
	clitest.Service
	id string
}

func newShop(t *testing.T) shop {
	s := shop{Service: clitest.NewService(t)}
	s.id = s.Submit(clitest.SubmissionTo("default", "order", `{"cents":1250,"address":"1 Main Street"}`), "--idempotency-key", "order-1042")
	s.settle()
	return s
}

// settle lets the workers do what they can without the clock moving.
func (s shop) settle() {
	s.T.Helper()
	if err := s.Backend.RunFor(s.T.Context(), 0); err != nil {
		s.T.Fatal(err)
	}
}

// shows checks that a command's output matches a pattern.
func (s shop) shows(pattern string, args ...string) {
	s.T.Helper()
	if got := s.OK("", args...); !regexp.MustCompile("(?s)" + pattern).MatchString(got) {
		s.T.Errorf("%q does not show %s:\n%s", args, pattern, got)
	}
}

func TestAnOrderIsFoundByItsKeyApprovedAndInspected(t *testing.T) {
	s := newShop(t)
	s.shows(`waits for +a signal, in the step "approval", until \d.*waits since +\d.*steps +3\n`, "get", s.id)
	s.shows(`refund +undo .*to reverse "charge".*charge +work +succeeded.*waits for the signal "approval" until`,
		"steps", "--key", "order-1042")
	s.Run("", "children", s.id).Want(t, cli.ExitOK, "", "has started no task")
	for range 2 {
		s.OK("", "signal", strings.ToUpper(s.id), "other", "--idempotency-key", "once")
	}
	s.shows(`signals +1 unused`, "get", s.id)

	s.Run("\uFEFF{\r\n\"granted\": true\r\n}\r\n\r\n", "signal", "--key", "order-1042", "approval", "-", "--json").
		Want(t, cli.ExitOK, s.id, "")
	s.settle()
	s.shows(`"tracking":"parcel-`, "get", s.id, "--result")
	s.shows(`label +call +\S+ +succeeded +print-label@1`, "children", s.id)
	label := clitest.DecodeLines[task.Task](t, s.OK("", "children", s.id, "--json"))[0]
	s.shows(`parent +`+s.id+`, by its step "label"`, "get", label.TaskID)
	s.Run("", "signal", s.id, "approval").Want(t, cli.ExitFailure, "", "has ended")
}

func TestAnOperatorRetriesAFailedOrderFromAStepOrUndoesIt(t *testing.T) {
	s := newShop(t)
	garble := func() {
		s.OK(`"yes"`, "signal", s.id, "approval", "-")
		s.settle()
		s.Run("", "get", s.id, "--wait").Want(t, cli.ExitFailure, "held", `"errand undo `+s.id)
	}
	garble()
	s.Run("", "retry", s.id, "--from-step", "pack").Want(t, cli.ExitUsage, "", `no step "pack"`)
	s.OK("", "retry", s.id, "--from-step", "approval")
	s.settle()
	s.shows(`charge +work +succeeded.*approval +signal +pending`, "steps", s.id)
	s.Run("", "undo", s.id).Want(t, cli.ExitFailure, "", "conflict")

	garble()
	s.shows(`undos +(running|succeeded)`, "undo", "--key", "order-1042")
	s.settle()
	s.shows(`refund +undo +\S+ +succeeded +refund@1 +"refund-`, "children", s.id)
	s.Run("", "retry", s.id).Want(t, cli.ExitFailure, "", "only a fresh retry")
}

func TestABadSignalIsRefusedWithItsCauseAndNotSent(t *testing.T) {
	s := newShop(t)
	for _, bad := range []struct {
		stdin, line string
		code        int
		cause       string
	}{
		{"", "signal " + s.id, cli.ExitUsage, "the signal's name"},
		{"", "signal --key order-1042 " + s.id + " approval -", cli.ExitUsage, "either a task's id or --key"},
		{"", "signal --key= approval", cli.ExitUsage, "--key is empty"},
		{"", "signal --tenant acme " + s.id + " approval", cli.ExitUsage, "only with --key"},
		{"", "signal --key order-1042 --tenant acme approval", cli.ExitFailure, `no task of the tenant "acme"`},
		{"", "signal " + s.id + " approval -", cli.ExitFailure, "there is no JSON value"},
		{"{}\n{}", "signal " + s.id + " approval -", cli.ExitFailure, "standard input, line 2, column 1: more text"},
		{`"` + strings.Repeat("x", task.MaxDataBytes) + `"`, "signal " + s.id + " approval -", cli.ExitFailure, "over the limit"},
	} {
		s.Run(bad.stdin, strings.Fields(bad.line)...).Want(t, bad.code, "", bad.cause)
	}
	if got := s.Get(s.id); got.WaitReason != task.WaitSignal || got.UnusedSignals != 0 {
		t.Errorf("the order is now %+v", got)
	}
}
