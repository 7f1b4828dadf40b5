package infra

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

const (
	functionType = "AWS::Lambda::Function"
	policyType   = "AWS::IAM::Policy"
	queueType    = "AWS::SQS::Queue"

	defaultQueueID = "ErrandQueuedefault37A8EE"
)

// A synth takes seconds, so these share one.
func TestTheDefaultStack(t *testing.T) {
	stack := newStack(t)
	New(stack, "Errand", Props{}).AddWorker("default", WorkerProps{Dir: exampleWorker})
	tp := synthesise(t, stack)
	for name, test := range map[string]func(*testing.T, template){
		"keeps the logical ids that data and clients depend on": keepsLogicalIDs,
		"keeps the names in a worker's environment":             keepsEnvironmentNames,
		"protects its data":                               protectsData,
		"feeds the worker so that no message is lost":     feedsWorker,
		"allows recursion only in the worker":             configuresFunctions,
		"gives each role only what it needs":              grantsLeast,
		"keeps to the quotas and the bill of any account": suitsAnyAccount,
		"warns of the format and of the concurrency": func(t *testing.T, _ template) {
			got := findings(stack)
			if len(got) != 2 || !strings.Contains(got[0], "then set Format: 2") || !strings.Contains(got[1], "Props.AccountConcurrency") {
				t.Errorf("the warnings are %q", got)
			}
		},
		"has alarms that the manual explains": explainsAlarms,
	} {
		t.Run(name, func(t *testing.T) { test(t, tp) })
	}
}

