package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
)

// newFunction completes props with what Errand's functions share. The role
// starts with leave to write the function's own logs and traces, and no more.
func (e *Errand) newFunction(
	parent constructs.Construct, id string, env *environment, props *awslambda.FunctionProps,
) awslambda.Function {
	scope := constructs.NewConstruct(parent, &id)
	logs := e.newLogGroup(scope, "Logs")
	role := awsiam.NewRole(scope, jsii.String("Role"), &awsiam.RoleProps{
		AssumedBy: awsiam.NewServicePrincipal(jsii.String("lambda.amazonaws.com"), nil),
	})
	allow(role, []*string{logs.LogGroupArn()}, "logs:CreateLogStream", "logs:PutLogEvents")

	props.Runtime = awslambda.Runtime_PROVIDED_AL2023()
	props.Architecture = awslambda.Architecture_ARM_64()
	props.Handler = jsii.String("bootstrap")
	props.Role = role
	props.Environment = env.variables()
	props.LogGroup = logs
	// Lambda's own three lines for each invocation would outweigh Errand's.
	props.LoggingFormat = awslambda.LoggingFormat_JSON
	props.SystemLogLevelV2 = awslambda.SystemLogLevel_WARN
	function := awslambda.NewFunction(scope, jsii.String("Function"), props)
	function.Node().AddValidation(env)
	if props.Tracing == awslambda.Tracing_ACTIVE {
		suppressTracing(role)
	}
	return function
}

func (e *Errand) newLogGroup(scope constructs.Construct, id string) awslogs.LogGroup {
	return awslogs.NewLogGroup(scope, &id, &awslogs.LogGroupProps{Retention: e.props.LogRetention})
}

func (e *Errand) tracing() awslambda.Tracing {
	if e.props.NoTracing {
		return awslambda.Tracing_DISABLED
	}
	return awslambda.Tracing_ACTIVE
}
