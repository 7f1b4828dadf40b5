package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// bench is what the sections share.
type bench struct {
	root   string // of the main module
	rounds int
	// scratch is in the checkout, since a system's temporary folder may be in memory, where a sync is free.
	scratch string
	// errand is the path of the built command line, and counts is the result of the usage benchmark. Each is made on first use.
	errand string
	counts results
}

func newBench(ctx context.Context, rounds int) (*bench, error) {
	b := &bench{rounds: rounds}
	root, err := b.output(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/errand/errand")
	if err != nil {
		return nil, err
	}
	b.root = strings.TrimSpace(root)
	bin := filepath.Join(b.root, "bin")
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return nil, err
	}
	b.scratch, err = os.MkdirTemp(bin, "bench-")
	return b, err
}

// output runs a command in the main module, and returns its standard output.
func (b *bench) output(ctx context.Context, words ...string) (string, error) {
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	var stderr strings.Builder
	command.Dir, command.Stderr = b.root, &stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(words, " "), err, stdout, &stderr)
	}
	return string(stdout), nil
}
