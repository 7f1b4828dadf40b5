package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// fakeCDK stands in for the CDK command line: it reports the quota that it was given, and writes the stack's outputs.
const fakeCDK = `#!/bin/sh
echo "cdk got $ERRAND_ACCOUNT_CONCURRENCY"
echo '{"Errand":{"ErrandURL":"https://errand.invalid"}}' >"$3"
`

func TestDeployPassesTheAccountsConcurrencyToTheStack(t *testing.T) {
	begin(t)
	tools := t.TempDir()
	cdk := filepath.Join(tools, filepath.Base(filepath.Dir(filepath.Dir(os.Getenv("ERRAND_TEST_CDK")))))
	check(t, os.MkdirAll(filepath.Join(cdk, "bin"), 0o700))
	check(t, os.WriteFile(filepath.Join(cdk, ".installed"), nil, 0o600))
	check(t, os.WriteFile(filepath.Join(cdk, "bin/cdk"), []byte(fakeCDK), 0o700))

	for _, c := range []struct{ quota, given, want, unwanted string }{
		{quota: "10", want: "runs only 10 Lambda executions at once, so the worker is held", unwanted: "error"},
		{quota: "1000", want: "cdk got 1000\n", unwanted: "warning"},
		{want: "Allow lambda:GetAccountSettings, or set ERRAND_ACCOUNT_CONCURRENCY", unwanted: "cdk got"},
		{given: "300", want: "cdk got 300\n", unwanted: "error"},
	} {
		lambda := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if c.quota == "" || !strings.Contains(r.URL.Path, "account-settings") {
				http.Error(w, "{}", http.StatusForbidden)
				return
			}
			fmt.Fprintf(w, `{"AccountLimit":{"ConcurrentExecutions":2000,"UnreservedConcurrentExecutions":%s}}`, c.quota)
		}))
		env := []string{"ERRAND_TOOLS=" + tools, "AWS_ENDPOINT_URL=" + lambda, "ERRAND_ACCOUNT_CONCURRENCY=" + c.given}
		output, _ := run(checkout, env, "sh", "-c", "make deploy STACK=Errand 2>&1")
		if !strings.Contains(output, c.want) || strings.Contains(output, c.unwanted) {
			t.Errorf("%+v: the output is\n%s", c, output)
		}
	}
}

func TestTheAPICheckAllowsAnAdditionAndRefusesABreakingChange(t *testing.T) {
	begin(t)
	write := func(code string) string {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/m\n"), 0o600))
		check(t, os.WriteFile(filepath.Join(dir, "m.go"), []byte("package m\n"+code), 0o600))
		return dir
	}
	old := write("func Submit(int) {}")
	must(run(checkout, nil, "scripts/apidiff.sh", old, write("func Submit(int) {}\nfunc Cancel() {}"))).in(t)
	_, err := run(checkout, nil, "scripts/apidiff.sh", old, write("func Submit(string) {}"))
	if !strings.Contains(fmt.Sprint(err), "Submit: changed") {
		t.Errorf("a changed signature gives %v", err)
	}
}
