package infra

import (
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2integrations"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseventstargets"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/jsii-runtime-go"
)

const (
	// apiTimeout is as long as API Gateway waits.
	apiTimeout = 29 * time.Second

	sweepInterval = time.Minute
	sweepTimeout  = 55 * time.Second
)

// accessLogFormat is short, since it is billed for every request. The path is
// the caller's text, so it comes last.
const accessLogFormat = "$context.requestId $context.identity.sourceIp $context.status $context.responseLatency " +
	"$context.httpMethod $context.path"

func (e *Errand) addAPI(errand source) awslambda.Function {
	env := &environment{errand: e, extra: map[string]*string{}}
	if !e.props.NoTracing {
		env.extra[envTracePercent] = jsii.Sprintf("%d", e.props.TracePercent)
	}
	if e.props.Stats {
		env.extra[envStats] = jsii.String("1")
	}
	function := e.newFunction(e.scope, "Api", env, &awslambda.FunctionProps{
		Description: jsii.String("Errand's HTTP API"),
		Code:        errand.code("the api function", "functions/api"),
		MemorySize:  jsii.Number(e.props.ServiceMemoryMB),
		Timeout:     duration(apiTimeout),
		Tracing:     e.tracing(),
	})
	e.grantAPI(function.Role())

	e.API = awsapigatewayv2.NewHttpApi(e.scope, jsii.String("Gateway"), &awsapigatewayv2.HttpApiProps{
		ApiName:            e.scope.Node().Path(),
		DefaultIntegration: awsapigatewayv2integrations.NewHttpLambdaIntegration(jsii.String("Api"), function, nil),
	})
	suppress(e.API, "APIG4", "The api function checks Errand's bearer tokens on every route that reads or changes data.")

	stage := e.API.DefaultStage().Node().DefaultChild().(awsapigatewayv2.CfnStage)
	stage.SetDefaultRouteSettings(&awsapigatewayv2.CfnStage_RouteSettingsProperty{
		ThrottlingRateLimit:  jsii.Number(e.props.RequestsPerSecond),
		ThrottlingBurstLimit: jsii.Number(e.props.BurstRequests),
	})
	// Outside /aws/vendedlogs/, each group takes a line of the account's one log policy, which fills up.
	accessLogs := awslogs.NewLogGroup(e.scope, jsii.String("AccessLogs"), &awslogs.LogGroupProps{
		LogGroupName:  jsii.Sprintf("/aws/vendedlogs/errand/%s/%s", *e.stack.StackName(), e.stackUUID()),
		Retention:     e.props.LogRetention,
		RemovalPolicy: awscdk.RemovalPolicy_RETAIN_ON_UPDATE_OR_DELETE, // A rollback must free the name.
	})
	stage.SetAccessLogSettings(&awsapigatewayv2.CfnStage_AccessLogSettingsProperty{
		DestinationArn: accessLogs.LogGroupArn(),
		Format:         jsii.String(accessLogFormat),
	})
	return function
}

// addSweeper schedules the sweep. It is not retried, since the next one does
// the same work, and not traced, since it passes on each task's own trace.
func (e *Errand) addSweeper(errand source) {
	function := e.newFunction(e.scope, "Sweeper", &environment{errand: e}, &awslambda.FunctionProps{
		Description:   jsii.String("Errand's sweeper: expires leases, starts delayed tasks, removes old ones"),
		Code:          errand.code("the sweeper function", "functions/sweeper"),
		MemorySize:    jsii.Number(e.props.ServiceMemoryMB),
		Timeout:       duration(sweepTimeout),
		RetryAttempts: jsii.Number(0),
		MaxEventAge:   duration(sweepInterval),
	})
	e.grantSweeper(function.Role())

	target := awseventstargets.NewLambdaFunction(function, &awseventstargets.LambdaFunctionProps{MaxEventAge: duration(sweepInterval)})
	awsevents.NewRule(e.scope, jsii.String("SweepSchedule"), &awsevents.RuleProps{
		Schedule: awsevents.Schedule_Rate(duration(sweepInterval)),
		Targets:  &[]awsevents.IRuleTarget{target},
	})
}
