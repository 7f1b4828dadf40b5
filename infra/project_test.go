package infra

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"
)

func writeFiles(t *testing.T, files map[string]string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestAProjectFileGivesAStackThatPassesTheChecksAndHasItsOutputs(t *testing.T) {
	stack := newStack(t)
	dir := writeFiles(t, map[string]string{"py/main.py": "", "ts/main.ts": "", "errand.json": `{
		"queues": {"py": {}, "ts": {"priorities": true}, "video": {"heartbeat_window_ms": 60000}},
		"workers": {
			"py": {"runtime": "python3.12", "dir": "py", "main": "main.py", "memory_mb": 512, "environment": {"MODE": "live"}},
			"ts": {"runtime": "nodejs24.x", "dir": "ts", "main": "dist/main.js", "build": "exit 1"},
			"video": {"runtime": "external"}}}`})
	NewFromProject(stack, "Errand", filepath.Join(dir, "errand.json"), Props{Format: 2, AccountConcurrency: 1000})
	awscdk.Aspects_Of(stack).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
	tp := synthesise(t, stack)
	if found := findings(stack); found != nil {
		t.Errorf("the findings are %q", found)
	}
	lint(t, tp.path)

	tp.find(t, "AWS::Lambda::LayerVersion", "ErrandLayer")
	python := tp.find(t, "AWS::Lambda::Function", "ErrandQueuepy")
	python.expect(t, map[string]string{"Runtime": "python3.12", "Layers": "ErrandLayer", "MemorySize": "512", "RecursiveLoop": "Allow"})
	for _, variable := range []string{`"AWS_LAMBDA_EXEC_WRAPPER":"/opt/errand/start"`, `"ERRAND_MAIN":"main.py"`, `"MODE":"live"`} {
		python.expect(t, map[string]string{"Environment": variable})
	}
	tp.find(t, "AWS::Lambda::Function", "ErrandQueuets").expect(t, map[string]string{"Runtime": "nodejs24.x", "Layers": "ErrandLayer"})
	policy := tp.find(t, "AWS::IAM::ManagedPolicy", "ErrandQueuevideo")
	for _, piece := range []string{"sqs:ReceiveMessage", "dynamodb:PutItem", `"Deny"`} {
		policy.expect(t, map[string]string{"PolicyDocument": piece})
	}
	if slices.ContainsFunc(tp.ids("AWS::IAM::Role", "AWS::IAM::Policy"), func(id string) bool { return strings.Contains(id, "video") }) {
		t.Error("the external worker has a role")
	}
	for name, piece := range map[string]string{
		"ErrandQueues": `[\"py\",\"ts\",\"video\"]`, "ErrandWorkerRoles": "WorkerRole", "ErrandWorkerPolicies": "WorkerPolicy",
		"ErrandWorkerEnvironment": `\\\"window_ms\\\":60000`,
	} {
		if !strings.Contains(string(tp.Outputs[name]), piece) {
			t.Errorf("the output %s is %s, want it to hold %s", name, tp.Outputs[name], piece)
		}
	}
}

func TestAFolderIsBuiltAndCopiedWithoutWhatIsHiddenOrLocal(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"lib/tax.py": "", ".env": "SECRET=1", "venv/pyvenv.cfg": "", "lib/__pycache__/tax.pyc": "", "node_modules/x/index.js": "",
	})
	output, b := t.TempDir(), folderBundler{dir: dir, props: WorkerProps{Runtime: "python3.14", Main: "main.py"}}
	if err := b.bundle(t.TempDir()); err == nil || !strings.Contains(err.Error(), "has no file main.py") {
		t.Errorf("without the main file, got %v", err)
	}
	b.props.Build = "echo no compiler; exit 3"
	if err := b.bundle(t.TempDir()); err == nil || !strings.Contains(err.Error(), "exit status 3\nno compiler") {
		t.Errorf("after a failed build, got %v", err)
	}
	b.props.Build = "touch main.py"
	if err := b.bundle(output); err != nil {
		t.Fatal(err)
	}
	top, _ := filepath.Glob(output + "/*")
	below, _ := filepath.Glob(output + "/*/*")
	if got := strings.ReplaceAll(strings.Join(append(top, below...), " "), output, ""); got != "/lib /main.py /lib/tax.py" {
		t.Errorf("the bundle holds %s", got)
	}
}

func TestWrongPropsOfAManagedRuntimeAreNamed(t *testing.T) {
	for want, props := range map[string]WorkerProps{
		"WorkerProps.Runtime":  {Dir: ".", Runtime: "python3.9", Main: "main.py"},
		"WorkerProps.Main":     {Dir: ".", Runtime: "nodejs24.x"},
		"WorkerProps.Dir":      {Dir: "missing", Runtime: "nodejs24.x", Main: "main.js"},
		"also needs a Runtime": {Dir: ".", Main: "main.py"},
	} {
		if err := props.checkCode(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", props, err, want)
		}
	}
}
