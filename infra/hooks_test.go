package infra

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
)

func grantsHooks(t *testing.T, tp template) {
	builtIn := tp.find(t, functionType, "ErrandBuiltIn")
	builtIn.expect(t, map[string]string{"VpcConfig": "NetworkPrivateSubnet", "Environment": `"CidrBlock"]},",fd00::/8"`})
	tp.find(t, policyType, "ErrandBuiltIn").expect(t, map[string]string{
		"PolicyDocument": `"events:PutEvents","Effect":"Allow","Resource":{"Fn::GetAtt":["Audit`,
	})
	for role, hasSecrets := range map[string]bool{
		"ErrandBuiltIn": true, "ErrandApi": true, "ErrandSweeper": false, defaultQueueID: false, "Container": false,
	} {
		policy := tp.find(t, policyType, role)
		if denied := strings.Contains(policy.property("PolicyDocument"), `"hook-secret*"}},"Effect":"Deny"`); denied == hasSecrets {
			t.Errorf("%s is denied the secrets: %t", role, denied)
		}
		if puts := slices.Contains(allowedActions(t, policy), "events:PutEvents"); puts != (role == "ErrandBuiltIn") {
			t.Errorf("%s may put events: %t", role, puts)
		}
	}
}

func TestWrongHookPropsAreRefusedByName(t *testing.T) {
	for want, props := range map[string]Props{
		"needs Format 2":                 {Hooks: HookProps{Networks: []string{"10.0.0.0/8"}}},
		`Hooks.Networks[0]: "10.0.0.1"`:  {Format: 2, Hooks: HookProps{Networks: []string{"10.0.0.1"}}},
		"number of Hooks.Networks is 11": {Format: 2, Hooks: HookProps{Networks: slices.Repeat([]string{"10.0.0.0/8"}, 11)}},
		"Hooks.EventBuses[0] is nil":     {Format: 2, Hooks: HookProps{EventBuses: []awsevents.IEventBus{nil}}},
	} {
		if err := props.withDefaults().check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
