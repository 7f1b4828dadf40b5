// Package stats answers what is happening: trends, failure groups, and how much work waits in each queue. It folds
// the store's change feed into a few records, so it adds no call to a task's path, and a question takes a number
// of reads that does not grow with the number of tasks. Workers do not link it.
package stats

import (
	"context"
	"sync"
	"time"

	"github.com/errand/errand/shared/internal/backoff"
	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/stats/scopes"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

const (
	// localBatch is how many changes of a local feed are folded at once.
	localBatch = 10_000
	// followEvery is the pause between folds of a local feed. A question does not wait for it.
	followEvery = 500 * time.Millisecond
	// A fold of at least busyChanges is followed after followBusy. Most changes are then dropped
	// while the store still has them in memory, and never reach its sorted files.
	busyChanges, followBusy = 200, 50 * time.Millisecond
)

// Service folds changes and answers questions. It is safe for concurrent use.
type Service struct {
	// Scopes is the directory that the fold keeps.
	Scopes *scopes.Directory

	backend   *durable.Backend
	tasks     *tasks.Service
	pipelines *pipelines.Service
	// taskRecords and laneRecords only decode.
	taskRecords durable.Table[rules.Task]
	laneRecords durable.Table[fanout.Lane]
	trends      durable.Table[period[trendCell]]
	failures    durable.Table[period[failureCell]]
	backlogs    durable.Table[backlog]

	// following lets one goroutine at a time read the local feed.
	following sync.Mutex
	started   bool
}

// New does no I/O.
func New(b *durable.Backend, t *tasks.Service, p *pipelines.Service) *Service {
	return &Service{
		Scopes: scopes.New(b, t, p), backend: b, tasks: t, pipelines: p,
		taskRecords: durable.Register(b, durable.Kind[rules.Task]{}),
		laneRecords: durable.Register(b, durable.Kind[fanout.Lane]{}),
		trends:      durable.Register(b, durable.Kind[period[trendCell]]{Place: (*period[trendCell]).place}),
		failures:    durable.Register(b, durable.Kind[period[failureCell]]{Place: (*period[failureCell]).place}),
		backlogs:    durable.Register(b, durable.Kind[backlog]{Place: (*backlog).place}),
	}
}

// On reports whether the deployment keeps statistics.
func (s *Service) On() bool { return s.backend.StatsStream || s.backend.Ports.Feed != nil }

// Require is for a request that needs statistics. It refuses the request if there are none, and otherwise
// brings those of a local store up to date. feature is what was asked for, such as "failure groups".
func (s *Service) Require(ctx context.Context, feature string) error {
	if !s.On() {
		return task.ErrStatsOff.Problemf(
			"%s need the change feed, which this deployment has off: set Stats in the stack's props and deploy", feature)
	}
	return s.CatchUp(ctx)
}

// StartFeed has a local store report its changes. Call it before anything writes to the store. On AWS it does nothing.
func (s *Service) StartFeed() (err error) {
	s.following.Lock()
	defer s.following.Unlock()
	if feed := s.backend.Ports.Feed; feed != nil && !s.started {
		err = feed.Start(Follows)
		s.started = err == nil
	}
	return err
}

// Follow folds the changes of a local store until ctx ends. On AWS it returns at once.
func (s *Service) Follow(ctx context.Context) {
	failing := false // A fault that lasts, such as a full disk, is logged once.
	for pause := followEvery; s.backend.Ports.Feed != nil && backoff.Sleep(ctx, pause) == nil; {
		folded, err := s.foldAll(ctx)
		if pause = followEvery; folded >= busyChanges {
			pause = followBusy
		}
		if err != nil && ctx.Err() == nil && !failing {
			s.backend.Log.ErrorContext(ctx, "statistics are behind, and will be tried again", "error", err)
		}
		failing = err != nil
	}
}

// CatchUp folds the changes that a local store has made so far. On AWS it does nothing.
func (s *Service) CatchUp(ctx context.Context) error {
	_, err := s.foldAll(ctx)
	return err
}

// foldAll is CatchUp, and also returns how many changes it folded.
func (s *Service) foldAll(ctx context.Context) (folded int, err error) {
	feed := s.backend.Ports.Feed
	if err := s.StartFeed(); err != nil || feed == nil {
		return 0, err
	}
	s.following.Lock()
	defer s.following.Unlock()
	for {
		changes, err := feed.Read(ctx, localBatch)
		if err != nil || len(changes.Items) == 0 {
			return folded, err
		}
		if _, err := s.Fold(ctx, changes); err != nil {
			return folded, err
		}
		folded += len(changes.Items)
		if err := feed.Drop(ctx); err != nil || !changes.More {
			return folded, err
		}
	}
}
