package limit_test

import (
	"strings"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/clitest"
	"github.com/errand/errand/shared/task"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestALimitIsSetShownAndDeleted(t *testing.T) {
	c := clitest.NewService(t)
	c.Run("", "limit", "set", "one", "--queue", "idle", "--per", "/data/0", "--concurrency", "1", "--rate", "100/m").
		Want(t, 0, "1 at once, 100 in 1m0s", "")
	c.Submit(clitest.SubmissionTo("idle", "echo", `["\u001b[2J",1]`))
	id := c.Submit(clitest.SubmissionTo("idle", "echo", `["\u001b[2J",2]`), "--priority", "high")
	c.Run("", "get", id).Want(t, 0, "the limit one", "")
	keys := c.OK("", "limit", "keys", "one")
	if c.Get(id).Priority != task.PriorityHigh || !strings.Contains(keys, `"\u001b[2J"  1        1`) {
		t.Errorf("the task is %+v, and the keys are\n%s", c.Get(id), keys)
	}
	c.Run("", "limit", "list").Want(t, 0, `queue "idle"`, "")
	c.OK("", "limit", "delete", "one")
	c.Run("", "get", id).Want(t, 0, "a free worker", "")
	c.Run("", "limit", "delete", "one").Want(t, cli.ExitFailure, "", "errand limit list")
}

func TestWrongFlagsDeclareNothing(t *testing.T) {
	c := clitest.NewService(t)
	for args, cause := range map[string]string{
		"limit set l":                             "--concurrency, --rate",
		"limit set l --rate 0/s":                  "count of 1 or more",
		"limit set l --rate 10":                   "10/s",
		"limit set l --concurrency 101":           "from 1 to 100",
		"limit set l --rate 1/s --per account":    "JSON pointer",
		"limit set l --rate 1/s --program echo@1": "without a version",
		"limit set a/b --rate 1/s":                "a limit's name",
		"pause --queue=":                          "empty",
		"pause --queue a --queue b":               "only once",
		"pause l --queue a":                       "not both",
	} {
		c.Run("", strings.Fields(args)...).Want(t, cli.ExitUsage, "", cause)
	}
	c.Run("", "limit", "list").Want(t, 0, "", "There are no limits")
}

func TestPausesAreMadeAndLiftedOneByOne(t *testing.T) {
	c := clitest.NewService(t)
	c.Run("", "pause", "--queue", "default").Want(t, 0, "errand resume pause.queue-default", "")
	c.OK("", "pause", "--tenant", "müller & söhne")
	id := c.Submit(clitest.Echo("1"))
	if got := c.Get(id); got.Limit != "pause.queue-default" {
		t.Fatalf("the task is %+v", got)
	}
	c.Run("", "resume").Want(t, cli.ExitFailure, "", "pause.queue-default")
	c.Run("", "resume", "--queue", "default").Want(t, 0, "Lifted", "Still paused")
	if got := c.Get(id, "--wait"); got.State != task.Succeeded || got.Attempt != 1 {
		t.Errorf("the task is %+v", got)
	}
	c.OK("", "resume", "--tenant", "müller & söhne")
	c.Run("", "resume").Want(t, 0, "", "Nothing is paused")
}

func TestALimitThatIsPausedStaysSoUntilItIsResumed(t *testing.T) {
	c := clitest.NewService(t)
	c.OK("", "limit", "set", "crm", "--concurrency", "1")
	c.OK("", "pause", "crm")
	c.Run("", "limit", "set", "crm", "--concurrency", "2").Want(t, 0, "paused (otherwise 2 at once)", "")
	c.OK("", "resume", "crm")
	if got := clitest.DecodeLines[task.NamedLimit](t, c.OK("", "limit", "get", "crm", "--json"))[0]; got.Paused || got.Concurrency != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestSetDoesNotChangeWhatAPauseHolds(t *testing.T) {
	s := clitest.NewService(t)
	s.OK("", "limit", "set", "crm", "--program", "crm-push", "--rate", "100/1m")
	s.OK("", "pause", "crm")
	s.Run("", "limit", "set", "crm", "--rate", "50/1m").Want(t, cli.ExitFailure, "", "would now pause every task")
	s.Run("", "limit", "get", "crm").Want(t, cli.ExitOK, "program crm-push", "")
	s.Run("", "limit", "set", "crm", "--program", "crm-push", "--rate", "50/1m").Want(t, cli.ExitOK, "paused (otherwise 50 in", "")
}
