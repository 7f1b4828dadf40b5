// Package service is the bodies of Errand's own Lambda functions. Each reads
// the environment that the CDK construct sets, and calls nothing in AWS before
// its first event.
package service

import (
	"context"
	"maps"
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/errand/errand/shared/internal/access"
	"github.com/errand/errand/shared/internal/api"
	"github.com/errand/errand/shared/internal/cloud"
	"github.com/errand/errand/shared/internal/durable"
	"github.com/errand/errand/shared/internal/engine"
	"github.com/errand/errand/shared/internal/pipeline"
)

// API serves the HTTP API to API Gateway's events of payload format 2.0. It never returns.
func API() {
	b := mustBackend()
	lambda.Start(gateway{api.New(api.Config{Engine: engine.New(b), Pipelines: pipeline.New(b), Tokens: access.New(b), Log: b.Log})})
}

// Sweeper deals with all that is due at each event, whatever the event holds. It never returns.
func Sweeper() {
	b := mustBackend()
	sweepers := engine.New(b).Sweepers()
	maps.Copy(sweepers, pipeline.New(b).Sweepers())
	lambda.Start(sweeper{backend: b, sweepers: sweepers, table: cloud.TableName(), metrics: os.Stdout})
}

func mustBackend() *durable.Backend {
	config, err := cloud.FromEnv(context.Background())
	if err != nil {
		cloud.NewLog().Error("the function cannot start", "error", err)
		os.Exit(1)
	}
	return durable.New(config)
}
