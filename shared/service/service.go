// Package service is the bodies of Errand's own Lambda functions. Each reads
// the environment that the CDK construct sets, and calls nothing in AWS before
// its first event.
package service

import (
	"context"
	"maps"
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/server/access"
	"github.com/errand/errand/shared/internal/server/api"
	"github.com/errand/errand/shared/internal/store/aws"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/tasks"
)

// API serves the HTTP API to API Gateway's events of payload format 2.0. It never returns.
func API() {
	b := mustBackend()
	lambda.Start(gateway{api.New(api.Config{Tasks: tasks.New(b), Pipelines: pipelines.New(b), Tokens: access.New(b), Log: b.Log})})
}

// Sweeper deals with all that is due at each event, whatever the event holds. It never returns.
func Sweeper() {
	b := mustBackend()
	sweepers := tasks.New(b).Sweepers()
	maps.Copy(sweepers, pipelines.New(b).Sweepers())
	lambda.Start(sweeper{backend: b, sweepers: sweepers, table: aws.TableName(), metrics: os.Stdout})
}

func mustBackend() *durable.Backend {
	config, err := aws.FromEnv(context.Background())
	if err != nil {
		aws.NewLog().Error("the function cannot start", "error", err)
		os.Exit(1)
	}
	return durable.New(config)
}
