package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// riverWorkers is high enough that one fetch takes all that is waiting.
const riverWorkers = 1000

// Kind makes an invoice a job for River.
func (invoice) Kind() string { return "echo" }

// riverOnPostgreSQL runs unique jobs that record their results. A fetch is a synced write, so the least cooldown need not be the best.
func (b *bench) riverOnPostgreSQL(cooldown time.Duration) contender {
	return contender{rate: func(ctx context.Context, n int) (rate float64, settings string, err error) {
		postgres, err := b.newPeer(ctx, "postgresql")
		if err != nil {
			return 0, "", err
		}
		create := postgres.command("initdb", "--pgdata=data", "--username=bench", "--auth=trust", "--no-sync")
		if output, err := create.CombinedOutput(); err != nil {
			return 0, "", fmt.Errorf("initdb: %w\n%s", err, output)
		}
		server := postgres.command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", postgres.port(), "-k", "",
			"--fsync=on", "--synchronous_commit=on", "--shared_buffers=512MB", "--max_wal_size=4GB", "--jit=off")
		pool, err := pgxpool.New(ctx, fmt.Sprintf("postgres://bench@%s/postgres?sslmode=disable&pool_max_conns=%d", postgres.address, clients+8))
		if err != nil {
			return 0, "", err
		}
		defer pool.Close()
		err = postgres.serve(ctx, server, func() error { return pool.Ping(ctx) }, func(ctx context.Context) (err error) {
			rate, err = riverRate(ctx, n, pool, cooldown)
			return err
		})
		const format = "River v0.51 with a fetch every %v on PostgreSQL %s (synchronous_commit on, 512 MB of buffers)"
		return rate, fmt.Sprintf(format, cooldown, postgres.version()), err
	}}
}

func riverRate(ctx context.Context, n int, pool *pgxpool.Pool, cooldown time.Duration) (_ float64, err error) {
	jobs, err := startRiver(ctx, pool, cooldown)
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
	return perSecond(n, start), err
}

func startRiver(ctx context.Context, pool *pgxpool.Pool, cooldown time.Duration) (*river.Client[pgx.Tx], error) {
	driver, quiet := riverpgxv5.New(pool), slog.New(slog.DiscardHandler)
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
