package infra

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/cxapi"
	"github.com/aws/jsii-runtime-go"
)

const exampleWorker = "../functions/worker"

func TestMain(m *testing.M) {
	defer jsii.Close()
	m.Run()
}

// newStack returns the stack of an app that compiles nothing.
func newStack(t *testing.T) awscdk.Stack {
	t.Helper()
	if os.Getenv("ERRAND_TEST_CDK") == "" {
		t.Skip("ERRAND_TEST_CDK is not set; run this through scripts/with-test-env.sh")
	}
	app := awscdk.NewApp(&awscdk.AppProps{
		Outdir:  jsii.String(t.TempDir()),
		Context: &map[string]any{"aws:cdk:bundling-stacks": []string{}},
	})
	return awscdk.NewStack(app, jsii.String("Test"), nil)
}

// template is a synthesised stack.
type template struct {
	path                string
	Resources           map[string]resource
	Parameters, Outputs map[string]json.RawMessage
}

type resource struct {
	Type, DeletionPolicy string
	Properties           map[string]json.RawMessage
}

func synthesise(t *testing.T, stack awscdk.Stack) template {
	t.Helper()
	assembly := awscdk.Stage_Of(stack).Synth(nil)
	return readTemplate(t, filepath.Join(*assembly.Directory(), *stack.TemplateFile()))
}

// findings returns the warnings and errors of a synth, cdk-nag's among them.
func findings(stack awscdk.Stack) (found []string) {
	for _, message := range *awscdk.Stage_Of(stack).Synth(nil).GetStackArtifact(stack.ArtifactId()).Messages() {
		if text, _ := message.Entry.Data.(string); message.Level != cxapi.SynthesisMessageLevel_INFO {
			found = append(found, *message.Id+": "+text)
		}
	}
	return found
}

func lint(t *testing.T, paths ...string) {
	t.Helper()
	command := exec.Command(os.Getenv("ERRAND_TEST_PYTHON"), append([]string{"../scripts/cfn_lint.py"}, paths...)...)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func readTemplate(t *testing.T, path string) template {
	t.Helper()
	result := template{path: path}
	text, err := os.ReadFile(result.path)
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(text, &result); err != nil {
		t.Fatal(err)
	}
	return result
}

// ids returns the logical ids of the resources of some types, in order.
func (tp template) ids(types ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(tp.Resources)), func(id string) bool {
		return !slices.Contains(types, tp.Resources[id].Type)
	})
}

// find returns the one resource of a type whose logical id starts with prefix.
func (tp template) find(t *testing.T, kind, prefix string) resource {
	t.Helper()
	ids := slices.DeleteFunc(tp.ids(kind), func(id string) bool { return !strings.HasPrefix(id, prefix) })
	if len(ids) != 1 {
		t.Fatalf("the resources of type %s that start with %s are %q, want one", kind, prefix, ids)
	}
	return tp.Resources[ids[0]]
}

// property returns a property as compact JSON, or "" if it is not set.
func (r resource) property(name string) string {
	if r.Properties[name] == nil {
		return ""
	}
	compact, _ := json.Marshal(r.Properties[name])
	return string(compact)
}

// expect checks that each property holds a piece of JSON, or for "" is not set.
func (r resource) expect(t *testing.T, pieces map[string]string) {
	t.Helper()
	for name, piece := range pieces {
		if got := r.property(name); !strings.Contains(got, piece) || piece == "" && got != "" {
			t.Errorf("%s has %s = %s, want %q", r.Type, name, got, piece)
		}
	}
}

// expectRefusal checks that do panics with a message that holds every piece.
func expectRefusal(t *testing.T, do func(), pieces ...string) {
	t.Helper()
	defer func() {
		t.Helper()
		message := fmt.Sprint(recover())
		for _, piece := range pieces {
			if !strings.Contains(message, piece) {
				t.Errorf("the refusal is %q, want it to hold %q", message, piece)
			}
		}
	}()
	do()
}
