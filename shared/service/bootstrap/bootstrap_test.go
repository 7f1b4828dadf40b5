package bootstrap_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/errand/errand/shared/internal/access"
	"github.com/errand/errand/shared/internal/durable"
	"github.com/errand/errand/shared/internal/mototest"
	"github.com/errand/errand/shared/service/bootstrap"
	"github.com/errand/errand/shared/task"
)

// newStack returns a deployment, and a stack of the same name as its table that gives that name under output.
func newStack(t *testing.T, output string) *mototest.Deployment {
	t.Helper()
	d := mototest.New(t)
	d.Setenv(t)
	template := fmt.Sprintf(`{"Resources":{"Queue":{"Type":"AWS::SQS::Queue"}},"Outputs":{%q:{"Value":%q}}}`, output, d.Table)
	_, err := cloudformation.NewFromConfig(d.AWS).CreateStack(t.Context(), &cloudformation.CreateStackInput{
		StackName: &d.Table, TemplateBody: &template,
	})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestTheFirstTokenIsAnAdminsInTheTableOfTheStack(t *testing.T) {
	d := newStack(t, "ErrandTableName")
	token, err := bootstrap.Token(t.Context(), d.Table)
	if err != nil {
		t.Fatal(err)
	}
	grant, err := access.New(durable.New(durable.Config{Ports: d.Ports()})).Authenticate(t.Context(), token.Secret)
	if err != nil || grant.Role != task.RoleAdmin {
		t.Errorf("grant %+v and error %v", grant, err)
	}
}

func TestAStackWithoutErrandIsRefusedWithTheCause(t *testing.T) {
	for stack, want := range map[string]string{
		newStack(t, "Other").Table: "has no output ErrandTableName",
		"Missing":                  `the stack "Missing" in us-east-1`,
		"":                         "is empty",
	} {
		if _, err := bootstrap.Token(t.Context(), stack); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("stack %q: error %v, want one with %q", stack, err, want)
		}
	}
}
