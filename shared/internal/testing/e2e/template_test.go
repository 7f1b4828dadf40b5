package e2e

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
)

const (
	tableType    = "AWS::DynamoDB::Table"
	bucketType   = "AWS::S3::Bucket"
	queueType    = "AWS::SQS::Queue"
	functionType = "AWS::Lambda::Function"

	region = "us-east-1"
	// account is moto's.
	account = "123456789012"
)

type template struct {
	Resources map[string]resource
	Outputs   map[string]json.RawMessage
}

type resource struct {
	Type       string
	Properties json.RawMessage
}

func decode[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(text, &value); err != nil {
		t.Fatalf("%v in %.2000s", err, text)
	}
	return value
}

func readTemplate(t *testing.T, dir, stack string) template {
	t.Helper()
	return decode[template](t, must(os.ReadFile(filepath.Join(dir, stack+".template.json"))).in(t))
}

// properties returns those of every resource of a type, by logical id.
func properties[T any](t *testing.T, tp template, kind string) map[string]T {
	t.Helper()
	found := map[string]T{}
	for id, r := range tp.Resources {
		if r.Type == kind {
			found[id] = decode[T](t, r.Properties)
		}
	}
	return found
}

// stack is a template whose table, bucket and queues exist in moto.
type stack struct {
	template
	t    *testing.T
	name string
	// names are what CloudFormation called those resources, by logical id.
	names map[string]string
}

func createStack(t *testing.T, config aws.Config) *stack {
	t.Helper()
	s := &stack{
		template: readTemplate(t, must(synthesised()).in(t), "Errand"),
		t:        t, name: "e2e-" + strings.ToLower(rand.Text()[:8]), names: map[string]string{},
	}
	storage := template{
		Resources: maps.Clone(s.Resources),
		Outputs:   map[string]json.RawMessage{"ErrandTableName": s.Outputs["ErrandTableName"]},
	}
	maps.DeleteFunc(storage.Resources, func(_ string, r resource) bool {
		return !slices.Contains([]string{tableType, bucketType, queueType}, r.Type)
	})
	// moto loads all its services for the first stack, which takes longer than the adapters' client waits.
	client := cloudformation.NewFromConfig(config, func(o *cloudformation.Options) { o.HTTPClient = &http.Client{Timeout: patience} })
	body := string(must(json.Marshal(storage)).in(t))
	must(client.CreateStack(t.Context(), &cloudformation.CreateStackInput{StackName: &s.name, TemplateBody: &body})).in(t)
	created := must(client.DescribeStackResources(t.Context(), &cloudformation.DescribeStackResourcesInput{StackName: &s.name})).in(t)
	for _, r := range created.StackResources {
		s.names[*r.LogicalResourceId] = path.Base(*r.PhysicalResourceId) // A queue's is its URL.
	}
	return s
}

// resolve evaluates the few intrinsic functions that the template uses in a string.
func (s *stack) resolve(expression json.RawMessage) string {
	s.t.Helper()
	if expression[0] == '"' {
		return decode[string](s.t, expression)
	}
	call := decode[struct {
		Ref    string
		GetAtt []string          `json:"Fn::GetAtt"`
		Join   []json.RawMessage `json:"Fn::Join"`
	}](s.t, expression)
	pseudo := map[string]string{"AWS::Region": region, "AWS::AccountId": account, "AWS::URLSuffix": "amazonaws.com"}
	switch {
	case call.Join != nil:
		return strings.Join(s.resolveAll(call.Join[1]), s.resolve(call.Join[0]))
	case call.GetAtt != nil && call.GetAtt[1] == "Arn":
		id := call.GetAtt[0]
		return arn(s.Resources[id].Type, s.names[id])
	case call.GetAtt != nil && call.GetAtt[1] == "StreamArn":
		return arn(tableType, s.names[call.GetAtt[0]]) + "/stream"
	case call.GetAtt != nil && call.GetAtt[1] == "QueueName":
		return s.names[call.GetAtt[0]]
	case pseudo[call.Ref] != "":
		return pseudo[call.Ref]
	case s.names[call.Ref] != "":
		return s.names[call.Ref]
	}
	s.t.Fatalf("cannot resolve %s", expression)
	return ""
}

// resolveAll takes a list, or one value in place of a list.
func (s *stack) resolveAll(expression json.RawMessage) (values []string) {
	s.t.Helper()
	if expression[0] != '[' {
		return []string{s.resolve(expression)}
	}
	for _, item := range decode[[]json.RawMessage](s.t, expression) {
		values = append(values, s.resolve(item))
	}
	return values
}

// arn only has to be the same in a policy and in a call.
func arn(kind, name string) string { return kind + ":" + name }
