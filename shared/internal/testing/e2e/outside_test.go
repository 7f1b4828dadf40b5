package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/errand/errand"

// The published commit has a fixed date, so that unchanged code keeps its
// version, and with it its compiled packages. No real version is as old.
const (
	publishedDate    = "2000-01-01T00:00:00Z"
	publishedVersion = "v0.0.0-20000101000000-"
)

// publishedCommit is set once the working tree is published.
var publishedCommit string

// published commits the working tree, dirty or not, to a repository of its
// own, and returns the environment in which the go command gets the module from there.
var published = sync.OnceValues(func() ([]string, error) {
	repository := filepath.Join(scratch, "errand.git")
	hermetic := []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file"}
	commit, err := run(checkout, hermetic, "bash", "-euc", `
		export GIT_DIR=$0 GIT_AUTHOR_DATE=$1 GIT_COMMITTER_DATE=$1
		git init --quiet --bare --initial-branch main
		git --work-tree . add --all
		git --work-tree . -c user.name=Test -c user.email=test@example.com commit --quiet --message Snapshot
		git rev-parse --short=12 HEAD`, repository, publishedDate)
	publishedCommit = strings.TrimSpace(commit)
	return append(hermetic,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"GOPRIVATE="+filepath.Dir(module), "GOWORK=off",
	), err
})

// forgetPublished removes that version from the module cache. A cache of the
// tests' own would be cleaner, but every dependency would be compiled again.
func forgetPublished() {
	if publishedCommit == "" {
		return
	}
	cache, err := run(checkout, nil, "go", "env", "GOMODCACHE")
	if err != nil {
		return
	}
	cache, version := strings.TrimSpace(cache), publishedVersion+publishedCommit
	tree := filepath.Join(cache, module+"@"+version)
	_ = filepath.WalkDir(tree, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o700) })
	downloads, _ := filepath.Glob(filepath.Join(cache, "cache/download", module, "@v", version+".*"))
	for _, path := range append(downloads, tree) {
		os.RemoveAll(path)
	}
}

func TestTheCommandLineFromGoInstallRunsATask(t *testing.T) {
	begin(t)
	dir := t.TempDir()
	env := append([]string{"GOBIN=" + dir}, must(published()).in(t)...)
	must(run(dir, env, "go", "install", module+"/scripts/errand@latest")).in(t)
	tryCommandLine(t, dir, publishedVersion+publishedCommit)
}

// released is a folder in which the archive that `make dist` writes for this machine is unpacked.
var released = sync.OnceValues(func() (string, error) {
	dist, dir := filepath.Join(scratch, "dist"), filepath.Join(scratch, "released")
	if _, err := run(checkout, nil, "make", "dist", "VERSION=v1.2.3", "DIST="+dist, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH); err != nil {
		return "", err
	}
	archive := fmt.Sprintf("%s/errand_v1.2.3_%s_%s.tar.gz", dist, runtime.GOOS, runtime.GOARCH)
	_, err := run(scratch, nil, "sh", "-c", `mkdir "$0" && tar -xzf "$1" -C "$0"`, dir, archive)
	return dir, err
})

func TestTheCommandLineFromAnArchiveRunsATask(t *testing.T) {
	begin(t)
	tryCommandLine(t, must(released()).in(t), "v1.2.3")
}

var loopbackURL = regexp.MustCompile(`(http://127\.0\.0\.1:[1-9]\d*)\D`)

// tryCommandLine uses the binary in dir from there, with nothing of the checkout in reach.
func tryCommandLine(t *testing.T, dir, version string) {
	t.Helper()
	errand := filepath.Join(dir, "errand")
	if got := must(run(dir, nil, errand, "--version")).in(t); !strings.Contains(got, version) {
		t.Errorf("the version is %q, want %s", got, version)
	}
	var log logBuffer
	dev := exec.Command(errand, "dev", "--addr", "127.0.0.1:0")
	dev.Dir = dir
	start(t, dev, &log)
	await(t, "errand dev to print its URL", func() bool { return loopbackURL.MatchString(log.String()) })
	env := []string{"ERRAND_URL=" + loopbackURL.FindStringSubmatch(log.String())[1]}

	check(t, os.WriteFile(filepath.Join(dir, "task.json"), readEvent(t, "echo.json"), 0o600))
	ended := decode[struct {
		State  string
		Result struct{ Invoice int }
	}](t, []byte(must(run(dir, env, errand, "submit", "task.json", "--wait", "--json")).in(t)))
	if ended.State != "succeeded" || ended.Result.Invoice != 1042 {
		t.Errorf("the task is %+v", ended)
	}
}
