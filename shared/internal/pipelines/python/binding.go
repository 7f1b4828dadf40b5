// Package python runs process functions that are written in Python. It checks
// the code against the manifest, and keeps interpreters as child processes.
package python

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/errand/errand/shared/process"
)

const (
	defaultFunction    = "handle"
	defaultInterpreter = "python3"
	defaultExecutable  = "bin/python3"
)

// ErrChanged is in the error for code that is not what its manifest binds.
var ErrChanged = errors.New("has changed since the manifest was bound")

// Code is worker.PythonCode, where its fields are explained.
type Code struct {
	File, Function       string
	Interpreter, Runtime string
	ImportRoots          []string
	Output               io.Writer
}

func (c Code) module() string { return strings.TrimSuffix(filepath.Base(c.File), ".py") }

func (c Code) roots() []string { return append([]string{filepath.Dir(c.File)}, c.ImportRoots...) }

// withDefaults fills in the empty fields, from the manifest's environment if pinned is not nil.
func (c Code) withDefaults(pinned *process.PythonEnvironment) Code {
	if pinned != nil {
		_, function, _ := strings.Cut(pinned.Handler, ":")
		c.Function, c.Interpreter = cmp.Or(c.Function, function), cmp.Or(c.Interpreter, pinned.Executable)
	}
	if c.Runtime != "" {
		c.Interpreter = cmp.Or(c.Interpreter, defaultExecutable)
	}
	c.Function, c.Interpreter = cmp.Or(c.Function, defaultFunction), cmp.Or(c.Interpreter, defaultInterpreter)
	if c.Output == nil {
		c.Output = os.Stderr
	}
	return c
}

// snapshot is the code as it was on disk at one moment.
type snapshot struct {
	Code
	source []byte
	digest string
	// The trees are read only if there is a Runtime.
	runtime tree
	imports []tree
}

func (c Code) read() (s snapshot, err error) {
	s.Code = c
	if filepath.Ext(c.File) != ".py" {
		return s, fmt.Errorf("the handler's file %q must end in .py", c.File)
	}
	if s.source, err = os.ReadFile(c.File); err != nil {
		return s, err
	}
	sum := sha256.Sum256(s.source)
	s.digest = hex.EncodeToString(sum[:])
	if c.Runtime == "" {
		return s, nil
	}
	for _, root := range c.roots() {
		t, err := readTree(root)
		if err != nil {
			return s, err
		}
		s.imports = append(s.imports, t)
	}
	s.runtime, err = readTree(c.Runtime)
	return s, err
}

func (s snapshot) environment() *process.PythonEnvironment {
	if s.Runtime == "" {
		return nil
	}
	e := &process.PythonEnvironment{Executable: s.Interpreter, Handler: s.module() + ":" + s.Function, RuntimeSHA256: s.runtime.digest}
	for _, t := range s.imports {
		e.ImportRootsSHA256 = append(e.ImportRootsSHA256, t.digest)
	}
	return e
}

// Bind returns d with the runtime, the digest and the environment of the code. It runs none of it.
func Bind(d process.ProcessFunctionDescriptor, code Code) (process.ProcessFunctionDescriptor, error) {
	s, err := code.withDefaults(nil).read()
	if err != nil {
		return d, err
	}
	d.Runtime, d.ImplementationDigest, d.PythonEnvironment = process.RuntimePython, s.digest, s.environment()
	if err := d.Validate(); err != nil || s.Runtime == "" {
		return d, err
	}
	if _, err := os.Stat(filepath.Join(s.Runtime, s.Interpreter)); err != nil {
		return d, fmt.Errorf("the runtime tree has no interpreter: %w", err)
	}
	return d, nil
}

// check returns an error for the first way in which the code differs from the manifest d.
func (s snapshot) check(d *process.ProcessFunctionDescriptor) error {
	if want := strings.ToLower(d.ImplementationDigest); s.digest != want {
		return fmt.Errorf("the handler %s %w: its SHA-256 is %s, and the manifest has %s", s.File, ErrChanged, s.digest, want)
	}
	got, want := s.environment(), d.PythonEnvironment
	switch {
	case got == nil && want == nil:
		return nil
	case got == nil:
		return errors.New("the manifest has a python_environment, and no runtime tree was given to check against it")
	case want == nil:
		return errors.New("a runtime tree was given, and the manifest has no python_environment to check it against")
	case got.Handler != want.Handler:
		return fmt.Errorf("the manifest binds the handler %s, not %s", want.Handler, got.Handler)
	case got.Executable != want.Executable:
		return fmt.Errorf("the manifest binds the interpreter %s, not %s", want.Executable, got.Executable)
	case len(s.imports) != len(want.ImportRootsSHA256):
		return fmt.Errorf("the manifest binds %d import roots, not %d: %q", len(want.ImportRootsSHA256), len(s.imports), s.roots())
	}
	for i, t := range s.imports {
		if err := t.check("import root", want.ImportRootsSHA256[i]); err != nil {
			return err
		}
	}
	return s.runtime.check("runtime tree", want.RuntimeSHA256)
}