// A new logical id would replace the resource in every deployment.
func keepsLogicalIDs(t *testing.T, tp template) {
	got := append(tp.ids("AWS::DynamoDB::Table", "AWS::S3::Bucket", queueType, "AWS::ApiGatewayV2::Api"),
		slices.Sorted(maps.Keys(tp.Outputs))...)
	want := []string{
		"ErrandBucketC79F7BD7", "ErrandGateway74310E28",
		"ErrandQueuedefault37A8EEDeadLetters9D678AE4", "ErrandQueuedefault37A8EEMessages3D7EFAEB",
		"ErrandTableE70CCE57", "ErrandTableName", "ErrandURL",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func keepsEnvironmentNames(t *testing.T, tp template) {
	worker := tp.find(t, functionType, defaultQueueID)
	var environment struct{ Variables map[string]json.RawMessage }
	if err := json.Unmarshal(worker.Properties["Environment"], &environment); err != nil {
		t.Fatal(err)
	}
	want := []string{"ERRAND_BUCKET", "ERRAND_QUEUE", "ERRAND_QUEUES", "ERRAND_RETENTION_SECONDS", "ERRAND_SQS_PREFIX", "ERRAND_TABLE"}
	if got := slices.Sorted(maps.Keys(environment.Variables)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	worker.expect(t, map[string]string{"Environment": `"{\"default\":{\"sqs\":\""`})
	worker.expect(t, map[string]string{"Environment": `\"window_ms\":30000,\"max_timeout_ms\":890000}}"`})
	worker.expect(t, map[string]string{"Environment": `"ERRAND_RETENTION_SECONDS":"2592000"`})
}

func protectsData(t *testing.T, tp template) {
	table, bucket := tp.find(t, "AWS::DynamoDB::Table", ""), tp.find(t, "AWS::S3::Bucket", "")
	if table.DeletionPolicy != "Retain" || bucket.DeletionPolicy != "Retain" {
		t.Errorf("the deletion policies are %q and %q, want Retain", table.DeletionPolicy, bucket.DeletionPolicy)
	}
	table.expect(t, map[string]string{
		"BillingMode": "PAY_PER_REQUEST", "DeletionProtectionEnabled": "true", "SSESpecification": `"SSEEnabled":false`,
		"PointInTimeRecoverySpecification": `"PointInTimeRecoveryEnabled":true`,
		"TimeToLiveSpecification":          `{"AttributeName":"x","Enabled":true}`,
	})
	bucket.expect(t, map[string]string{
		"BucketEncryption": "AES256", "VersioningConfiguration": "Enabled", "LifecycleConfiguration": `"NoncurrentDays":35`,
		"PublicAccessBlockConfiguration": `"BlockPublicPolicy":true`,
	})
	for _, id := range tp.ids(queueType) {
		tp.Resources[id].expect(t, map[string]string{"SqsManagedSseEnabled": "true", "MessageRetentionPeriod": "1209600"})
	}
	for _, prefix := range []string{defaultQueueID + "Messages", defaultQueueID + "DeadLetters"} {
		tp.find(t, "AWS::SQS::QueuePolicy", prefix).expect(t, map[string]string{"PolicyDocument": `"aws:SecureTransport":"false"`})
	}
	tp.find(t, "AWS::S3::BucketPolicy", "").expect(t, map[string]string{"PolicyDocument": `"aws:SecureTransport":"false"`})
}

func feedsWorker(t *testing.T, tp template) {
	tp.find(t, "AWS::Lambda::EventSourceMapping", "").expect(t, map[string]string{
		"FunctionResponseTypes": "ReportBatchItemFailures", "ScalingConfig": `"MaximumConcurrency":5}`,
		"MaximumBatchingWindowInSeconds": "",
	})
	tp.find(t, functionType, defaultQueueID).expect(t, map[string]string{"Timeout": "900", "ReservedConcurrentExecutions": ""})
	tp.find(t, queueType, defaultQueueID+"Messages").expect(t, map[string]string{"VisibilityTimeout": "930", "RedrivePolicy": "DeadLetters"})
	tp.find(t, "AWS::Events::Rule", "").expect(t, map[string]string{"ScheduleExpression": "rate(1 minute)", "Targets": "ErrandSweeper"})
}

func suitsAnyAccount(t *testing.T, tp template) {
	tp.find(t, "AWS::ApiGatewayV2::Stage", "").expect(t, map[string]string{"DefaultRouteSettings": `"ThrottlingBurstLimit":1250,`})
	tp.find(t, "AWS::Logs::LogGroup", "ErrandAccessLogs").expect(t, map[string]string{"LogGroupName": `["/aws/vendedlogs/errand/Test/",`})
	tp.find(t, "AWS::CloudWatch::Alarm", "ErrandTableThrottled").expect(t, map[string]string{
		"Metrics": `SELECT SUM(ThrottledRequests) FROM SCHEMA(\"AWS/DynamoDB\", Operation, TableName) WHERE TableName = '",{"Ref":"ErrandTable`,
	})
	tp.find(t, "AWS::CloudWatch::Alarm", "ErrandTableThrottled").expect(t, map[string]string{"Metrics": `"Period":300`})
	tp.find(t, functionType, "ErrandApi").expect(t, map[string]string{"TracingConfig": "PassThrough", "Environment": `_TRACE_PERCENT":"1"`})
	tp.find(t, functionType, defaultQueueID).expect(t, map[string]string{"TracingConfig": "PassThrough"})
}

func configuresFunctions(t *testing.T, tp template) {
	for prefix, recursion := range map[string]string{"ErrandApi": "", "ErrandSweeper": "", defaultQueueID: "Allow"} {
		tp.find(t, functionType, prefix).expect(t, map[string]string{
			"RecursiveLoop": recursion, "Runtime": "provided.al2023", "Architectures": "arm64",
		})
		tp.find(t, "AWS::Logs::LogGroup", prefix).expect(t, map[string]string{"RetentionInDays": "30"})
	}
}

// The end-to-end tests show that these are enough.
func grantsLeast(t *testing.T, tp template) {
	const (
		common = "dynamodb:BatchGetItem dynamodb:GetItem dynamodb:PutItem dynamodb:Query sqs:SendMessage" +
			" s3:DeleteObject s3:GetObject s3:ListBucket s3:PutObject"
		logs    = " logs:CreateLogStream logs:PutLogEvents"
		receive = " sqs:DeleteMessage sqs:GetQueueAttributes sqs:ReceiveMessage"
		trace   = " xray:PutTelemetryRecords xray:PutTraceSegments"
	)
	for prefix, actions := range map[string]string{
		"ErrandApi":     common + logs + receive + trace,
		"ErrandSweeper": common + logs + " dynamodb:DeleteItem",
		defaultQueueID:  common + logs + receive + trace,
	} {
		want := slices.Sorted(strings.FieldsSeq(actions))
		if got := allowedActions(t, tp.find(t, policyType, prefix)); !slices.Equal(got, want) {
			t.Errorf("%s may %q, want %q", prefix, got, want)
		}
		tp.find(t, "AWS::IAM::Role", prefix).expect(t, map[string]string{"ManagedPolicyArns": ""})
	}
}

func allowedActions(t *testing.T, policy resource) (actions []string) {
	t.Helper()
	var document struct {
		Statement []struct {
			Effect string
			Action json.RawMessage
		}
	}
	if err := json.Unmarshal(policy.Properties["PolicyDocument"], &document); err != nil {
		t.Fatal(err)
	}
	for _, statement := range document.Statement {
		if statement.Effect == "Allow" {
			// An action is a string or a list of them.
			actions = append(actions, strings.FieldsFunc(string(statement.Action), func(r rune) bool {
				return strings.ContainsRune("[\",] \n", r)
			})...)
		}
	}
	slices.Sort(actions)
	return slices.Compact(actions)
}

func explainsAlarms(t *testing.T, tp template) {
	manual, err := os.ReadFile("../docs/operations.md")
	if err != nil {
		t.Fatal(err)
	}
	var sections []string
	for _, id := range tp.ids("AWS::CloudWatch::Alarm") {
		alarm := tp.Resources[id]
		alarm.expect(t, map[string]string{"AlarmActions": "ErrandAlarms", "OKActions": "ErrandAlarms"})
		_, pointer, _ := strings.Cut(alarm.property("AlarmDescription"), " See ")
		section, _, _ := strings.Cut(pointer, " ")
		if !strings.Contains(string(manual), "\n### "+section+"\n") {
			t.Errorf("docs/operations.md has no section %q for %s", section, id)
		}
		sections = append(sections, section)
	}
	want := []string{
		"ApiThrottled", "OverdueDeadlines", "PipelineHalted", "DeadLetters", "ServerErrors", "SweepErrors", "SweeperStopped", "TableThrottled",
	}
	if !slices.Equal(sections, want) {
		t.Errorf("the alarms are %q, want %q", sections, want)
	}
	tp.find(t, "AWS::CloudWatch::Alarm", "ErrandSweeperStopped").expect(t, map[string]string{
		"TreatMissingData": `"breaching"`, "ComparisonOperator": "LessThanThreshold",
	})
}

func TestQueueNamesThatDifferOnlyInPunctuationGetTheirOwnResources(t *testing.T) {
	ids := map[string]bool{}
	names := []string{"a-b", "a_b", "ab", "a/b", "日本", "中国", strings.Repeat("a", 127) + "1", strings.Repeat("a", 127) + "2"}
	for _, name := range names {
		ids[shortName(name)] = true
	}
	if len(ids) != len(names) {
		t.Errorf("%d names have the ids %v", len(names), ids)
	}
}
