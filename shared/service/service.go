// Package service holds the code of Errand's own Lambda functions, the API and
// the sweeper. Each is configured by the environment that the CDK construct sets.
package service

import (
	"context"
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/app/host"
	"github.com/errand/errand/shared/internal/store/aws"
)

// API serves the HTTP API to API Gateway's events of payload format 2.0. It never returns.
func API() {
	handler, _ := host.API(mustApp(), false)
	lambda.Start(gateway{handler})
}

// Sweeper handles every record whose deadline has passed, each time it is invoked. It ignores the event.
// It never returns.
func Sweeper() {
	a := mustApp()
	lambda.Start(sweeper{backend: a.Backend, pipelines: a.Pipelines, table: aws.TableName(), metrics: os.Stdout})
}

func mustApp() *app.App {
	config, err := aws.FromEnv(context.Background())
	if err != nil {
		aws.NewLog().Error("the function cannot start", "error", err)
		os.Exit(1)
	}
	return app.New(config)
}
