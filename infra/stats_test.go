package infra

import (
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"
)

func TestStatsAddAStreamAFunctionAndAlarmsAndOtherwiseNothing(t *testing.T) {
	const mapping, alarm, function = "AWS::Lambda::EventSourceMapping", "AWS::CloudWatch::Alarm", "AWS::Lambda::Function"
	stack := newStack(t)
	New(stack, "Errand", Props{Format: 1, Stats: true, FailureAlarmPercent: 5})
	awscdk.Aspects_Of(stack).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
	on := synthesise(t, stack)
	if found := findings(stack); len(found) > 0 {
		t.Errorf("the synth found %q", found)
	}
	lint(t, on.path)
	on.find(t, "AWS::DynamoDB::Table", "Errand").expect(t, map[string]string{"StreamSpecification": "NEW_AND_OLD_IMAGES"})
	on.find(t, mapping, "ErrandStats").expect(t, map[string]string{
		"TumblingWindowInSeconds": "900", "BatchSize": "10000", "FilterCriteria": `"Pattern":"{\"dynamodb\"`, "MaximumRetryAttempts": "",
	})
	on.find(t, function, "ErrandApi").expect(t, map[string]string{"Environment": `"ERRAND_STATS":"1"`})
	on.find(t, function, "ErrandStats").expect(t, map[string]string{"Environment": `"ERRAND_TASK_METRICS":"1"`})
	on.find(t, alarm, "ErrandTasksFailing").expect(t, map[string]string{"Threshold": "5", "Metrics": "TasksFailed"})
	on.find(t, alarm, "ErrandStatsBehind").expect(t, map[string]string{"MetricName": "IteratorAge"})

	stack = newStack(t)
	New(stack, "Errand", Props{Format: 1})
	off := synthesise(t, stack)
	off.find(t, "AWS::DynamoDB::Table", "Errand").expect(t, map[string]string{"StreamSpecification": ""})
	for id, r := range off.Resources {
		if strings.Contains(id, "Stats") || strings.Contains(r.property("Environment"), envStats) {
			t.Errorf("without Stats, %s is for statistics", id)
		}
	}
}

func TestAFailureAlarmNeedsStatsAndAPercentage(t *testing.T) {
	for want, props := range map[string]Props{
		"FailureAlarmPercent needs Stats": {FailureAlarmPercent: 5},
		"FailureAlarmPercent is 101":      {Stats: true, FailureAlarmPercent: 101},
	} {
		if err := props.withDefaults().check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the refusal is %v, want %q", err, want)
		}
	}
}
