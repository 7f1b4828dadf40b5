package infra

import (
	"slices"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatchactions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssnssubscriptions"
	"github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawscloudwatch"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
)

const (
	// maxOverdue is how late a deadline may be handled. It spans several sweeps, since a deadline normally waits for one.
	maxOverdue = 5 * time.Minute
	// maxServerErrors is how many 5xx replies in five minutes set off the alarm. Clients retry, so a few do no harm.
	maxServerErrors = 5
)

// alarm goes off when its metric is at or above threshold for a number of five-minute periods.
type alarm struct {
	id, description string
	metric          awscloudwatch.IMetric
	threshold       float64
	periods         int
	// whenMissing reverses the test: the alarm goes off below the threshold, or with no data.
	whenMissing bool
}

// addMonitoring adds the alarms and the dashboard. An alarm is billed by the month for each metric that it watches.
func (e *Errand) addMonitoring(api awslambda.Function) {
	e.AlarmTopic = e.newAlarmTopic()
	var alarms []interfacesawscloudwatch.IAlarmRef
	for _, a := range append(e.serviceAlarms(api), e.statsAlarms()...) {
		alarms = append(alarms, e.newAlarm(e.scope, a))
	}
	queues := slices.Clone(e.queues)
	if e.builtIn != nil {
		queues = append(queues, e.builtIn)
	}
	for _, q := range queues {
		alarms = append(alarms, e.newAlarm(q.scope, alarm{
			id:          "DeadLetters",
			description: "Workers keep failing to take messages of the queue " + q.Name + ". No task is lost.",
			metric:      q.deadLetters.MetricApproximateNumberOfMessagesVisible(nil), threshold: 1, periods: 1,
		}))
	}
	if !e.props.NoDashboard {
		e.addDashboard(api, alarms)
	}
}

func (e *Errand) serviceAlarms(api awslambda.Function) []alarm {
	return []alarm{{
		id:          "SweeperStopped",
		description: "No sweep has ended for ten minutes, so lost attempts and delayed tasks are waiting.",
		metric:      e.sweepMetric("Sweeps", "Sum"), threshold: 1, periods: 2, whenMissing: true,
	}, {
		id:          "OverdueDeadlines",
		description: "The sweeper keeps meeting deadlines that passed over five minutes ago.",
		metric:      e.sweepMetric("OverdueSeconds", "Maximum"), threshold: maxOverdue.Seconds(), periods: 2,
	}, {
		id:          "SweepErrors",
		description: "The sweeper keeps failing on some records. Its log names them.",
		metric:      e.sweepMetric("SweepErrors", "Sum"), threshold: 1, periods: 3,
	}, {
		id:          "PipelineHalted",
		description: "A pipeline has halted, and waits for an operator. The sweeper's log names it.",
		metric:      e.sweepMetric("HaltedPipelines", "Maximum"), threshold: 1, periods: 1,
	}, {
		id:          "ServerErrors",
		description: "The API is answering with 5xx.",
		metric:      e.API.MetricServerError(nil), threshold: maxServerErrors, periods: 1,
	}, {
		id:          "ApiThrottled",
		description: "The account has no Lambda concurrency left for the api function.",
		metric:      api.MetricThrottles(nil), threshold: 1, periods: 1,
	}, {
		id:          "TableThrottled",
		description: "DynamoDB keeps throttling requests to the table or one of its indexes.",
		metric:      e.throttledRequests(), threshold: 1, periods: 2,
	}}
}

// sweepMetric is one that the sweeper, or the stats function, writes to its log in the embedded metric format.
func (e *Errand) sweepMetric(name, statistic string) awscloudwatch.Metric {
	return awscloudwatch.NewMetric(&awscloudwatch.MetricProps{
		Namespace:     jsii.String("Errand"),
		MetricName:    &name,
		DimensionsMap: &map[string]*string{"Table": e.Table.TableName()},
		Statistic:     &statistic,
	})
}

// throttledRequests sums the table's throttled requests over every operation, including those that an index held up.
// It is a query, which is billed only for the operations that have data; a list of metrics would be billed for each.
func (e *Errand) throttledRequests() awscloudwatch.IMetric {
	return awscloudwatch.NewMathExpression(&awscloudwatch.MathExpressionProps{
		Expression: jsii.Sprintf(`SELECT SUM(ThrottledRequests) FROM SCHEMA("AWS/DynamoDB", Operation, TableName) WHERE TableName = '%s'`,
			*e.Table.TableName()),
		Label: jsii.String("Throttled table requests"),
	})
}

func statistic(name string) *awscloudwatch.MetricOptions {
	return &awscloudwatch.MetricOptions{Statistic: &name}
}

func (e *Errand) newAlarm(scope constructs.Construct, a alarm) awscloudwatch.Alarm {
	props := &awscloudwatch.AlarmProps{
		AlarmDescription:   jsii.String(a.description + " See " + a.id + " in Errand's docs/operations.md."),
		Metric:             a.metric,
		Threshold:          &a.threshold,
		EvaluationPeriods:  jsii.Number(a.periods),
		ComparisonOperator: awscloudwatch.ComparisonOperator_GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
		TreatMissingData:   awscloudwatch.TreatMissingData_NOT_BREACHING,
	}
	if a.whenMissing {
		props.ComparisonOperator = awscloudwatch.ComparisonOperator_LESS_THAN_THRESHOLD
		props.TreatMissingData = awscloudwatch.TreatMissingData_BREACHING
	}
	created := awscloudwatch.NewAlarm(scope, jsii.String(a.id+"Alarm"), props)
	notify := awscloudwatchactions.NewSnsAction(e.AlarmTopic)
	created.AddAlarmAction(notify)
	created.AddOkAction(notify)
	return created
}

// newAlarmTopic is not encrypted: CloudWatch cannot publish under AWS's own
// key, and the topic carries only the alarms' names and states.
func (e *Errand) newAlarmTopic() awssns.Topic {
	topic := awssns.NewTopic(e.scope, jsii.String("Alarms"), &awssns.TopicProps{EnforceSSL: jsii.Bool(true)})
	// The policy that enforces TLS replaces the default one, which let CloudWatch in.
	topic.AddToResourcePolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Principals: &[]awsiam.IPrincipal{awsiam.NewServicePrincipal(jsii.String("cloudwatch.amazonaws.com"), nil)},
		Actions:    jsii.Strings("sns:Publish"),
		Resources:  &[]*string{topic.TopicArn()},
		Conditions: &map[string]any{
			"StringEquals": map[string]*string{"aws:SourceAccount": awscdk.Stack_Of(e.scope).Account()},
		},
	}))
	if e.props.AlarmEmail != "" {
		topic.AddSubscription(awssnssubscriptions.NewEmailSubscription(&e.props.AlarmEmail, nil))
	}
	return topic
}
