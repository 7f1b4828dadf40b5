package bootstrap_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/server/access"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/testing/mototest"
	"github.com/errand/errand/shared/service/bootstrap"
	"github.com/errand/errand/shared/task"
)

// newStacks describes two stacks, of which "Errand" holds the returned deployment. Moto's
// CloudFormation takes seconds to load, and meanwhile it would stall other packages' tests.
func newStacks(t *testing.T) *mototest.Deployment {
	t.Helper()
	d := mototest.New(t)
	d.Setenv(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		output, found := map[string]string{"Errand": "ErrandTableName", "Other": "OtherTableName"}[r.FormValue("StackName")]
		if !found {
			http.Error(w, "<ErrorResponse><Error><Code>ValidationError</Code></Error></ErrorResponse>", http.StatusBadRequest)
			return
		}
		fmt.Fprintf(w, `<DescribeStacksResponse><DescribeStacksResult><Stacks><member><Outputs>
			<member><OutputKey>ErrandURL</OutputKey><OutputValue>url</OutputValue></member>
			<member><OutputKey>%s</OutputKey><OutputValue>%s</OutputValue></member>
			</Outputs></member></Stacks></DescribeStacksResult></DescribeStacksResponse>`, output, d.Table)
	}))
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL_CLOUDFORMATION", server.URL)
	return d
}

func TestTheFirstTokenIsAnAdminsInTheTableOfTheStack(t *testing.T) {
	d := newStacks(t)
	token, err := bootstrap.Token(t.Context(), "Errand")
	if err != nil {
		t.Fatal(err)
	}
	grant, err := access.New(durable.New(durable.Config{Ports: d.Ports()})).Authenticate(t.Context(), token.Secret)
	if err != nil || grant.Role != task.RoleAdmin {
		t.Errorf("grant %+v and error %v", grant, err)
	}
}

func TestAStackWithoutErrandIsRefusedWithTheCause(t *testing.T) {
	newStacks(t)
	for stack, want := range map[string]string{
		"Other":   "has no output ErrandTableName",
		"Missing": `the stack "Missing" in us-east-1`,
		"":        "is empty",
	} {
		if _, err := bootstrap.Token(t.Context(), stack); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("stack %q: error %v, want one with %q", stack, err, want)
		}
	}
}
