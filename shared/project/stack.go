package project

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/field"
)

// The values of Worker.Runtime, besides the names of Lambda's Python and Node.js runtimes.
const (
	// RuntimeGo is a Go worker on Lambda.
	RuntimeGo = "go"
	// RuntimeExternal is a worker that the stack does not run, such as a container.
	RuntimeExternal = "external"
)

var (
	runtimeName  = regexp.MustCompile(`^(go|external|python3\.(1[1-9]|[2-9]\d)|nodejs[2-9]\d\.x)$`)
	variableName = regexp.MustCompile(`^[A-Za-z]\w+$`)
)

// Queue is a queue of the project's stack. Its fields are those of infra.Queue, and zero means the default.
type Queue struct {
	Name                  string
	HeartbeatWindow       time.Duration
	Untracked, Priorities bool
}

// Worker is the code that serves one queue. "errand dev" runs it, and the stack deploys it.
type Worker struct {
	Queue string
	// Runtime is RuntimeGo, RuntimeExternal, or one of Lambda's, such as "python3.14" or "nodejs24.x".
	Runtime string
	// Dir is the folder of the code, from that of the project file. Main is the file in it that starts a Python or Node worker.
	Dir, Main string
	// Install, Build and Command are shell commands that run in Dir, and each may be empty. Install gets the dependencies,
	// Build compiles the code, and Command runs the worker on a developer's machine.
	Install, Build, Command string
	Environment             map[string]string
	// These are the fields of infra.WorkerProps, and zero means the default.
	Timeout                             time.Duration
	MemoryMB, BatchSize, MaxConcurrency int
}

// readQueues keeps the file's order, since a queue's place decides which stack holds it.
func (f *File) readQueues(r *canon.Reader) {
	for name := range r.Object() {
		r.Check(field.Name("a queue's name", name))
		q := Queue{Name: name}
		for name := range r.Object() {
			switch name {
			case "heartbeat_window_ms":
				q.HeartbeatWindow = time.Duration(readBetween(r, name, 1000, 3_600_000)) * time.Millisecond
			case "untracked":
				q.Untracked = r.Bool()
			case "priorities":
				q.Priorities = r.Bool()
			default:
				r.Unknown()
			}
		}
		if q.Untracked && q.HeartbeatWindow != 0 {
			r.Failf("an untracked queue has no heartbeat_window_ms")
		}
		f.Queues = append(f.Queues, q)
	}
}

func (f *File) readWorkers(r *canon.Reader) {
	for queue := range r.Object() {
		r.Check(field.Name("a queue's name", queue))
		w := Worker{Queue: queue, Dir: "."}
		for name := range r.Object("runtime") {
			w.readField(r, name)
		}
		r.Check(w.check())
		f.Workers = append(f.Workers, w)
	}
}

func (w *Worker) readField(r *canon.Reader, name string) {
	switch name {
	case "runtime":
		if w.Runtime = r.Text(); !runtimeName.MatchString(w.Runtime) {
			r.Failf(`runtime must be "go", "external", or Lambda's name for Python 3.11 or Node.js 20 or later, `+
				`like "python3.14" or "nodejs24.x", not %.64q`, w.Runtime)
		}
	case "dir":
		if w.Dir = r.Text(); w.Dir == "" || filepath.IsAbs(w.Dir) {
			r.Failf("dir must be a path from the folder of the project file")
		}
	case "main":
		if w.Main = r.Text(); !filepath.IsLocal(w.Main) {
			r.Failf("main must be the path of a file inside the worker's dir")
		}
	case "install":
		w.Install = r.Text()
	case "build":
		w.Build = r.Text()
	case "command":
		w.Command = r.Text()
	case "environment":
		w.Environment = map[string]string{}
		for variable := range r.Object() {
			if !variableName.MatchString(variable) || strings.HasPrefix(variable, "ERRAND_") {
				r.Failf("a variable's name is a letter, then letters, digits and underscores, and does not start with ERRAND_")
			}
			w.Environment[variable] = r.Text()
		}
	case "timeout_ms":
		if w.Timeout = time.Duration(readBetween(r, name, 70_000, 900_000)) * time.Millisecond; w.Timeout%time.Second != 0 {
			r.Failf("timeout_ms must be whole seconds")
		}
	case "memory_mb":
		w.MemoryMB = readBetween(r, name, 128, 10_240)
	case "batch_size":
		w.BatchSize = readBetween(r, name, 1, 10)
	case "max_concurrency":
		w.MaxConcurrency = readBetween(r, name, 2, 1000)
	default:
		r.Unknown()
	}
}

func (w *Worker) check() error {
	interpreted := w.Runtime != RuntimeGo && w.Runtime != RuntimeExternal
	switch {
	case interpreted && w.Main == "":
		return canon.At("/main", errors.New("main is required: the file that starts the worker"))
	case !interpreted && w.Main != "":
		return canon.At("/main", errors.New("main is only for Python and Node.js on Lambda"))
	case w.Runtime == RuntimeExternal && (w.Timeout != 0 || w.MemoryMB != 0 || w.BatchSize != 0 || w.MaxConcurrency != 0):
		return errors.New("timeout_ms, memory_mb, batch_size and max_concurrency are only for a worker on Lambda")
	default:
		return nil
	}
}

// checkWorkersQueues refuses a worker whose queue the stack would lack. With no queues, a stack has the queue "default".
func (f *File) checkWorkersQueues() error {
	for _, w := range f.Workers {
		declared := slices.ContainsFunc(f.Queues, func(q Queue) bool { return q.Name == w.Queue })
		if !declared && (len(f.Queues) > 0 || w.Queue != "default") {
			return canon.At("/workers", fmt.Errorf(`a worker is named for its queue, and %q is not in "queues"`, w.Queue))
		}
	}
	return nil
}

func readBetween(r *canon.Reader, name string, least, most int64) int {
	n := r.Int()
	if n < least || n > most {
		r.Failf("%s must be from %d to %d, not %d", name, least, most, n)
	}
	return int(n)
}
