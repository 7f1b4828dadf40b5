package infra

import (
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawscloudwatch"
	"github.com/aws/jsii-runtime-go"
)

const (
	dashboardColumns = 24
	graphColumns     = dashboardColumns / 3
	// maxWidgetAlarms is the most that CloudWatch shows in one widget.
	maxWidgetAlarms = 100
)

type metrics = []awscloudwatch.IMetric

func (e *Errand) addDashboard(api awslambda.Function, alarms []interfacesawscloudwatch.IAlarmRef) {
	var ready, oldest, deadLetters metrics
	for _, q := range e.queues {
		named := &awscloudwatch.MetricOptions{Label: &q.Name}
		for _, l := range q.levels() {
			named := &awscloudwatch.MetricOptions{Label: new(strings.TrimSpace(q.Name + " " + strings.ToLower(l.id)))}
			ready = append(ready, l.messages.MetricApproximateNumberOfMessagesVisible(named))
			oldest = append(oldest, l.messages.MetricApproximateAgeOfOldestMessage(named))
		}
		deadLetters = append(deadLetters, q.deadLetters.MetricApproximateNumberOfMessagesVisible(named))
	}
	var status []awscloudwatch.IWidget
	for some := range slices.Chunk(alarms, maxWidgetAlarms) {
		status = append(status, awscloudwatch.NewAlarmStatusWidget(&awscloudwatch.AlarmStatusWidgetProps{
			Title: jsii.String("Alarms"), Alarms: &some, Width: jsii.Number(dashboardColumns),
		}))
	}
	rows := []*[]awscloudwatch.IWidget{&status, {
		graph("Messages ready", ready...),
		graph("Age of the oldest message", oldest...),
		graph("Dead letters", deadLetters...),
	}, {
		graph("Requests", e.API.MetricCount(statistic("SampleCount")), e.API.MetricClientError(nil), e.API.MetricServerError(nil)),
		graph("Median latency", e.API.MetricLatency(statistic("p50"))),
		graph("Throttling", e.throttledRequests(), api.MetricThrottles(nil)),
	}, {
		graph("Sweeps", e.sweepMetric("Sweeps", "Sum"), e.sweepMetric("SweepErrors", "Sum"), e.sweepMetric("LeasesExpired", "Sum")),
		graph("Most overdue deadline", e.sweepMetric("OverdueSeconds", "Maximum")),
		graph("Table units", e.Table.MetricConsumedWriteCapacityUnits(nil), e.Table.MetricConsumedReadCapacityUnits(nil)),
	}}
	awscloudwatch.NewDashboard(e.scope, jsii.String("Dashboard"), &awscloudwatch.DashboardProps{Widgets: &rows})
}

func graph(title string, series ...awscloudwatch.IMetric) awscloudwatch.IWidget {
	return awscloudwatch.NewGraphWidget(&awscloudwatch.GraphWidgetProps{Title: &title, Left: &series, Width: jsii.Number(graphColumns)})
}
