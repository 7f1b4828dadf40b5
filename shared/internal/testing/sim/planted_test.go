package sim_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var planted = flag.Bool("planted", false, "build the simulation with each planted bug, which takes some minutes")

// plantedBugs are edits that break a promise. file is under shared/internal, and violation is the kind that the simulation must report.
var plantedBugs = map[string]struct{ file, right, wrong, violation string }{
	"the outbox has no deadline": {
		"store/record/change.go", "Earliest(o.PendingDue, m.AfterGrace())", "0", "no deadline",
	},
	"the sweeper ignores the outbox": {
		"store/durable/sweep.go", "slices.Clone(outboxOf(stored.Value).Pending)", "slices.Clone(outboxOf(stored.Value).Pending[:0])", "stranded",
	},
	"a duplicate message is passed on": {
		"store/record/dispatch.go", `label == "" || label == d.Label()`, "true", "messages multiply",
	},
	"a stop starts a task with one attempt again": {
		"executor/attempt.go", "ErrStopping) && a.Claim.MaxAttempts != 1", "ErrStopping)", "started twice",
	},
}

// Without -planted, this only checks that each edit still fits its file.
func TestEachPlantedBugIsFound(t *testing.T) {
	for name, bug := range plantedBugs {
		t.Run(name, func(t *testing.T) {
			file := must(filepath.Abs(filepath.Join("..", "..", bug.file)))
			source := string(must(os.ReadFile(file)))
			if count := strings.Count(source, bug.right); count != 1 {
				t.Fatalf("%s has %q %d times, want once", bug.file, bug.right, count)
			}
			if !*planted {
				return
			}
			edited, overlay := filepath.Join(t.TempDir(), "edited.go"), filepath.Join(t.TempDir(), "overlay.json")
			for path, content := range map[string][]byte{
				edited:  []byte(strings.Replace(source, bug.right, bug.wrong, 1)),
				overlay: must(json.Marshal(map[string]map[string]string{"Replace": {file: edited}})),
			} {
				if err := os.WriteFile(path, content, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-run", "KeepsEveryPromise", ".", "-args", "-seeds", "300").CombinedOutput()
			found := regexp.MustCompile(`\d+ of \d+ seeds fail as "` + bug.violation + `"`).Find(output)
			if found == nil {
				t.Fatalf("no seed fails as %q:\n%.2000s", bug.violation, output)
			}
			t.Logf("%s", found)
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
