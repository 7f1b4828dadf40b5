package limits

import (
	"context"
	"errors"
	"reflect"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/task"
)

func notFound(name string) error { return task.ErrNotFound.Problemf("there is no limit %q", name) }

func view(d *durable.Declared[declaration]) task.NamedLimit {
	return task.NamedLimit{Name: d.Name, Limit: d.Value.Limit, UpdatedAt: d.UpdatedAt.UTC()}
}

// Put declares a limit or replaces it. The name and the limit must have come through package request.
func (s *Service) Put(ctx context.Context, name string, limit task.Limit) (_ task.NamedLimit, created bool, err error) {
	declared, err := s.change(ctx, name, func(old *declaration) (*declaration, error) {
		created = created || old == nil
		return s.replace(name, old, limit)
	})
	if err != nil {
		return task.NamedLimit{}, false, err
	}
	return view(declared), created, nil
}

// Check returns the error that Put would, and stores nothing.
func (s *Service) Check(ctx context.Context, name string, limit task.Limit) error {
	set, old, err := s.readForChange(ctx, name)
	if err != nil {
		return err
	}
	if _, err := s.replace(name, old, limit); err != nil || old != nil {
		return err
	}
	return s.declared.CheckRoom(set)
}

// replace returns what a Put makes of a declaration, which is nil if there is none yet.
func (s *Service) replace(name string, old *declaration, limit task.Limit) (*declaration, error) {
	if limit.Match.Queue != "" {
		_, err := s.backend.Queue(limit.Match.Queue)
		if problem, unknown := errors.AsType[*task.Problem](err); unknown {
			return nil, problem.At("/match")
		}
	}
	if old != nil && old.Paused && limit.Project != "" {
		if !reflect.DeepEqual(old.Match, limit.Match) {
			const why = "the limit %q is paused, and a project may not change what a pause matches; resume it first"
			return nil, task.ErrConflict.Problemf(why, name).At("/match")
		}
		limit.Paused = true
	}
	return &declaration{Limit: limit}, nil
}

// Resume lifts a limit's pause, and deletes a limit that is nothing else. It does nothing if there is no such pause.
func (s *Service) Resume(ctx context.Context, name string) error {
	_, err := s.change(ctx, name, func(old *declaration) (*declaration, error) {
		if old == nil || !hasKeys(&old.Limit) {
			return nil, nil
		}
		next := *old
		next.Paused = false
		return &next, nil
	})
	return err
}

// readForChange returns the declarations, and the one with this name or nil.
func (s *Service) readForChange(ctx context.Context, name string) (set *declaredSet, old *declaration, err error) {
	if err := s.backend.RequireFormat(ctx, 2, "limits"); err != nil {
		return nil, nil, err
	}
	if set, err = s.declared.Read(ctx); err == nil && set.Find(name) != nil {
		old = &set.Find(name).Value
	}
	return set, old, err
}

// Delete removes a limit. If project is set, it refuses one that is paused or is not that project's.
func (s *Service) Delete(ctx context.Context, name, project string) error {
	if _, err := s.Get(ctx, name); err != nil {
		return err
	}
	_, err := s.change(ctx, name, func(old *declaration) (*declaration, error) {
		switch {
		case old == nil || project == "":
			return nil, nil
		case old.Project != project:
			return nil, task.ErrConflict.Problemf("the limit %q was not made by the project %q", name, project)
		case old.Paused:
			return nil, task.ErrConflict.Problemf("the limit %q is paused, and a project may not lift a pause; resume it first", name)
		default:
			return nil, nil
		}
	})
	return err
}

// change edits a declaration, and wakes the tasks that may now start. The review is stored
// first, so that a crash cannot strand them, and again afterwards in case the change was slow.
func (s *Service) change(
	ctx context.Context, name string, edit func(*declaration) (*declaration, error),
) (*durable.Declared[declaration], error) {
	set, old, err := s.readForChange(ctx, name)
	if err != nil {
		return nil, err
	}
	next, err := edit(old)
	if err != nil {
		return nil, err
	}
	if reflect.DeepEqual(old, next) {
		return set.Find(name), nil
	}
	everyWaiter := next != nil && (old == nil || !reflect.DeepEqual(old.Match, next.Match))
	if _, err := s.beginReview(ctx, name, everyWaiter); err != nil {
		return nil, err
	}
	declared, err := s.declared.Change(ctx, name, edit)
	if err != nil {
		return nil, err
	}
	ctx, cancel := s.backend.AfterRequest(ctx)
	defer cancel()
	stored, err := s.beginReview(ctx, name, everyWaiter)
	if err == nil {
		_, err = s.sweepReview(ctx, stored)
	}
	s.leftOver(ctx, err)
	return declared, nil
}

// Get returns one limit.
func (s *Service) Get(ctx context.Context, name string) (task.NamedLimit, error) {
	set, err := s.declared.Read(ctx)
	if err != nil {
		return task.NamedLimit{}, err
	}
	if declared := set.Find(name); declared != nil {
		return view(declared), nil
	}
	return task.NamedLimit{}, notFound(name)
}

// List returns every limit, in order of name.
func (s *Service) List(ctx context.Context) ([]task.NamedLimit, error) {
	set, err := s.declared.Read(ctx)
	if err != nil {
		return nil, err
	}
	limits := make([]task.NamedLimit, len(set.Items))
	for i, declared := range set.Items {
		limits[i] = view(declared)
	}
	return limits, nil
}
