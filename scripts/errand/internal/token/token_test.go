package token_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/clitest"
	"github.com/errand/errand/shared/task"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestATokenIsCreatedUsedListedAndRevoked(t *testing.T) {
	dir := t.TempDir()
	c := clitest.StartDev(t, "--auth", "--data", dir)
	c.Run("", "list").Want(t, cli.ExitFailure, "", "Set ERRAND_TOKEN")
	c.Run("", "worker", "--", "cat").Want(t, cli.ExitFailure, "", "Set ERRAND_TOKEN")
	admin, err := os.ReadFile(filepath.Join(dir, "admin-token"))
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("ERRAND_TOKEN", string(admin))
	secret := c.OK("", "token", "create", "--role", "client", "--tenant", "default", "--name", "billing")
	spare := clitest.DecodeLines[task.Token](t, c.OK("", "token", "create", "--role", "worker", "--queue", "a,b", "--queue", "c", "--json"))[0]
	c.OK("", "token", "revoke", spare.TokenID)
	c.Run("", "token", "revoke", "no-such-id").Want(t, cli.ExitFailure, "", "errand token list")
	list := c.OK("", "token", "list")
	if len(spare.Queues) != 2 || !strings.Contains(list, "billing") ||
		strings.Count(list, "revoked") != 1 || strings.Contains(list, spare.Secret) {
		t.Errorf("got %+v and\n%s", spare, list)
	}

	t.Setenv("ERRAND_TOKEN", secret)
	foreign := strings.Replace(clitest.Echo("1"), `"default"`, `"acme"`, 1)
	c.Run(clitest.Echo("1")+foreign, "submit", "-").Want(t, cli.ExitFailure, "new", "line 2: forbidden")
	t.Setenv("ERRAND_TOKEN", spare.Secret)
	c.Run("", "queues").Want(t, cli.ExitFailure, "", "unauthenticated")
}
