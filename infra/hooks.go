package infra

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/jsii-runtime-go"
)

const (
	envHookNetworks = "ERRAND_HOOK_NETWORKS"
	// secretPartitions matches the partition keys of the records that hold hooks' secrets.
	secretPartitions = "hook-secret*"
	// maxHookNetworks keeps the built-in function's environment within Lambda's limit.
	maxHookNetworks = 10
)

// HookProps says what hooks may reach besides public URLs. It needs format 2.
type HookProps struct {
	// EventBuses are the EventBridge buses that a hook may name. Default: none.
	EventBuses []awsevents.IEventBus
	// Networks are up to 10 private networks that a hook's URL may lead to, such as "10.0.0.0/16". Default: none.
	Networks []string
	// VPC puts the built-in function, which makes the requests, in private subnets. They need a way to DynamoDB, S3
	// and SQS, and to every receiver. Without it the function reaches only the internet.
	VPC awsec2.IVpc
}

func (p HookProps) check(format int) error {
	problems := []error{within("The number of Hooks.Networks", len(p.Networks), 0, maxHookNetworks)}
	if format < 2 && (len(p.EventBuses) > 0 || len(p.Networks) > 0 || p.VPC != nil) {
		problems = append(problems, errors.New("the prop Hooks is set, and needs Format 2"))
	}
	for i, bus := range p.EventBuses {
		if bus == nil {
			problems = append(problems, fmt.Errorf("Hooks.EventBuses[%d] is nil", i))
		}
	}
	for i, network := range p.Networks {
		if _, err := netip.ParsePrefix(network); err != nil && !*awscdk.Token_IsUnresolved(network) {
			problems = append(problems, fmt.Errorf("Hooks.Networks[%d]: %q is not a network like 10.0.0.0/16", i, network))
		}
	}
	return errors.Join(problems...)
}

// variables returns what the built-in function needs in its environment.
func (p HookProps) variables() map[string]*string {
	if len(p.Networks) == 0 {
		return nil
	}
	return map[string]*string{envHookNetworks: jsii.String(strings.Join(p.Networks, ","))}
}

// grant lets the built-in function reach what the props name.
func (p HookProps) grant(role awsiam.IRole) {
	for _, bus := range p.EventBuses {
		allow(role, []*string{bus.EventBusArn()}, "events:PutEvents")
	}
	if p.VPC != nil {
		grantNetworkInterfaces(role)
	}
}
