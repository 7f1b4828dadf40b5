package project

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

// parallelRequests is how many entries a plan looks up at once.
const parallelRequests = 8

// Action is what an apply does with one limit, schedule or hook.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Remove Action = "remove"
	// Keep leaves something as it is.
	Keep Action = "keep"
)

// Change is one line of a plan.
type Change struct {
	Action Action `json:"action"`
	Ref
	// Fields is set for Create and Update.
	Fields []FieldChange `json:"fields,omitzero"`
	// Note is a sentence for the plan's reader, such as that something stays paused.
	Note string `json:"note,omitzero"`
	// Secret is set by Apply for a new hook that signs its requests. It cannot be read again.
	Secret string `json:"secret,omitzero"`

	do func(context.Context) (secret string, err error)
}

// Plan is what would make a service match a file.
type Plan struct {
	// Changes has a line for each entry of the file, and then one for each thing that the project made and the file no longer has.
	Changes []Change
}

// Plan compares the file with a service, and has the service check each change. It changes
// nothing. If the service would refuse some entries, the error joins a *task.Problem for each.
func (f *File) Plan(ctx context.Context, c *client.Client) (*Plan, error) {
	var changes, removals []Change
	var problems []error
	for _, s := range sections {
		declared := slices.DeleteFunc(slices.Clone(f.declared), func(d declaration) bool { return d.ref().Kind != s.kind() })
		if len(declared) == 0 && f.Project == "" {
			continue
		}
		present, err := s.list(ctx, c, f.Project)
		if len(declared) == 0 && errors.Is(err, task.ErrForbidden) {
			continue // A client's token may apply a file that has only schedules.
		}
		if err != nil {
			return nil, fmt.Errorf("list the %ss: %w", s.kind(), err)
		}
		planned, refusals, err := f.planEntries(ctx, c, declared)
		if err != nil {
			return nil, err
		}
		changes, removals = append(changes, planned...), append(removals, f.planRemovals(c, s, declared, present)...)
		problems = append(problems, refusals...)
		if total := len(present) + (&Plan{planned}).Count(Create); s.most() > 0 && total > s.most() {
			problems = append(problems, task.ErrConflict.Problemf("the deployment would have %d %ss before any is removed, and may have %d",
				total, s.kind(), s.most()).At("/"+s.kind()+"s"))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	slices.Reverse(removals) // A schedule goes before the limits that bind its tasks.
	return &Plan{append(changes, removals...)}, nil
}

// planEntries returns a change for each entry. An entry that the service would refuse has a refusal instead, and err is any other failure.
func (f *File) planEntries(ctx context.Context, c *client.Client, declared []declaration) (changes []Change, refusals []error, err error) {
	changes, refusals = make([]Change, len(declared)), make([]error, len(declared))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, d := range declared {
		group.Go(func() (err error) {
			changes[i], err = f.planEntry(ctx, c, d)
			if problem, refused := errors.AsType[*task.Problem](err); refused && problem.Code != task.ErrUnauthenticated {
				refusals[i], err = d.ref().blame(err), nil
			}
			return err
		})
	}
	return changes, refusals, group.Wait()
}

func (f *File) planEntry(ctx context.Context, c *client.Client, d declaration) (Change, error) {
	compared, err := d.compare(ctx, c, f.Project)
	if err != nil {
		return Change{}, err
	}
	if compared.project != "" && compared.project != f.Project {
		return Change{}, task.ErrConflict.Problemf("the %s belongs to the project %q; take it out of that project's file first",
			d.ref(), compared.project)
	}
	change := Change{Action: Update, Ref: d.ref(), Fields: compared.want.changesFrom(compared.have), Note: compared.note, do: compared.put}
	switch {
	case compared.have == nil:
		change.Action = Create
	case len(change.Fields) == 0:
		change.Action = Keep
		return change, nil
	}
	return change, compared.check(ctx)
}

func (f *File) planRemovals(c *client.Client, s section, declared []declaration, present []existing) (removals []Change) {
	inFile := map[Ref]bool{}
	for _, d := range declared {
		inFile[d.ref()] = true
	}
	for _, e := range present {
		switch {
		case f.Project == "" || e.project != f.Project || inFile[e.Ref]:
		case e.keep != "":
			removals = append(removals, Change{Action: Keep, Ref: e.Ref, Note: e.keep})
		default:
			removals = append(removals, Change{Action: Remove, Ref: e.Ref, do: func(ctx context.Context) (string, error) {
				if err := s.remove(ctx, c, e.Ref, f.Project); !errors.Is(err, task.ErrNotFound) {
					return "", err
				}
				return "", nil
			}})
		}
	}
	return removals
}

// Count returns how many of the plan's changes have an action.
func (p *Plan) Count(action Action) (count int) {
	for _, change := range p.Changes {
		if change.Action == action {
			count++
		}
	}
	return count
}

// Apply makes the changes in order, and calls done, unless it is nil, after each. It stops at
// the first that fails, as when the service cannot be reached. A new plan then has the rest.
func (p *Plan) Apply(ctx context.Context, done func(Change)) (err error) {
	for _, change := range p.Changes {
		if change.Action == Keep {
			continue
		}
		if change.Secret, err = change.do(ctx); err != nil {
			return fmt.Errorf("%s the %s: %w", change.Action, change.Ref, err)
		}
		if done != nil {
			done(change)
		}
	}
	return nil
}
