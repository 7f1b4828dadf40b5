package infra

import (
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"
)

const (
	envStats       = "ERRAND_STATS"
	envTaskMetrics = "ERRAND_TASK_METRICS"

	// A batch is folded into a few writes, so large batches are what keeps statistics cheap. Lambda also ends one at 6 MB.
	statsBatchSize   = 10_000
	statsBatchWindow = 30 * time.Second
	statsTimeout     = time.Minute
	statsMemoryMB    = 512
	// statsTumblingWindow is set only because Lambda then names the shard in each event. The longest costs the fewest invocations.
	statsTumblingWindow = 15 * time.Minute

	// maxStatsLag is how far behind the stream the function may be. The stream keeps changes for a day.
	maxStatsLag = 10 * time.Minute
	// minEndedForAlarm keeps one failure in a quiet five minutes from setting off the alarm on their share.
	minEndedForAlarm = 10
)

// statsFilter passes the records that the function reads. It is stats.Followed, which this package cannot import.
const statsFilter = `{"dynamodb":{"Keys":{"pk":{"S":[{"prefix":"task#"},{"prefix":"member#"},{"prefix":"lane#"},{"prefix":"pipeline#"}]},` +
	`"sk":{"S":["-"]}}}}`

func (p Props) checkStats() error {
	if p.FailureAlarmPercent != 0 && !p.Stats {
		return errors.New("FailureAlarmPercent needs Stats, whose function counts the failures")
	}
	return within("FailureAlarmPercent", p.FailureAlarmPercent, 0, 100)
}

// streamView is empty, for no stream, unless the deployment keeps statistics.
func (e *Errand) streamView() awsdynamodb.StreamViewType {
	if e.props.Stats {
		return awsdynamodb.StreamViewType_NEW_AND_OLD_IMAGES
	}
	return ""
}

// addStats makes the function that folds the table's stream into statistics, if the deployment keeps them.
func (e *Errand) addStats(errand source) {
	if !e.props.Stats {
		return
	}
	env := &environment{errand: e}
	if e.props.FailureAlarmPercent > 0 {
		env.extra = map[string]*string{envTaskMetrics: jsii.String("1")}
	}
	e.stats = e.newFunction(e.scope, "Stats", env, &awslambda.FunctionProps{
		Description: jsii.String("Errand's statistics: folds the table's changes into trends, failure groups and scopes"),
		Code:        errand.code("the stats function", "functions/stats"),
		MemorySize:  jsii.Number(statsMemoryMB),
		Timeout:     duration(statsTimeout),
	})
	role := e.stats.Role()
	allow(role, []*string{e.Table.TableArn()}, "dynamodb:GetItem", "dynamodb:PutItem")
	allow(role, []*string{e.Table.TableStreamArn()}, "dynamodb:DescribeStream", "dynamodb:GetRecords", "dynamodb:GetShardIterator")
	allow(role, *jsii.Strings("*"), "dynamodb:ListStreams")
	suppress(role, "IAM5", "Lambda's poller needs ListStreams, which takes no resource.", `^Resource::\*$`)
	e.denyTokens(role)
	if e.more != nil {
		e.more.grantDocument(role)
	}
	// A batch that fails is retried until the stream drops it. Passing over one would leave the counts wrong.
	e.stats.AddEventSourceMapping(jsii.String("Stream"), &awslambda.EventSourceMappingOptions{
		EventSourceArn:    e.Table.TableStreamArn(),
		StartingPosition:  awslambda.StartingPosition_TRIM_HORIZON,
		BatchSize:         jsii.Number(statsBatchSize),
		MaxBatchingWindow: duration(statsBatchWindow),
		TumblingWindow:    duration(statsTumblingWindow),
		Filters:           &[]*map[string]any{{"pattern": statsFilter}},
	})
}

func (e *Errand) statsAlarms() []alarm {
	if e.stats == nil {
		return nil
	}
	alarms := []alarm{{
		id:          "StatsBehind",
		description: "Statistics are over ten minutes behind the table. Tasks are not affected.",
		metric:      e.stats.Metric(jsii.String("IteratorAge"), statistic("Maximum")), threshold: float64(maxStatsLag.Milliseconds()), periods: 2,
	}}
	if percent := e.props.FailureAlarmPercent; percent > 0 {
		alarms = append(alarms, alarm{
			id:          "TasksFailing",
			description: fmt.Sprintf("At least %d%% of the tasks that ended in five minutes failed.", percent),
			metric: awscloudwatch.NewMathExpression(&awscloudwatch.MathExpressionProps{
				Expression: jsii.Sprintf("IF(failed + succeeded >= %d, 100 * failed / (failed + succeeded), 0)", minEndedForAlarm),
				UsingMetrics: &map[string]awscloudwatch.IMetric{
					"failed": e.sweepMetric("TasksFailed", "Sum"), "succeeded": e.sweepMetric("TasksSucceeded", "Sum"),
				},
				Label: jsii.String("Percent of tasks that failed"),
			}),
			threshold: float64(percent), periods: 1,
		})
	}
	return alarms
}
