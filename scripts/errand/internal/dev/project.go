package dev

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/scripts/errand/internal/apply"
	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/input"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/project"
	"github.com/errand/errand/shared/task"
)

const (
	defaultProjectFile = "errand.json"
	maxSubmissionBytes = 2 << 20
)

type projectFlags struct {
	path, submit string
	ignore       bool
}

func (f *projectFlags) add(cmd *cobra.Command) {
	cmd.Flags().
		StringVar(&f.path, "project", "", "apply the project `FILE` and run its workers (default "+defaultProjectFile+", if it exists)")
	cmd.Flags().BoolVar(&f.ignore, "no-project", false, "use no project file")
	cmd.Flags().StringVar(&f.submit, "submit", "", "submit the task in `FILE` as a new one, print its result, and stop")
	cmd.MarkFlagsMutuallyExclusive("project", "no-project")
}

// session is what dev does while the service runs: it keeps a project running, and may run one task.
type session struct {
	*cli.App
	// file is nil without a project, and submission without --submit. stamp is that of path when file was read.
	path, stamp string
	file        *project.File
	submission  *task.SubmitTask

	client *client.Client
	log    *slog.Logger
	// env points a worker at the service.
	env []string
}

// open reads the files, so that a mistake in one is reported before anything starts.
func (f projectFlags) open(a *cli.App) (s *session, err error) {
	s = &session{App: a, path: f.path}
	if _, err := os.Stat(defaultProjectFile); f.path == "" && !f.ignore && !errors.Is(err, fs.ErrNotExist) {
		s.path = defaultProjectFile
	}
	if s.path != "" {
		s.stamp = stampOf(s.path)
		if s.file, err = apply.ReadFile(a, s.path); err != nil {
			return nil, fmt.Errorf("%s: %w", s.path, err)
		}
	}
	if f.submit != "" {
		s.submission, err = readSubmission(a, f.submit)
	}
	return s, err
}

func readSubmission(a *cli.App, path string) (*task.SubmitTask, error) {
	source, err := input.Open(path, a.Stdin)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	text, err := source.ReadAll(maxSubmissionBytes)
	if err != nil {
		return nil, err
	}
	submission := &task.SubmitTask{}
	if err := submission.UnmarshalJSON(text); err != nil {
		return nil, fmt.Errorf("%s: %w", source.Name, err)
	}
	return submission, nil
}

// serve returns when ctx or the submitted task has ended, and the project's workers have stopped.
func (s *session) serve(ctx context.Context, banner devBanner, log *slog.Logger) (err error) {
	var token []byte
	if banner.AdminTokenFile != "" {
		if token, err = os.ReadFile(banner.AdminTokenFile); err != nil {
			return err
		}
	}
	options := client.Options{URL: banner.URL, Token: strings.TrimSpace(string(token))}
	if s.client, err = client.New(options); err != nil {
		return err
	}
	// The empty ones keep a worker from a deployment that the shell is set up for.
	s.log, s.env = log, []string{"ERRAND_URL=" + options.URL, "ERRAND_TOKEN=" + options.Token, "ERRAND_TABLE=", "ERRAND_WORK_URL="}
	if s.file != nil {
		if err := s.apply(ctx, s.file); err != nil {
			return err
		}
	}
	if s.submission != nil {
		return s.runTask(ctx)
	}
	if s.file == nil {
		<-ctx.Done()
	}
	for ctx.Err() == nil {
		running, stop := context.WithCancel(ctx)
		var workers sync.WaitGroup
		for _, w := range s.workers() {
			workers.Go(func() { w.keepRunning(running) })
		}
		s.awaitNewFile(ctx)
		stop()
		workers.Wait()
	}
	s.Notef("Stopping.")
	return nil
}

// apply shows its changes with the log, since standard output is for the banner or the task.
func (s *session) apply(ctx context.Context, file *project.File) error {
	plan, err := file.Plan(ctx, s.client)
	if err == nil && len(plan.Changes) == plan.Count(project.Keep) {
		return nil
	}
	notes := *s.App
	notes.Out = s.Notes
	return apply.Run(ctx, &notes, s.client, file, apply.Options{Yes: true})
}

// awaitNewFile returns once a changed project file has been applied, or ctx has ended.
func (s *session) awaitNewFile(ctx context.Context) {
	for awaitChange(ctx, s.stamp, func() string { return stampOf(s.path) }) {
		s.stamp = stampOf(s.path)
		file, err := apply.ReadFile(s.App, s.path)
		if err == nil {
			err = s.apply(ctx, file)
		}
		if err == nil {
			s.file = file
			return
		}
		s.log.ErrorContext(ctx, "the project file was not applied", "file", s.path, "error", err)
	}
}

func (s *session) workers() (workers []*projectWorker) {
	if s.file == nil {
		return nil
	}
	for _, w := range s.file.Workers {
		w.Dir = filepath.Join(filepath.Dir(s.path), w.Dir)
		if w.Command = commandOf(w); w.Command != "" {
			workers = append(workers, &projectWorker{Worker: w, env: s.env, output: s.Notes, log: s.log.With("queue", w.Queue)})
		}
	}
	return workers
}

// runTask runs the submission to its end. It fails if a worker cannot start or ends, since nobody is there to mend that.
func (s *session) runTask(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	for _, w := range s.workers() {
		if err := w.prepare(ctx); err != nil {
			stop()
			return errors.Join(err, group.Wait())
		}
		group.Go(func() error { return w.run(ctx) })
	}
	group.Go(func() error {
		// Without a key of its own, a second run would only find the first one's task and its old result.
		submitted, err := s.client.Submit(ctx, *s.submission, client.SubmitOptions{IdempotencyKey: rand.Text()})
		if err != nil {
			return err
		}
		ended, err := s.AwaitOne(ctx, s.client, submitted.Task)
		if err != nil {
			return cli.WithHint(err, `The task goes on at the next "errand dev".`)
		}
		defer stop()
		s.ShowTask(ended)
		return cli.EndError(ended)
	})
	return group.Wait()
}
