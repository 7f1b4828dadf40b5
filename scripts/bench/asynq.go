package main

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/hibiken/asynq"
)

const asynqWorkers = 16

// asynqOnRedis runs unique tasks that keep their results. A server fetches one task at a time, and each fetch is synced, so it takes many.
func (b *bench) asynqOnRedis(servers int) contender {
	return contender{rate: func(ctx context.Context, n int) (rate float64, settings string, err error) {
		redis, err := b.newPeer(ctx, "redis")
		if err != nil {
			return 0, "", err
		}
		server := redis.command("redis-server", "--bind", "127.0.0.1", "--port", redis.port(),
			"--appendonly", "yes", "--appendfsync", "always", "--save", "")
		connection := asynq.RedisClientOpt{Addr: redis.address, PoolSize: clients}
		producer := asynq.NewClient(connection)
		defer producer.Close()
		err = redis.serve(ctx, server, producer.Ping, func(ctx context.Context) (err error) {
			rate, err = asynqRate(ctx, n, producer, connection, servers)
			return err
		})
		const format = "Asynq v0.26 with %d servers of %d workers on Redis %s (appendfsync always)"
		return rate, fmt.Sprintf(format, servers, asynqWorkers, redis.version()), err
	}}
}

func asynqRate(ctx context.Context, n int, producer *asynq.Client, connection asynq.RedisClientOpt, servers int) (float64, error) {
	echo := asynq.HandlerFunc(func(_ context.Context, t *asynq.Task) error {
		_, err := t.ResultWriter().Write(t.Payload())
		return err
	})
	for range servers {
		consumer := asynq.NewServer(connection, asynq.Config{
			Concurrency: asynqWorkers, TaskCheckInterval: 20 * time.Millisecond, LogLevel: asynq.FatalLevel,
		})
		if err := consumer.Start(echo); err != nil {
			return 0, err
		}
		defer consumer.Shutdown()
	}
	inspector := asynq.NewInspector(connection)
	defer inspector.Close()

	start := time.Now()
	err := inParallel(ctx, n, func(ctx context.Context, i int) error {
		_, err := producer.EnqueueContext(ctx, asynq.NewTask("echo", invoiceJSON(i)), asynq.TaskID(strconv.Itoa(i)), asynq.Retention(time.Hour))
		return err
	})
	if err != nil {
		return 0, err
	}
	err = inParallel(ctx, n, func(ctx context.Context, i int) error {
		// Asynq has no call that waits for a task. The pause keeps the polling from slowing its workers.
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			info, err := inspector.GetTaskInfo("default", strconv.Itoa(i))
			if err != nil || (info.State == asynq.TaskStateCompleted && bytes.Equal(info.Result, invoiceJSON(i))) {
				return err
			}
		}
		return ctx.Err()
	})
	return perSecond(n, start), err
}
