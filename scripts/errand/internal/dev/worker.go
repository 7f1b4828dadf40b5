package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/scripts/errand/internal/command/supervisor"
	"github.com/errand/errand/shared/project"
)

const (
	// lookEvery is how often files are looked at for a change.
	lookEvery = 300 * time.Millisecond
	// workerGrace is the time between SIGTERM and SIGKILL. Workers give their handlers 15 seconds.
	workerGrace = 20 * time.Second
	// steadyAfter is how long a worker must have run to be started again without a change. One that ends sooner is taken to be broken.
	steadyAfter = 5 * time.Second
)

// projectWorker runs one worker of the project file.
type projectWorker struct {
	project.Worker
	env       []string
	output    io.Writer
	log       *slog.Logger
	installed bool
}

// commandOf returns the shell command that runs a worker, or "" for an external one that names none.
func commandOf(w project.Worker) string {
	main := "'./" + strings.ReplaceAll(w.Main, "'", `'\''`) + "'"
	switch {
	case w.Command != "" || w.Runtime == project.RuntimeExternal:
		return w.Command
	case w.Runtime == project.RuntimeGo:
		return "go run ."
	case strings.HasPrefix(w.Runtime, "python"):
		return "python3 " + main
	default:
		return "node " + main
	}
}

// keepRunning runs the worker until ctx ends, and starts it again after each change of its source.
func (w *projectWorker) keepRunning(ctx context.Context) {
	for ctx.Err() == nil {
		unchanged, changed := context.WithCancel(ctx)
		stamp := w.stamp()
		go func() {
			defer changed()
			if awaitChange(unchanged, stamp, w.stamp) {
				w.log.InfoContext(ctx, "the worker's source has changed")
			}
		}()
		err := w.prepare(unchanged)
		for err == nil && unchanged.Err() == nil {
			began := time.Now()
			if err = w.run(unchanged); err != nil && time.Since(began) > steadyAfter {
				w.log.ErrorContext(ctx, "the worker is started again", "error", err)
				err = nil
			}
		}
		if unchanged.Err() == nil {
			w.log.ErrorContext(ctx, "the worker is not running, and will be started when its source changes", "error", err)
		}
		<-unchanged.Done()
	}
}

// prepare installs the dependencies, unless that is done, and builds.
func (w *projectWorker) prepare(ctx context.Context) error {
	if !w.installed {
		if err := w.shell(ctx, w.Install); err != nil {
			return err
		}
		w.installed = true
	}
	return w.shell(ctx, w.Build)
}

// run runs the worker once. It returns an error unless ctx has ended.
func (w *projectWorker) run(ctx context.Context) error {
	err := w.shell(ctx, w.Command)
	switch {
	case ctx.Err() != nil:
		return nil
	case err == nil:
		return fmt.Errorf("the worker of the queue %q: %q ended, and must keep running", w.Queue, w.Command)
	default:
		return err
	}
}

func (w *projectWorker) shell(ctx context.Context, command string) error {
	if command == "" {
		return nil
	}
	w.log.InfoContext(ctx, "running", "command", command)
	env := slices.Concat(os.Environ(), w.env, []string{"ERRAND_QUEUE=" + w.Queue, "PYTHONUNBUFFERED=1"})
	for name, value := range w.Environment {
		env = append(env, name+"="+value)
	}
	exit, err := supervisor.Run(ctx, supervisor.Command{
		Args: []string{"sh", "-c", "CDPATH= cd -- \"$1\" || exit\nshift\n" + command, "sh", w.Dir},
		Env:  env, Stdout: w.output, Stderr: w.output, Grace: workerGrace,
	})
	if err == nil && exit.Failure != "" {
		err = errors.New(exit.Failure)
	}
	if err != nil {
		return fmt.Errorf("the worker of the queue %q: %q: %w", w.Queue, command, err)
	}
	return nil
}

// stamp returns a text that changes when the worker's source does. Only source counts, so that what a build or a handler writes does not.
func (w *projectWorker) stamp() string {
	extensions := []string{".go", ".py", ".ts", ".mts", ".cts", ".tsx"}
	if w.Build == "" {
		extensions = append(extensions, ".js", ".mjs", ".cjs")
	}
	var stamps strings.Builder
	_ = fs.WalkDir(os.DirFS(w.Dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return nil // It may just have been removed.
		}
		name := entry.Name()
		if entry.IsDir() && (name[0] == '.' || slices.Contains([]string{"node_modules", "venv", "vendor"}, name)) {
			return fs.SkipDir
		}
		if name[0] != '.' && slices.Contains(extensions, filepath.Ext(name)) && !strings.HasSuffix(name, ".d.ts") {
			stamps.WriteString(stampOf(filepath.Join(w.Dir, path)))
		}
		return nil
	})
	return stamps.String()
}

// stampOf is empty for a file that is not there.
func stampOf(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprintln(path, info.Size(), info.ModTime().UnixNano())
}

// awaitChange reports whether stamp came to differ from before while ctx lasted.
func awaitChange(ctx context.Context, before string, stamp func() string) bool {
	for ticks := time.Tick(lookEvery); ; {
		select {
		case <-ctx.Done():
			return false
		case <-ticks:
			if stamp() != before {
				return true
			}
		}
	}
}
