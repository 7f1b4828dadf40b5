package sim_test

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var planted = flag.Bool("planted", false, "build the simulation with each planted bug, which takes some minutes")

// plantedBug is an edit that breaks a promise.
type plantedBug struct {
	// file is under shared/internal. It has the text right once, and the edit puts wrong in its place.
	file, right, wrong string
	// kind is the kind of record to simulate, and violation is what the simulation must report, up to its first colon.
	kind, violation string
}

var plantedBugs = map[string]plantedBug{}

// plant is for package-level variables.
func plant(bugs map[string]plantedBug) bool {
	maps.Copy(plantedBugs, bugs)
	return true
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
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-run", "KeepsEveryPromise", "-vet=off", ".",
				"-args", "-seeds", "2000", "-kind", bug.kind, "-until", bug.violation).CombinedOutput()
			found := regexp.MustCompile(`fail as "` + bug.violation + `". The first, seed \d+`).Find(output)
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
