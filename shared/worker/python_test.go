package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/app/host"
	"github.com/errand/errand/shared/internal/store/aws"
	"github.com/errand/errand/shared/internal/testing/mototest"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/worker"
)

func pythonMonitor(t *testing.T) (manifest []byte, d process.ProcessFunctionDescriptor) {
	t.Helper()
	manifest, err := os.ReadFile("../../events/account-monitor-python.manifest.json")
	if err := errors.Join(err, json.Unmarshal(manifest, &d)); err != nil {
		t.Fatal(err)
	}
	return manifest, d
}

func TestAChangedPythonFileIsRefusedByName(t *testing.T) {
	_, d := pythonMonitor(t)
	file := filepath.Join(t.TempDir(), "account_monitor.py")
	if err := os.WriteFile(file, []byte("def handle(activation): pass"), 0o644); err != nil {
		t.Fatal(err)
	}
	_, err := worker.New().ProcessPython(t.Context(), d, worker.PythonCode{File: file})
	if !errors.Is(err, worker.ErrPythonChanged) || !strings.Contains(err.Error(), file) {
		t.Errorf("got %v", err)
	}
}

func TestAWorkerThatPollsSQSRunsAPythonPipeline(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip(err)
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	mototest.New(t).Setenv(t)
	config, err := aws.FromEnv(t.Context())
	check(err)
	config.Log = slog.New(slog.DiscardHandler)
	api, err := host.Start(host.Config{App: app.New(config), Addr: "127.0.0.1:0", Open: true, SweepEvery: time.Hour})
	check(err)
	defer api.Close()
	c, err := client.New(client.Options{URL: api.URL})
	check(err)

	manifest, d := pythonMonitor(t)
	w := worker.New(worker.Options{Queue: "default", Log: config.Log})
	stop, err := w.ProcessPython(t.Context(), d, worker.PythonCode{File: "../examples/python/account_monitor.py"})
	check(err)
	defer stop()
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx); cancel() }()
	defer func() { cancel(); check(<-ended) }()

	p, _, err := c.CreatePipeline(ctx, process.CreatePipeline{TenantID: "t", Namespace: "n", Queue: "default", Manifest: manifest})
	check(err)
	batch := process.Batch{Rows: []json.RawMessage{[]byte(`{"account":"a","amount":100,"ts":0}`)}, WatermarkUS: new(int64(10_000))}
	receipt, err := c.SendBatch(ctx, p.PipelineID, batch, client.SendOptions{})
	check(err)
	_, err = c.WaitProcessed(ctx, p.PipelineID, receipt.Sequence)
	check(err)
	page, err := c.Output(ctx, p.PipelineID, "", 0)
	const want = `[{"account":"a","kind":"threshold","total":100,"ts":0} {"account":"a","kind":"inactive","total":100,"ts":10000}]`
	if got := fmt.Sprintf("%s", page.Items); got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}
