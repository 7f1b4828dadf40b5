// Package infra is the AWS CDK construct that deploys Errand: an HTTP API, a
// table, a bucket, queues, Errand's own functions, and alarms.
//
// It compiles the functions with the go command at synth, so it needs no Docker.
// Like the rest of the CDK, it panics on wrong props; the message names the prop.
package infra

import (
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"
)

// The stack's outputs. `errand token bootstrap` finds the table through the second.
const (
	outputURL   = "ErrandURL"
	outputTable = "ErrandTableName"
)

// Errand is one deployment. A stack holds at most one.
type Errand struct {
	// API is the HTTP API. Its ApiEndpoint is the stack's output ErrandURL.
	API awsapigatewayv2.HttpApi
	// Table and Bucket hold the data, and outlive the stack.
	Table  awsdynamodb.Table
	Bucket awss3.Bucket
	// AlarmTopic is told when an alarm goes off and when it clears.
	AlarmTopic awssns.Topic

	scope  constructs.Construct
	stack  awscdk.Stack
	props  Props
	queues []*queue
	// builtIn is nil at format 1.
	builtIn *queue
	// stats is nil unless Props.Stats is set.
	stats awslambda.Function
	// more is nil if every queue fits the environment.
	more *moreQueues
	// workerConcurrency is the sum of MaxConcurrency over the Lambda workers.
	workerConcurrency int
	// workerLayer is nil until there is a Python or Node worker.
	workerLayer awslambda.ILayerVersion
}

// New adds Errand to a stack. Changing id later, or moving the construct,
// replaces the table and the bucket with empty ones.
func New(scope constructs.Construct, id string, props Props) *Errand {
	formatLeftOut := props.Format == 0
	props = props.withDefaults()
	must("Props", props.check())
	stack := awscdk.Stack_Of(scope)
	if stack.Node().TryFindChild(jsii.String(outputTable)) != nil {
		must("New", fmt.Errorf("the stack %s already holds an Errand; give each its own stack", *stack.StackName()))
	}

	e := &Errand{scope: constructs.NewConstruct(scope, &id), stack: stack, props: props}
	if formatLeftOut {
		e.warn("format", "Props.Format is not set, so the deployment stays at format 1 and refuses the features that need format 2. "+
			"Upgrade every worker that uses the table, then set Format: 2. A new deployment can start at 2. Format: 1 silences this.")
	}
	e.Table, e.Bucket = e.newTable(), e.newBucket()
	e.addQueues()
	e.addBuiltInQueue()
	source, err := errandSource()
	must("New", err)
	api := e.addAPI(source)
	e.addSweeper(source)
	e.addBuiltInWorker(source)
	e.addStats(source)
	e.addMonitoring(api)

	awscdk.NewCfnOutput(stack, jsii.String(outputURL), &awscdk.CfnOutputProps{Value: e.API.ApiEndpoint()})
	awscdk.NewCfnOutput(stack, jsii.String(outputTable), &awscdk.CfnOutputProps{Value: e.Table.TableName()})
	return e
}

// warn adds a warning to the output of the synth.
func (e *Errand) warn(id, message string) {
	awscdk.Annotations_Of(e.scope).AddWarningV2(jsii.String("errand:"+id), &message, nil)
}

// stackUUID is the last part of the stack's id. Unlike the stack's name, it is new when a stack is deleted and made again.
func (e *Errand) stackUUID() string {
	return *awscdk.Fn_Select(jsii.Number(2), awscdk.Fn_Split(jsii.String("/"), e.stack.StackId(), nil))
}

// must stops the synth if err is set.
func must(subject string, err error) {
	if err != nil {
		panic(fmt.Errorf("errand: %s: %w", subject, err))
	}
}

// suppress records why a cdk-nag rule does not apply to a construct or its
// children. With patterns, it covers only the findings that match one.
func suppress(construct constructs.IConstruct, rule, reason string, patterns ...string) {
	suppression := &cdknag.NagPackSuppression{Id: jsii.String("AwsSolutions-" + rule), Reason: &reason}
	if len(patterns) > 0 {
		var findings []any
		for _, pattern := range patterns {
			findings = append(findings, &cdknag.RegexAppliesTo{Regex: jsii.String("/" + pattern + "/")})
		}
		suppression.AppliesTo = &findings
	}
	cdknag.NagSuppressions_AddResourceSuppressions(construct, &[]*cdknag.NagPackSuppression{suppression}, jsii.Bool(true))
}
