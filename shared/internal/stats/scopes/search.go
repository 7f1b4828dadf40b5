package scopes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// scopesPerSearch is how many scopes' lists one page merges. Each takes 16 queries.
const scopesPerSearch = 16

// Search is one page of a search for tasks.
type Search struct {
	// Filter and Paging are what to ask of tasks.Service.
	Filter tasks.Filter
	Paging tasks.Paging

	across bool
	// group and nextGroup are the directory's cursors for this page's scopes and for those after them.
	group     string
	nextGroup *string
}

// Plan prepares one page of a search. A filter that spans scopes takes them 16 at a time, by name, and finds the newest
// first within each 16. Its cursor is the directory's, a full stop, and the lists'. The filter's own Within are searched with the first 16.
func (d *Directory) Plan(ctx context.Context, filter tasks.Filter, paging tasks.Paging) (Search, error) {
	search := Search{Filter: filter, Paging: paging, across: filter.NeedsScopes()}
	if !search.across {
		return search, nil
	}
	if search.group, search.Paging.Cursor, _ = strings.Cut(paging.Cursor, "."); search.group != "" {
		search.Filter.Within = nil
	}
	records, next, err := d.read(ctx, filter.Scope, search.group, scopesPerSearch)
	search.Filter.Within, search.nextGroup = slices.Clone(search.Filter.Within), next
	for _, record := range records {
		search.Filter.Within = append(search.Filter.Within, scopeOf(record.Key))
	}
	return search, err
}

// Next turns the cursor that tasks.Service returned for the page into that of the whole search. Nil is the end.
func (s Search) Next(cursor *string) *string {
	switch {
	case !s.across:
		return cursor
	case cursor != nil:
		return new(s.group + "." + *cursor)
	default:
		return s.nextGroup
	}
}

// Tasks is tasks.Service.List for any filter.
func (d *Directory) Tasks(ctx context.Context, filter tasks.Filter, paging tasks.Paging) (page request.Page[task.Task], err error) {
	search, err := d.Plan(ctx, filter, paging)
	if err != nil {
		return page, err
	}
	page, err = d.tasks.List(ctx, search.Filter, search.Paging)
	page.NextCursor = search.Next(page.NextCursor)
	return page, err
}

// Pipelines finds the pipelines with a state id in the scopes within a wider one. They have no manifests.
func (d *Directory) Pipelines(
	ctx context.Context, within tasks.Scope, stateID string, paging tasks.Paging,
) (page request.Page[process.Pipeline], err error) {
	scopes := []tasks.Scope{within}
	if within.Namespace == "" {
		var records []port.Record
		if records, page.NextCursor, err = d.read(ctx, within, paging.Cursor, min(cmp.Or(paging.Limit, maxPage), maxPage)); err != nil {
			return page, err
		}
		scopes = make([]tasks.Scope, len(records))
		for i, record := range records {
			scopes[i] = scopeOf(record.Key)
		}
	}
	found := make([]process.Pipeline, len(scopes))
	err = d.backend.Each(ctx, len(scopes), func(i int) (err error) {
		found[i], err = d.pipelines.Get(ctx, pipelines.Scope{}, identity.OfPipeline(scopes[i].TenantID, scopes[i].Namespace, stateID))
		if found[i].Manifest = nil; errors.Is(err, task.ErrNotFound) {
			return nil
		}
		return err
	})
	page.Items = slices.DeleteFunc(found, func(p process.Pipeline) bool { return p.PipelineID == "" })
	return page, err
}
