package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	_ "modernc.org/sqlite" // the driver that River's own tests use
)

// riverCooldowns are the pauses between fetches that are tried, from River's
// least to its default. A fetch is a synced write, so the least need not be the best.
var riverCooldowns = []time.Duration{river.FetchCooldownMin, 20 * time.Millisecond, river.FetchCooldownDefault}

// riverWorkers is high enough that one fetch takes all that is waiting.
const riverWorkers = 1000

// Kind makes an invoice a job for River.
func (invoice) Kind() string { return "echo" }

// riverRate inserts n unique jobs into a new database, and returns how many a second were completed.
func (b *bench) riverRate(ctx context.Context, n int, cooldown time.Duration) (_ float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	dir, err := os.MkdirTemp(b.scratch, "river-")
	if err != nil {
		return 0, err
	}
	db, err := sql.Open("sqlite", filepath.Join(dir, "river.db")+"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
	if err != nil {
		return 0, err
	}
	defer db.Close()
	jobs, err := startRiver(ctx, db, cooldown)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, jobs.Stop(ctx)) }()
	completed, unsubscribe := jobs.SubscribeConfig(&river.SubscribeConfig{ChanSize: n, Kinds: []river.EventKind{river.EventKindJobCompleted}})
	defer unsubscribe()

	start := time.Now()
	err = inParallel(ctx, n, func(ctx context.Context, i int) error {
		_, err := jobs.Insert(ctx, invoice{i}, &river.InsertOpts{UniqueOpts: river.UniqueOpts{ByArgs: true}})
		return err
	})
	for ended := map[invoice]bool{}; err == nil && len(ended) < n; {
		select {
		case event, open := <-completed:
			if !open {
				return 0, errors.New("the River client stopped early")
			}
			var result invoice
			err = json.Unmarshal(event.Job.Output(), &result)
			ended[result] = true
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return float64(n) / time.Since(start).Seconds(), err
}

func startRiver(ctx context.Context, db *sql.DB, cooldown time.Duration) (*river.Client[*sql.Tx], error) {
	db.SetMaxOpenConns(1) // as the driver's documentation advises
	const full = 2
	var journal string
	var synchronous int
	if err := db.QueryRowContext(ctx, "SELECT * FROM pragma_journal_mode, pragma_synchronous").Scan(&journal, &synchronous); err != nil {
		return nil, err
	}
	if journal != "wal" || synchronous != full {
		return nil, fmt.Errorf("SQLite has the journal mode %s and the sync level %d", journal, synchronous)
	}
	driver, quiet := riversqlite.New(db), slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[invoice]) error {
		return river.RecordOutput(ctx, job.Args)
	}))
	jobs, err := river.NewClient(driver, &river.Config{
		Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: riverWorkers}},
		FetchCooldown: cooldown, FetchPollInterval: cooldown, Logger: quiet,
	})
	if err != nil {
		return nil, err
	}
	return jobs, jobs.Start(ctx)
}
