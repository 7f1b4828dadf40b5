package hook_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/clitest"
	"github.com/errand/errand/shared/task"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestAHookIsDeclaredTestedRotatedAndDeleted(t *testing.T) {
	var healthy atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !healthy.Load() {
			w.WriteHeader(http.StatusBadGateway)
			fmt.Fprint(w, "\x1b[2Jdown")
		}
	}))
	defer receiver.Close()
	c := clitest.NewService(t)
	put := []string{"hook", "put", "alerts", "--on", "failed, cancelled", "--tenant", "acme", "--to-url", receiver.URL}
	secret := c.OK("", put...)
	if again := c.OK("", put...); !strings.HasPrefix(secret, "whsec_") || strings.Count(secret, "\n") != 1 || again != "" {
		t.Fatalf("put printed %q, and then %q", secret, again)
	}

	c.Run("", "hook", "test", "alerts").Want(t, cli.ExitFailure, "", `answered 502: "\x1b[2Jdown"`)
	failed := clitest.DecodeLines[task.Task](t, c.OK("", "hook", "deliveries", "alerts", "--state", "failed", "--json"))[0]
	healthy.Store(true)
	c.OK("", "retry", failed.TaskID)
	if state := c.Get(failed.TaskID, "--wait").State; state != task.Succeeded {
		t.Errorf("the retried delivery is %s", state)
	}
	c.Run("", "hook", "test", "alerts").Want(t, cli.ExitOK, "took the test event", "")
	c.Run("", "hook", "deliveries", "alerts").Want(t, cli.ExitOK, failed.TaskID, "")

	c.Run("", "hook", "rotate", "alerts").Want(t, cli.ExitOK, "whsec_", "new secret before")
	c.Run("", "hook", "get", "alerts").Want(t, cli.ExitOK, "old secret ends", "")
	c.Run("", "hook", "list").Want(t, cli.ExitOK, `failed, cancelled  {"tenant_id":"acme"}`, "")
	c.OK("", "hook", "delete", "alerts")
	c.Run("", "hook", "get", "alerts").Want(t, cli.ExitFailure, "", "errand hook list")
}

func TestWrongFlagsDeclareNothing(t *testing.T) {
	c := clitest.NewService(t)
	for cause, flags := range map[string][]string{
		"--on failed":        {"--to-bus", "default"},
		"--to-url, --to-bus": {"--on", "failed"},
		"any of":             {"--on", "faild", "--to-bus", "default"},
		"the value is empty": {"--on", "failed", "--tenant", "", "--to-bus", "default"},
		"needs --to-program": {"--on", "failed", "--to-bus", "default", "--to-queue", "other"},
		"a JSON object":      {"--on", "pipeline_row", "--row", "kind=inactive", "--to-bus", "default"},
		"to-program":         {"--on", "failed", "--to-bus", "default", "--to-program", "echo@1"},
	} {
		c.Run("", append([]string{"hook", "put", "alerts"}, flags...)...).Want(t, cli.ExitUsage, "", cause)
	}
	c.Run("", "hook", "list").Want(t, cli.ExitOK, "", "no hooks")
}
