package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
)

// newFunction completes props with what Errand's functions share. The role
// starts with permission to write the function's own logs and traces, and no more.
func (e *Errand) newFunction(
	parent constructs.Construct, id string, env *environment, props *awslambda.FunctionProps,
) awslambda.Function {
	scope := constructs.NewConstruct(parent, &id)
	logs := awslogs.NewLogGroup(scope, jsii.String("Logs"), &awslogs.LogGroupProps{Retention: e.props.LogRetention})
	role := awsiam.NewRole(scope, jsii.String("Role"), &awsiam.RoleProps{
		AssumedBy: awsiam.NewServicePrincipal(jsii.String("lambda.amazonaws.com"), nil),
	})
	allow(role, []*string{logs.LogGroupArn()}, "logs:CreateLogStream", "logs:PutLogEvents")

	if props.Runtime == nil {
		props.Runtime, props.Handler = awslambda.Runtime_PROVIDED_AL2023(), jsii.String("bootstrap")
	}
	props.Architecture = awslambda.Architecture_ARM_64()
	props.Role = role
	props.Environment = env.references()
	props.LogGroup = logs
	// At the default level Lambda logs three lines for each invocation, which would be most of the bill for logs.
	props.LoggingFormat = awslambda.LoggingFormat_JSON
	props.SystemLogLevelV2 = awslambda.SystemLogLevel_WARN
	function := awslambda.NewFunction(scope, jsii.String("Function"), props)
	function.Node().AddValidation(env)
	if props.Tracing != "" && !e.props.NoTracing {
		suppressTracing(role)
	}
	return function
}

// tracing leaves the choice of what to trace to the api function, unless everything is traced.
// With active tracing Lambda records, and X-Ray bills, at least one invocation of each function every second.
func (e *Errand) tracing() awslambda.Tracing {
	switch {
	case e.props.NoTracing:
		return awslambda.Tracing_DISABLED
	case e.props.TracePercent == 100:
		return awslambda.Tracing_ACTIVE
	}
	return awslambda.Tracing_PASS_THROUGH
}
