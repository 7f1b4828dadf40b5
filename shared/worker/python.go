package worker

import (
	"context"
	"io"

	"github.com/errand/errand/shared/internal/pipelines/python"
	"github.com/errand/errand/shared/process"
)

// ErrPythonChanged matches the error for Python code that differs from the digest in its manifest.
var ErrPythonChanged = python.ErrChanged

// PythonCode says where a process function's Python code is.
type PythonCode struct {
	// File is the handler's .py file, and is required.
	File string
	// Function defaults to the one in the manifest's python_environment, or else to "handle".
	Function string
	// Interpreter defaults to "python3" on the PATH. With a Runtime it is a path
	// within it, and defaults to the manifest's, or else to "bin/python3".
	Interpreter string
	// Runtime is a folder that holds a whole Python installation, without links.
	// With it, the manifest pins that folder and the import roots. Without it, only
	// File is pinned, and what File imports can change unnoticed.
	Runtime string
	// ImportRoots are searched for modules after File's folder, which is always the first root.
	ImportRoots []string
	// Output gets what the handler prints, and must be safe for concurrent use. Default os.Stderr.
	Output io.Writer
}

// Bind returns the descriptor with the runtime, the digest and the environment
// filled in from the files as they are now. It runs none of the code.
func (c PythonCode) Bind(descriptor process.ProcessFunctionDescriptor) (process.ProcessFunctionDescriptor, error) {
	return python.Bind(descriptor, python.Code(c))
}

// ProcessPython is Process for a function in Python. It checks the code against
// the descriptor and loads it in a child process, within ctx. An interpreter that
// dies is replaced, after the same checks. Call stop once the worker has stopped.
func (w *Worker) ProcessPython(
	ctx context.Context, descriptor process.ProcessFunctionDescriptor, code PythonCode,
) (stop func(), err error) {
	supervisor, err := python.Start(ctx, descriptor, python.Code(code))
	if err != nil {
		return nil, err
	}
	w.Process(process.Function{Descriptor: descriptor, Handler: supervisor.Handle})
	return supervisor.Close, nil
}
