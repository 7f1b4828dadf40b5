package infra

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3assets"
	"github.com/aws/jsii-runtime-go"
)

const modulePath = "github.com/errand/errand"

// source is a folder of Go code, with what the go command needs to build there.
type source struct {
	dir        string
	env, flags []string
}

// errandSource finds the version of Errand that the CDK app's module requires.
// The service is built inside it, since the app's go.sum need not cover the
// service's dependencies.
func errandSource() (source, error) {
	var module struct{ Dir string }
	// The first command knows the main module and replacements; the second fetches a vendored one.
	for _, command := range [][]string{{"list", "-m"}, {"mod", "download"}} {
		output, err := runGo(nil, append(command, "-json", modulePath)...)
		if err != nil {
			return source{}, err
		}
		if err := json.Unmarshal(output, &module); err != nil {
			return source{}, fmt.Errorf("read the go command's description of %s: %w", modulePath, err)
		}
		if module.Dir != "" {
			return source{dir: module.Dir, env: []string{"GOWORK=off"}, flags: []string{"-mod=readonly"}}, nil
		}
	}
	return source{}, fmt.Errorf("the go command knows no folder for %s", modulePath)
}

// code returns the main package in the folder pkg of s as a function's code.
// Subject names it if it does not compile.
func (s source) code(subject, pkg string) awslambda.Code {
	s.dir = filepath.Join(s.dir, pkg)
	return bundled(s.dir, &bundler{source: s, subject: subject})
}

// bundled returns the code that local makes of dir, if and when the CDK asks for it.
func bundled(dir string, local awscdk.ILocalBundling) awslambda.Code {
	return awslambda.Code_FromAsset(&dir, &awss3assets.AssetOptions{
		// Hashing the output catches a change in anything that the code imports.
		AssetHashType: awscdk.AssetHashType_OUTPUT,
		Bundling: &awscdk.BundlingOptions{
			Local:      local,
			OutputType: awscdk.BundlingOutput_NOT_ARCHIVED,
			// The CDK requires an image. It is never used, because the local bundler always succeeds or panics.
			Image: awscdk.DockerImage_FromRegistry(jsii.String("scratch")),
		},
	})
}

// bundler lets the CDK decide when to compile: it does not for `cdk list` or `cdk destroy`.
type bundler struct {
	source
	subject string
}

// TryBundle implements awscdk.ILocalBundling.
func (b *bundler) TryBundle(outputDir *string, _ *awscdk.BundlingOptions) *bool {
	// Without paths, revisions or a build id, unchanged code gives the same bytes and is not deployed again.
	// The X-Ray SDK links gRPC, whose debug page uses templates, and those make the linker keep
	// every method of the AWS SDK. The tag grpcnotrace leaves the page out, which saves 11 MB.
	build := []string{"build", "-C", b.dir, "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=", "-tags=lambda.norpc,grpcnotrace"}
	env := append([]string{"GOOS=linux", "GOARCH=arm64", "CGO_ENABLED=0"}, b.env...)
	output, err := filepath.Abs(filepath.Join(*outputDir, "bootstrap"))
	must(b.subject, err)
	_, err = runGo(env, slices.Concat(build, b.flags, []string{"-o", output, "."})...)
	must(b.subject, err)
	return jsii.Bool(true)
}

// checkMain refuses a folder that go build would quietly turn into an archive.
func checkMain(dir string) error {
	name, err := runGo([]string{"GOOS=linux", "GOARCH=arm64"}, "list", "-C", dir, "-find", "-f", "{{.Name}}", ".")
	if err != nil {
		return err
	}
	if name := string(bytes.TrimSpace(name)); name != "main" {
		return fmt.Errorf("%s holds package %s, not package main", dir, name)
	}
	return nil
}

func runGo(env []string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	command := exec.Command("go", args...)
	command.Env = append(os.Environ(), env...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return output, nil
}
