package e2e

import (
	"debug/buildinfo"
	"debug/elf"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

const maxAPIBytes = 25_000_000

// `make synth` itself fails on an error of cdk-nag's.
func TestTheSynthesisedStackPassesCfnLintAndHoldsItsBinaries(t *testing.T) {
	begin(t)
	dir := must(synthesised()).in(t)
	must(run(checkout, nil, os.Getenv("ERRAND_TEST_PYTHON"), "scripts/cfn_lint.py", filepath.Join(dir, "Errand.template.json"))).in(t)

	binaries := lambdaBinaries(t, dir, "Errand")
	for _, name := range []string{"api", "sweeper", "worker"} {
		if binaries[module+"/functions/"+name] == "" {
			t.Fatalf("no function is built from functions/%s: %q", name, binaries)
		}
	}
	if size := must(os.Stat(binaries[module+"/functions/api"])).in(t).Size(); size >= maxAPIBytes {
		t.Errorf("the api binary has %d bytes", size)
	}
}

// lambdaBinaries checks that each function's code can start on provided.al2023
// for arm64, and returns its file by the import path of its main package.
func lambdaBinaries(t *testing.T, dir, stack string) map[string]string {
	t.Helper()
	binaries := map[string]string{}
	for id, p := range properties[functionProperties](t, readTemplate(t, dir, stack), functionType) {
		path := filepath.Join(dir, "asset."+strings.TrimSuffix(p.Code.S3Key, ".zip"), "bootstrap")
		file := must(elf.Open(path)).in(t)
		if file.Machine != elf.EM_AARCH64 || file.Section(".interp") != nil || must(os.Stat(path)).in(t).Mode()&0o111 == 0 {
			t.Errorf("%s is not a static executable for arm64", id)
		}
		check(t, file.Close())
		info := must(buildinfo.ReadFile(path)).in(t)
		if slices.ContainsFunc(info.Deps, func(m *debug.Module) bool { return strings.Contains(m.Path, "pebble") }) {
			t.Errorf("%s links the embedded storage", id)
		}
		binaries[info.Path] = path
	}
	return binaries
}
