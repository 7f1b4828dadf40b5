// Package project reads a project file, which declares a project's limits, schedules
// and hooks, and makes a service match it. It is what "errand apply" runs.
package project

import (
	"errors"
	"fmt"
	_ "time/tzdata" // A file must be read alike on a machine with no zone database.

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/field"
	"github.com/errand/errand/shared/task"
)

// MaxFileBytes bounds a project file.
const MaxFileBytes = 16 << 20

// File is a project file that Read has checked.
type File struct {
	// Project is the name under which the service remembers what the file declared. If it is empty, an apply removes nothing.
	Project string
	// Queues and Workers describe the stack, in the file's order. An apply does not use them.
	Queues  []Queue
	Workers []Worker

	// declared holds the entries of the sections, in the file's order.
	declared []declaration
}

// Read checks a project file, in UTF-8 or with a byte-order mark. The error
// joins a *task.Problem for each entry that is wrong, which points into the file.
func Read(text []byte) (*File, error) {
	if len(text) > MaxFileBytes {
		return nil, task.ErrTooLarge.Problemf("the file is %d bytes long, over the limit of %d", len(text), MaxFileBytes)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, err
	}
	f := &File{}
	var problems []error
	if err := canon.Read(text, func(r *canon.Reader) {
		for name := range r.Object() {
			switch name {
			case "$schema":
				r.Text()
			case "project":
				f.Project = r.Text()
				r.Check(field.Name(name, f.Project))
			case "queues":
				f.readQueues(r)
			case "workers":
				f.readWorkers(r)
			default:
				problems = append(problems, f.readSection(r, name)...)
			}
		}
		r.Check(f.checkWorkersQueues())
	}); err != nil {
		pointer, detail := canon.Explain(err)
		problems = append(problems, task.ErrInvalidInput.Problemf("%s", detail).At(pointer))
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	return f, nil
}

// readSection reads the section that is called name, and returns the problems of its entries.
func (f *File) readSection(r *canon.Reader, name string) (problems []error) {
	for _, s := range sections {
		if s.kind()+"s" != name {
			continue
		}
		for name := range r.Object() {
			body := r.Raw()
			if body == nil {
				break // The reader has met a syntax error, and reports it.
			}
			d, err := s.read(name, body)
			if f.declared = append(f.declared, d); err != nil {
				problems = append(problems, Ref{Kind: s.kind(), Name: name}.blame(err))
			}
		}
		return problems
	}
	r.Unknown()
	return nil
}

// Ref names a limit, a schedule or a hook.
type Ref struct {
	// Kind is "limit", "schedule" or "hook".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// TenantID and Namespace are set for a schedule.
	TenantID  string `json:"tenant_id,omitzero"`
	Namespace string `json:"namespace,omitzero"`
}

func (r Ref) String() string {
	if r.TenantID == "" {
		return r.Kind + " " + r.Name
	}
	return fmt.Sprintf("%s %s (%s/%s)", r.Kind, r.Name, r.TenantID, r.Namespace)
}

// blame makes a problem point at the entry in the file. Any other error is returned as it is.
func (r Ref) blame(err error) error {
	if problem, refused := errors.AsType[*task.Problem](err); refused {
		return problem.At(string(jsontext.Pointer("/" + r.Kind + "s").AppendToken(r.Name)))
	}
	return err
}
