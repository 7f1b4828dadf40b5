package project

import (
	"context"

	"github.com/errand/errand/shared/client"
)

// sections are in the order in which they are applied, so that a new schedule's first task meets the file's limits and hooks.
var sections = []section{limits{}, hooks{}, schedules{}}

// section is one kind of thing that a project file declares.
type section interface {
	// kind is the Kind of its Refs. The section's name in the file is the plural.
	kind() string
	// read checks one entry of the section. The error is a *task.Problem.
	read(name string, body []byte) (declaration, error)
	// list returns what the service has of this kind: all that the project made, and perhaps more.
	list(ctx context.Context, c *client.Client, project string) ([]existing, error)
	// most is how many a deployment may have, if list returns them all. Otherwise it is zero.
	most() int
	remove(ctx context.Context, c *client.Client, ref Ref, project string) error
}

// declaration is one entry of a section.
type declaration interface {
	ref() Ref
	// compare reads what the service has under the entry's name.
	compare(ctx context.Context, c *client.Client, project string) (comparison, error)
}

// existing is something that the service has.
type existing struct {
	Ref
	project string
	// keep says why an apply must not remove it. It is usually empty.
	keep string
}

// comparison is what the service has beside what the file wants.
type comparison struct {
	// have is nil if the service has nothing under the name. Otherwise project is the one that made it, if any.
	have, want fields
	project    string
	// note is for the plan's reader.
	note string
	// check asks the service whether it would take put, and stores nothing. put returns the secret of a new hook.
	check func(context.Context) error
	put   func(context.Context) (secret string, err error)
}
