// Package stats holds the code of the Lambda function that keeps Errand's statistics from the table's stream.
package stats

import (
	"context"
	"io"
	"os"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/stats"
	"github.com/errand/errand/shared/internal/store/aws"
)

// envMetrics is set if the stack has an alarm on the metrics, which are billed by the month.
const envMetrics = "ERRAND_TASK_METRICS"

// metricDirectives is in CloudWatch's embedded metric format.
const metricDirectives = `[{"Namespace":"Errand","Dimensions":[["Table"]],"Metrics":[
	{"Name":"TasksSucceeded","Unit":"Count"},
	{"Name":"TasksFailed","Unit":"Count"}]}]`

// emptyState is the reply that an event source with a tumbling window needs. All the state is in the table.
const emptyState = `{"state":{}}`

// Start takes the function's batches from DynamoDB Streams. It never returns.
func Start() {
	config, err := aws.FromEnv(context.Background())
	if err != nil {
		aws.NewLog().Error("the function cannot start", "error", err)
		os.Exit(1)
	}
	f := folder{app: app.New(config), metrics: io.Discard}
	f.stats = stats.New(f.app.Backend, f.app.Tasks, f.app.Pipelines)
	if os.Getenv(envMetrics) != "" {
		f.metrics = os.Stdout
	}
	lambda.Start(f)
}

type folder struct {
	app     *app.App
	stats   *stats.Service
	metrics io.Writer
}

// metricLine is a batch's line in the log.
type metricLine struct {
	AWS struct {
		Timestamp         int64
		CloudWatchMetrics jsontext.Value
	} `json:"_aws"`
	Table                       string
	TasksSucceeded, TasksFailed int
}

// Invoke implements lambda.Handler. After an error Lambda delivers the batch again, and what was counted is not counted twice.
func (f folder) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	changes, err := aws.DecodeChanges(payload)
	if err != nil {
		return nil, err
	}
	ended, err := f.stats.Fold(ctx, changes)
	if err != nil || ended == (stats.Ended{}) {
		return []byte(emptyState), err
	}
	line := metricLine{Table: aws.TableName(), TasksSucceeded: ended.Succeeded, TasksFailed: ended.Failed}
	line.AWS.Timestamp, line.AWS.CloudWatchMetrics = f.app.Backend.Now().UnixMilli(), jsontext.Value(metricDirectives)
	encoded, err := json.Marshal(line)
	if err == nil {
		_, err = f.metrics.Write(append(encoded, '\n'))
	}
	return []byte(emptyState), err
}
