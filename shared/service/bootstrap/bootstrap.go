// Package bootstrap makes the first admin token of a deployed stack. It is
// apart from package service so that no Lambda function links CloudFormation's client.
package bootstrap

import (
	"context"
	"errors"
	"fmt"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/errand/errand/shared/internal/server/access"
	"github.com/errand/errand/shared/internal/store/aws"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/task"
)

const tableOutput = "ErrandTableName"

// Token makes a new admin token at each call. It uses the caller's AWS
// credentials and region, and needs cloudformation:DescribeStacks on the stack
// and dynamodb:PutItem on its table.
func Token(ctx context.Context, stack string) (task.Token, error) {
	if stack == "" { // CloudFormation would describe every stack.
		return task.Token{}, errors.New("the name of the stack is empty")
	}
	base, err := aws.LoadAWS(ctx)
	if err != nil {
		return task.Token{}, err
	}
	table, err := tableOf(ctx, base, stack)
	if err != nil {
		return task.Token{}, err
	}
	tokens := access.New(durable.New(durable.Config{Ports: aws.Open(base, aws.Resources{Table: table})}))
	token, err := tokens.Create(ctx, task.Grant{Role: task.RoleAdmin, Name: "bootstrap"})
	if err != nil {
		return task.Token{}, fmt.Errorf("store the token in the table %s: %w", table, err)
	}
	return token, nil
}

func tableOf(ctx context.Context, base sdk.Config, stack string) (string, error) {
	reply, err := cloudformation.NewFromConfig(base).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &stack})
	if err != nil {
		return "", fmt.Errorf("find the stack %q in %s: %w", stack, base.Region, err)
	}
	for _, found := range reply.Stacks {
		for _, output := range found.Outputs {
			if sdk.ToString(output.OutputKey) == tableOutput {
				return sdk.ToString(output.OutputValue), nil
			}
		}
	}
	return "", fmt.Errorf("the stack %q has no output %s: it holds no Errand, or its deployment has not finished", stack, tableOutput)
}
