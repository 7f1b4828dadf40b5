package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// runTimeout ends a run that has stalled.
const runTimeout = 10 * time.Minute

var (
	loopbackURL = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)
	peakLine    = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)
)

// dev is a running "errand dev" with its default settings.
type dev struct {
	client *client.Client
	url    string
	stored int
}

// withDev runs use against a new process on an empty folder, and returns that process's peak memory in bytes.
func (b *bench) withDev(ctx context.Context, use func(context.Context, *dev) error) (peak int64, err error) {
	if b.errand == "" {
		path := filepath.Join(b.scratch, "errand")
		if _, err := b.output(ctx, "go", "build", "-o", path, "./scripts/errand"); err != nil {
			return 0, err
		}
		b.errand = path
	}
	dir, err := os.MkdirTemp(b.scratch, "dev-")
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	process := exec.CommandContext(ctx, b.errand, "dev", "--addr", "127.0.0.1:0", "--data", dir, "--json")
	process.Stderr = os.Stderr
	stdout, err := process.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := process.Start(); err != nil {
		return 0, err
	}
	d, err := connect(stdout)
	if err == nil {
		err = use(ctx, d)
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Process.Pid)) // Only Linux has it.
	if err = errors.Join(err, process.Process.Signal(syscall.SIGTERM), process.Wait()); err != nil {
		return 0, err
	}
	// On Linux, a child's Maxrss is at least that of its parent, which has run the peers' workers.
	if match := peakLine.FindSubmatch(status); match != nil {
		kibibytes, err := strconv.ParseInt(string(match[1]), 10, 64)
		return kibibytes << 10, err
	}
	return process.ProcessState.SysUsage().(*syscall.Rusage).Maxrss, nil // in bytes, on macOS
}

func connect(stdout io.Reader) (*dev, error) {
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if url := loopbackURL.FindString(lines.Text()); url != "" {
			c, err := client.New(client.Options{URL: url, Token: "unused", MaxWaits: 1024}) // never the caller's ERRAND_TOKEN
			return &dev{client: c, url: url}, err
		}
	}
	return nil, errors.New("errand dev ended without printing its URL")
}

// start submits a new task of one of the example programs.
// A repeated submission is an error, since it is cheaper and would flatter the figure.
func (d *dev) start(ctx context.Context, program string, data []byte) (id string, err error) {
	submitted, err := d.client.Submit(ctx, task.SubmitTask{
		TenantID: "acme", Namespace: "billing", Queue: "default", Program: task.Program{ID: program, Version: "1"}, Data: data,
	}, client.SubmitOptions{})
	if err == nil && !submitted.Created {
		err = fmt.Errorf("%s was taken for a repeat", data)
	}
	return submitted.Task.TaskID, err
}

func (d *dev) submit(ctx context.Context, number int) (id string, err error) {
	return d.start(ctx, "echo", invoiceJSON(number))
}

func (d *dev) awaitResult(ctx context.Context, id string, number int) error {
	result, err := client.Result[invoice](ctx, d.client, id)
	if err == nil && result.Number != number {
		err = fmt.Errorf("invoice %d came back as %d", number, result.Number)
	}
	return err
}

// rate submits n new tasks, one a request, then reads each result, and returns the tasks a second.
func (d *dev) rate(ctx context.Context, n int) (float64, error) {
	first, ids := d.stored, make([]string, n)
	d.stored += n
	start := time.Now()
	err := inParallel(ctx, n, func(ctx context.Context, i int) (err error) {
		ids[i], err = d.submit(ctx, first+i)
		return err
	})
	if err == nil {
		err = inParallel(ctx, n, func(ctx context.Context, i int) error { return d.awaitResult(ctx, ids[i], first+i) })
	}
	return float64(n) / time.Since(start).Seconds(), err
}
