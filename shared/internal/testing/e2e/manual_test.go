package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// block is a fenced block of the manual.
type block struct {
	// file is set if the paragraph before the block ends in a name like "`main.go`:".
	file           string
	language, text string
}

var fenced = regexp.MustCompile("(?ms)(?:`([^`\n]+)`:\n\n)?^ *```(\\w*)\n(.*?)^ *```$")

func blocksOf(markdown string) (blocks []block) {
	for _, match := range fenced.FindAllStringSubmatch(markdown, -1) {
		blocks = append(blocks, block{match[1], match[2], match[3]})
	}
	return blocks
}

func TestTheDeploymentGuideSynthesisesAStackInAnotherModule(t *testing.T) {
	begin(t)
	guide := string(must(os.ReadFile(filepath.Join(checkout, "docs/deployment.md"))).in(t))
	_, section, _ := strings.Cut(guide, "\n## Your own app and worker\n")
	section, _, _ = strings.Cut(section, "\n## ")

	// The flags keep the CDK command line off the network.
	script := `cdk() { "$ERRAND_TEST_CDK" --no-notices --no-lookups "$@"; }` + "\n"
	for _, b := range blocksOf(section) {
		if b.language == "sh" {
			script += b.text
		} else {
			script += fmt.Sprintf("cat >%s <<'END'\n%sEND\n", b.file, b.text)
		}
	}
	dir := t.TempDir()
	must(run(dir, must(published()).in(t), "bash", "-euc", script)).in(t)

	binaries := lambdaBinaries(t, filepath.Join(dir, "greeter/cdk.out"), "Greeter")
	for _, main := range []string{module + "/functions/api", module + "/functions/sweeper", "example.com/greeter/worker"} {
		if binaries[main] == "" {
			t.Errorf("no function is built from %s: %q", main, binaries)
		}
	}
}

func TestTheManualsGoCodeCompiles(t *testing.T) {
	begin(t)
	pages := append(must(filepath.Glob(filepath.Join(checkout, "docs/*.md"))).in(t), filepath.Join(checkout, "README.md"))
	compiled := 0
	for _, page := range pages {
		for i, b := range blocksOf(string(must(os.ReadFile(page)).in(t))) {
			if b.language != "go" {
				continue
			}
			// From outside the checkout, a block cannot import what a user could not. With -export it is compiled and not linked.
			file := filepath.Join(t.TempDir(), "block.go")
			check(t, os.WriteFile(file, []byte(b.text), 0o600))
			if _, err := run(checkout, nil, "go", "list", "-export", file); err != nil {
				t.Errorf("block %d of %s: %v", i+1, filepath.Base(page), err)
			}
			compiled++
		}
	}
	if compiled == 0 {
		t.Error("no Go block was found")
	}
}
