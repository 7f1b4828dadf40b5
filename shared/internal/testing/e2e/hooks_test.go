package e2e

import (
	"io"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

func TestAHaltCallsAWebhookAndSetsOffTheAlarmsMetric(t *testing.T) {
	d := deploy(t)
	ctx, builtIn := t.Context(), d.builtIn()
	builtIn.worker.env = append(builtIn.worker.env, "ERRAND_HOOK_NETWORKS=127.0.0.1/32")
	var verifier atomic.Pointer[standardwebhooks.Webhook]
	var verified atomic.Pointer[string]
	url := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil && verifier.Load().Verify(body, r.Header) == nil {
			verified.Store(new(string(body)))
		}
	}))
	hook, _, err := d.client.PutHook(ctx, "halts", task.HookSpec{On: []task.Trigger{task.OnPipelineHalted}, To: task.HookTarget{URL: url}})
	check(t, err)
	verifier.Store(must(standardwebhooks.NewWebhook(hook.Secret)).in(t))

	p, _, err := d.client.CreatePipeline(ctx, process.CreatePipeline{
		TenantID: "acme", Namespace: "billing", Queue: "default", Manifest: readEvent(t, "account-monitor.manifest.json"),
	})
	check(t, err)
	overflow := process.Batch{Rows: payments(math.MaxInt64, 1, "alice", "alice")}
	must(d.client.SendBatch(ctx, p.PipelineID, overflow, client.SendOptions{})).in(t)
	d.workUntil("the halt", func() bool { return must(d.client.Pipeline(ctx, p.PipelineID)).in(t).Error != nil })
	builtIn.workUntil("a verified request", func() bool { return verified.Load() != nil })
	if event := decode[task.Event[process.Pipeline]](t, []byte(*verified.Load())); !strings.Contains(event.Data.Error.Message, "overflows") {
		t.Errorf("the event is %+v", event)
	}

	line := string(must(d.sweeper.invoke(readEvent(t, "lambda/schedule.json"))).in(t))
	for _, part := range []string{`{"Name":"HaltedPipelines"`, `"HaltedPipelines":1`, p.PipelineID, `"SweepErrors":0`} {
		if !strings.Contains(line, part) {
			t.Errorf("the sweep's line lacks %s: %s", part, line)
		}
	}
	check(t, d.client.DeleteHook(ctx, "halts"))

	readSecret := permission{"dynamodb:GetItem", builtIn.worker.role.used[0].resource, "hook-secret#any"}
	if !builtIn.worker.role.allows(readSecret) || d.worker.role.allows(readSecret) || d.sweeper.role.allows(readSecret) {
		t.Error("the built-in function must be able to read secrets, and the worker and the sweeper must not")
	}
	if strings.Contains(d.api.log.String()+builtIn.worker.log.String(), hook.Secret) {
		t.Error("the secret is in a log")
	}
}
