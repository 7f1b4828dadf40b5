package formats_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// The queue unserved has no worker until the fixture is opened.
const served, unserved = "default", "other"

var large = `"` + strings.Repeat("blob ", 1000) + `"`

// stored is one task of a fixture, and how it must end once that is opened.
type stored struct {
	queue, program, data string
	options              client.SubmitOptions
	want                 string
}

// The first is claimed by a worker that then dies.
var contents = []stored{
	{unserved, "count", `{"to":3}`, client.SubmitOptions{}, `{"counted":3,"resumed_from":2}`},
	{unserved, "echo", `"queued"`, client.SubmitOptions{}, `"queued"`},
	{unserved, "echo", `"delayed"`, client.SubmitOptions{RunAt: recordedAt.Add(time.Hour)}, `"delayed"`},
	{served, "echo", `[18446744073709551615,1.0,"\u0000"]`, client.SubmitOptions{}, `[18446744073709551615,1.0,"\u0000"]`},
	{served, "echo", large, client.SubmitOptions{IdempotencyKey: "key"}, large},
	{served, "fail", `{}`, client.SubmitOptions{}, "failed: attempt 2 failed on purpose"},
	{served, "sum-squares", `{"up_to":3}`, client.SubmitOptions{}, `14`},
}

func (s stored) submit(ctx context.Context, c *client.Client) client.Submitted {
	return must(c.Submit(ctx, task.SubmitTask{
		TenantID: "acme", Namespace: "a#b", Queue: s.queue, Program: task.Program{ID: s.program, Version: "1"},
		CorrelationKey: &s.program, Data: json.RawMessage(s.data), RetryPolicy: task.RetryPolicy{MaxAttempts: 2},
	}, s.options))
}

func submitFanOut(ctx context.Context, c *client.Client) client.Submitted {
	return must(c.SubmitFanOut(ctx, task.SubmitFanOut{TenantID: "acme", Namespace: "a#b", FanOut: task.FanOut{
		Queue: unserved, Program: task.Program{ID: "square", Version: "1"}, MaxConcurrency: 2,
		Items: []json.RawMessage{[]byte(`2`), []byte(`3`), []byte(`4`)},
	}}, client.SubmitOptions{}))
}

func createPipeline(ctx context.Context, c *client.Client) (id string, created bool) {
	manifest := must(new(examples.AccountMonitor().Descriptor).ToManifestJSON())
	p, created, err := c.CreatePipeline(ctx, process.CreatePipeline{TenantID: "acme", Namespace: "a#b", Queue: served, Manifest: manifest})
	ok(err)
	return p.PipelineID, created
}

func sendRow(ctx context.Context, c *client.Client, id, account string, amount int, watermarkUS *int64) process.Receipt {
	row := fmt.Appendf(nil, `{"account":%q,"amount":%d,"ts":1000}`, account, amount)
	batch := process.Batch{Rows: []json.RawMessage{row}, WatermarkUS: watermarkUS}
	receipt := must(c.SendBatch(ctx, id, batch, client.SendOptions{IdempotencyKey: fmt.Sprint(account, amount)}))
	must(c.WaitProcessed(ctx, id, receipt.Sequence))
	return receipt
}

// populate stores finished and unfinished work of every kind.
func populate(ports port.Ports, tokenFile string) {
	ctx := context.Background()
	h, c := serve(ports, recordedAt, durable.NewestFormat, served)
	defer h.Close()
	for i, s := range contents {
		id := s.submit(ctx, c).Task.TaskID
		if s.queue == served {
			must(c.Wait(ctx, id))
		} else if i == 0 {
			ok(c.Heartbeat(ctx, must(c.Claim(ctx, unserved, time.Second)).Lease, json.RawMessage(`2`)))
		}
	}
	submitFanOut(ctx, c)
	id, _ := createPipeline(ctx, c)
	sendRow(ctx, c, id, "a", 60, nil)
	sendRow(ctx, c, id, "b", 5, nil)
	token := must(h.Tokens.Create(ctx, task.Grant{Role: task.RoleReader, TenantID: "acme"}))
	ok(os.WriteFile(tokenFile, []byte(token.Secret), 0o644))
}

func all[T any](items iter.Seq2[T, error]) (list []T) {
	for item, err := range items {
		list = append(list, must(item, err))
	}
	return list
}

// verify finds all that populate stored by asking for it again, and sees the unfinished work end.
func verify(t *testing.T, ports port.Ports, format int, tokenFile string) {
	ctx := t.Context()
	h, c := serve(ports, openedAt, format, served, unserved)
	defer h.Close()
	expect := func(what string, got any, want string) {
		t.Helper()
		if text := fmt.Sprint(got); text != want {
			t.Errorf("%s: %s is %.200s, want %.200s", tokenFile, what, text, want)
		}
	}
	for _, s := range contents {
		again := s.submit(ctx, c)
		expect("whether "+s.program+" was made anew", again.Created, "false")
		if ended := must(c.Wait(ctx, again.Task.TaskID)); ended.Error != nil {
			expect("the error", ended.Error, s.want)
			expect("the number of attempts", len(all(c.Attempts(ctx, ended.TaskID))), "2")
		} else {
			expect("the result", string(ended.Result), s.want)
		}
	}
	fanOut := submitFanOut(ctx, c)
	expect("whether the fan-out was made anew", fanOut.Created, "false")
	must(c.Wait(ctx, fanOut.Task.TaskID))
	expect("the last member's result", string(all(c.Members(ctx, fanOut.Task.TaskID, client.MemberOptions{}))[2].Result), "16")

	for want, filter := range map[string]client.Filter{"8": {}, "1": {State: task.Failed}, "4": {CorrelationKey: new("echo")}} {
		filter.TenantID, filter.Namespace = "acme", "a#b"
		expect("the length of a list", len(all(c.List(ctx, filter))), want)
	}
	expect("the token's tenant", must(h.Tokens.Authenticate(ctx, string(must(os.ReadFile(tokenFile))))).TenantID, "acme")

	id, created := createPipeline(ctx, c)
	expect("whether the pipeline was made anew", created, "false")
	expect("the sequence of a repeated batch", sendRow(ctx, c, id, "a", 60, nil).Sequence, "1")
	sendRow(ctx, c, id, "a", 50, new(int64(20_000)))
	var output []string
	for page := must(c.Output(ctx, id, "", 0)); len(page.Items) > 0; page = must(c.Output(ctx, id, page.NextCursor, 0)) {
		for _, item := range page.Items {
			var row struct {
				Account, Kind string
				Total         int
			}
			ok(json.Unmarshal(item, &row))
			output = append(output, fmt.Sprint(row))
		}
	}
	expect("the output", output, "[{a running 60} {b running 5} {a threshold 110} {a inactive 110} {b inactive 5}]")
}
