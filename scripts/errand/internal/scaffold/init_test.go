package scaffold

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
)

func TestARefusedInitWritesNothing(t *testing.T) {
	a, dir := &cli.App{Out: display.NewPrinter(io.Discard)}, t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ language, from, want string }{
		{"go", "", "main.go exists"},
		{"go", dir, "not a clone"},
		{"python", "", "the python package is neither in"},
		{"python", "errand-0.1.0.tgz", "not named like the python package"},
		{"typescript", "errand-0.1.0.tgz", "no such file"},
	} {
		if err := create(a, dir, c.language, c.from); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}
