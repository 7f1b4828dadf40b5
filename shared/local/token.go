package local

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/errand/errand/shared/internal/server/access"
	"github.com/errand/errand/shared/task"
)

const adminTokenFile = "admin-token"

// ensureAdminToken keeps the token of an earlier start, unless it no longer works.
func ensureAdminToken(tokens *access.Tokens, dir string) error {
	ctx, path := context.Background(), filepath.Join(dir, adminTokenFile)
	if saved, err := os.ReadFile(path); err == nil {
		if grant, err := tokens.Authenticate(ctx, strings.TrimSpace(string(saved))); err == nil && grant.Role == task.RoleAdmin {
			return nil
		}
	}
	token, err := tokens.Create(ctx, task.Grant{Role: task.RoleAdmin, Name: adminTokenFile})
	if err == nil {
		err = os.WriteFile(path, []byte(token.Secret+"\n"), 0o600)
	}
	if err != nil {
		return fmt.Errorf("make the admin token: %w", err)
	}
	return nil
}
