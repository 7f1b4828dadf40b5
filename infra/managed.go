package infra

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"
)

// The layer's files are in the folder layerFolder, which Lambda puts under /opt. Its script reads envMain.
const (
	layerPackage = "functions/layer"
	layerFolder  = "errand"
	layerScript  = "start"
	envMain      = "ERRAND_MAIN"
)

var managedRuntime = regexp.MustCompile(`^(python3\.(1[1-9]|[2-9]\d)|nodejs[2-9]\d\.x)$`)

// checkCode checks the props that say what a worker runs.
func (p WorkerProps) checkCode() error {
	switch {
	case p.Dir == "":
		return errors.New("WorkerProps.Dir is required")
	case p.Runtime == "" && (p.Main != "" || p.Build != ""):
		return errors.New("WorkerProps.Main and Build are for a Python or Node worker, which also needs a Runtime")
	case p.Runtime == "":
		if err := checkMain(p.Dir); err != nil {
			return fmt.Errorf("WorkerProps.Dir: %w", err)
		}
		return nil
	case !managedRuntime.MatchString(p.Runtime):
		return fmt.Errorf(`WorkerProps.Runtime is %q, and must be Lambda's name for Python 3.11 or Node.js 20 or later, `+
			`like "python3.14" or "nodejs24.x"`, p.Runtime)
	case !filepath.IsLocal(p.Main) || strings.ContainsAny(p.Main, " \t\n"):
		return fmt.Errorf("WorkerProps.Main is %q, and must be the path in Dir, without spaces, of the file that starts the worker", p.Main)
	}
	if _, err := os.ReadDir(p.Dir); err != nil {
		return fmt.Errorf("WorkerProps.Dir: %w", err)
	}
	return nil
}

// useManagedRuntime makes a function run a Python or Node folder, with the layer in place of the runtime's own loop.
func (e *Errand) useManagedRuntime(subject string, function *awslambda.FunctionProps, env *environment, dir string, props WorkerProps) {
	family := awslambda.RuntimeFamily_NODEJS
	if strings.HasPrefix(props.Runtime, "python") {
		family = awslambda.RuntimeFamily_PYTHON
	}
	function.Runtime = awslambda.NewRuntime(&props.Runtime, family, nil)
	function.Handler = &props.Main // Lambda requires one, and only shows it.
	function.Code = bundled(dir, &folderBundler{subject: subject, dir: dir, props: props})
	function.Layers = &[]awslambda.ILayerVersion{e.layer()}
	env.extra["AWS_LAMBDA_EXEC_WRAPPER"] = jsii.String("/opt/" + layerFolder + "/" + layerScript)
	env.extra[envMain] = &props.Main
}

// layer returns the layer that all Python and Node workers share.
func (e *Errand) layer() awslambda.ILayerVersion {
	if e.workerLayer == nil {
		s, err := errandSource()
		must("the layer", err)
		s.dir = filepath.Join(s.dir, layerPackage)
		e.workerLayer = awslambda.NewLayerVersion(e.scope, jsii.String("Layer"), &awslambda.LayerVersionProps{
			Description:             jsii.String("Errand's part of a Python or Node worker"),
			Code:                    bundled(s.dir, &layerBundler{bundler{source: s, subject: "the layer"}}),
			CompatibleArchitectures: &[]awslambda.Architecture{awslambda.Architecture_ARM_64()},
		})
	}
	return e.workerLayer
}

// layerBundler writes the layer's binary and its script.
type layerBundler struct{ binary bundler }

// TryBundle implements awscdk.ILocalBundling.
func (b *layerBundler) TryBundle(outputDir *string, options *awscdk.BundlingOptions) *bool {
	folder := filepath.Join(*outputDir, layerFolder)
	must(b.binary.subject, os.MkdirAll(folder, 0o755))
	// The module cache keeps no file executable.
	must(b.binary.subject, copyFile(filepath.Join(b.binary.dir, layerScript), filepath.Join(folder, layerScript), 0o755))
	return b.binary.TryBundle(&folder, options)
}

// folderBundler writes a Python or Node folder with its dependencies for linux/arm64.
type folderBundler struct {
	subject, dir string
	props        WorkerProps
}

// TryBundle implements awscdk.ILocalBundling.
func (b *folderBundler) TryBundle(outputDir *string, _ *awscdk.BundlingOptions) *bool {
	output, err := filepath.Abs(*outputDir)
	must(b.subject, err)
	must(b.subject, b.bundle(output))
	return jsii.Bool(true)
}

func (b *folderBundler) bundle(output string) error {
	if b.props.Build != "" {
		if err := runIn(b.dir, "sh", "-c", b.props.Build); err != nil {
			return fmt.Errorf("WorkerProps.Build: %w", err)
		}
	}
	if err := copyCode(b.dir, output); err != nil {
		return fmt.Errorf("WorkerProps.Dir: %w", err)
	}
	if !isFile(output, b.props.Main) {
		return fmt.Errorf("WorkerProps.Main: %s has no file %s outside hidden folders and node_modules", b.dir, b.props.Main)
	}
	switch version, isPython := strings.CutPrefix(b.props.Runtime, "python"); {
	case isPython && isFile(b.dir, "requirements.txt"):
		pip := []string{
			"-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile", "--requirement", "requirements.txt",
			"--target", output, "--only-binary", ":all:", "--python-version", version, "--platform", "manylinux2014_aarch64",
		}
		if version != "3.11" { // Later runtimes have a newer C library.
			pip = append(pip, "--platform", "manylinux_2_28_aarch64")
		}
		return runIn(b.dir, "python3", pip...)
	case !isPython && isFile(b.dir, "package.json"):
		// A package's install script would build for this machine.
		return runIn(output, "npm", "install", "--omit=dev", "--ignore-scripts", "--no-bin-links", "--no-audit", "--no-fund",
			"--os=linux", "--cpu=arm64", "--libc=glibc")
	default:
		return nil
	}
}

// copyCode leaves out what is hidden, which may hold secrets, and what was installed or compiled for this machine.
func copyCode(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		name, source, target := entry.Name(), filepath.Join(from, path), filepath.Join(to, path)
		leftOut := strings.HasPrefix(name, ".") || name == "node_modules" || name == "__pycache__" || name == "cdk.out"
		switch {
		case entry.IsDir() && (leftOut || isFile(source, "pyvenv.cfg") || strings.HasPrefix(to, source+string(filepath.Separator))):
			return fs.SkipDir
		case leftOut:
			return nil
		case entry.IsDir():
			return os.Mkdir(target, 0o755)
		}
		info, err := os.Stat(source)
		if err != nil {
			return err
		}
		if !info.Mode().IsRegular() {
			return fmt.Errorf("%s is neither a file nor a link to one", source)
		}
		return copyFile(source, target, 0o644|info.Mode()&0o111) // Lambda's user is not the files' owner.
	})
}

func copyFile(from, to string, mode fs.FileMode) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, content, mode), os.Chmod(to, mode))
}

func isFile(dir, name string) bool {
	info, err := os.Stat(filepath.Join(dir, name))
	return err == nil && info.Mode().IsRegular()
}

func runIn(dir, name string, args ...string) error {
	command := exec.Command(name, args...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}
