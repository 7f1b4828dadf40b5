package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/process"
)

func TestTheCommandLineMakesTheFirstAdminToken(t *testing.T) {
	d := deploy(t)
	printed := must(run(checkout, nil, binary(t, "errand"), "token", "bootstrap", "--stack", d.name)).in(t)
	// A shell's $(…) drops only the line end.
	admin := d.clientWith(strings.TrimSuffix(printed, "\n"))
	if tokens := collect(t, admin.Tokens(t.Context())); len(tokens) != 2 {
		t.Errorf("the tokens are %+v, want the deployment's and the new one", tokens)
	}
}

func TestTheCommandLineServesAPythonFunctionUnderAWorkersRole(t *testing.T) {
	const manifest = "account-monitor-python.manifest.json"
	d := deploy(t)
	ctx := t.Context()
	container := exec.Command(binary(t, "errand"), "pipeline", "serve", "--python-interpreter", os.Getenv("ERRAND_TEST_PYTHON"),
		"--python", "events/"+manifest+"=shared/examples/python/account_monitor.py")
	container.Dir, container.Env = checkout, d.worker.env
	start(t, container, &d.worker.log)

	created, _, err := d.client.CreatePipeline(ctx, process.CreatePipeline{
		TenantID: "acme", Namespace: "billing", Queue: "default", Manifest: readEvent(t, manifest),
	})
	check(t, err)
	id := created.PipelineID
	batch := process.Batch{Rows: payments(60, 100_000, "alice", "alice"), WatermarkUS: new(int64(110_000))}
	must(d.client.SendBatch(ctx, id, batch, client.SendOptions{})).in(t)
	await(t, "the batch to be processed", func() bool { return must(d.client.Pipeline(ctx, id)).in(t).Lag == 0 })
	expectReports(t, reports(t, must(d.client.Output(ctx, id, "", 0)).in(t)),
		"{alice running 60}", "{alice threshold 120}", "{alice inactive 120}")
	d.worker.role.expectUsed(t, "sqs:ReceiveMessage", "dynamodb:PutItem")

	check(t, container.Process.Signal(syscall.SIGTERM))
	check(t, container.Wait())
}

// stubCDK deploys nothing. It prints its arguments, and writes the outputs as the real one would.
const stubCDK = `#!/bin/sh
echo "cdk $1 $4 $5 $6"
echo '{"Trial":{"ErrandURL":"https://errand.invalid"}}' >"$3"
`

func TestMakeDeployEndsWithTheURLAndTheNextCommand(t *testing.T) {
	begin(t)
	tools := t.TempDir()
	// The folder's name holds the pinned version, and the marker keeps the script from installing that.
	cdk := filepath.Join(tools, filepath.Base(filepath.Dir(filepath.Dir(os.Getenv("ERRAND_TEST_CDK")))))
	check(t, os.MkdirAll(filepath.Join(cdk, "bin"), 0o700))
	check(t, os.WriteFile(filepath.Join(cdk, ".installed"), nil, 0o600))
	check(t, os.WriteFile(filepath.Join(cdk, "bin/cdk"), []byte(stubCDK), 0o700))

	env := []string{"ERRAND_TOOLS=" + tools, "ERRAND_ACCOUNT_CONCURRENCY=1000"} // The profile does not exist, so no quota can be read.
	printed := must(run(checkout, env, "make", "deploy", "STACK=Trial", "CDK_FLAGS=--profile spare")).in(t)
	for _, want := range []string{
		"cdk deploy --profile spare Trial\n", "export ERRAND_URL=https://errand.invalid\n", "token bootstrap --stack Trial)\n",
	} {
		if !strings.Contains(printed, want) {
			t.Errorf("%q is not in:\n%s", want, printed)
		}
	}
	if _, found := readTemplate(t, must(synthesised()).in(t), "Errand").Outputs["ErrandURL"]; !found {
		t.Error("the stack lacks the output that the script reads")
	}
}
