package examples_test

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/process"
)

func TestTheManualsProcessFunctionRunsOnALaptop(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	page, err := os.ReadFile("../../docs/process-functions.md")
	check(err)
	// The program, and then the row that the page sends and the output that it shows.
	parts := regexp.MustCompile("(?s)```go\n(package main.*?)```.*?echo '(.*?)'.*?```json\n(.*?)\n").FindSubmatch(page)
	if parts == nil {
		t.Fatal("the page has no such example")
	}
	dir := t.TempDir()
	source, program := filepath.Join(dir, "main.go"), filepath.Join(dir, "watch")
	check(os.WriteFile(source, parts[1], 0o600))
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-w", "-o", program, source).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	manifest, err := exec.CommandContext(t.Context(), program, "manifest").Output()
	check(err)

	dev := exec.CommandContext(t.Context(), program, "dev", "127.0.0.1:0")
	dev.Dir = dir
	stdout, err := dev.StdoutPipe()
	check(err)
	check(dev.Start())
	url, err := bufio.NewReader(stdout).ReadString('\n')
	check(err)
	c, err := client.New(client.Options{URL: strings.TrimSpace(url)})
	check(err)
	p, _, err := c.CreatePipeline(t.Context(), process.CreatePipeline{TenantID: "t", Namespace: "n", Queue: "default", Manifest: manifest})
	check(err)
	quiet := time.Date(2026, 1, 5, 9, 35, 0, 0, time.UTC)
	batch := process.Batch{Rows: []json.RawMessage{parts[2]}, WatermarkUS: new(quiet.UnixMicro())}
	_, err = c.SendBatch(t.Context(), p.PipelineID, batch, client.SendOptions{})
	check(err)
	output, err := c.Output(t.Context(), p.PipelineID, "", 20*time.Second)
	if check(err); len(output.Items) != 1 || string(output.Items[0]) != string(parts[3]) {
		t.Fatalf("the output is %s, and the page shows %s", output.Items, parts[3])
	}
	silence, err := process.DecodeRow[struct{ At time.Time }](output.Items[0])
	if check(err); !silence.At.Equal(quiet) {
		t.Errorf("the row's time decodes as %s", silence.At)
	}
	check(dev.Process.Signal(os.Interrupt))
	check(dev.Wait())
}
