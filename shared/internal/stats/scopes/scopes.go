// Package scopes keeps the directory of the tenants and namespaces that have tasks or pipelines. The change feed
// fills it. Lists are stored by scope, so a search across scopes walks this directory.
package scopes

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const (
	// partition and separator are part of the stored format. No name holds a control, so keys sort by tenant and then by namespace.
	partition = "scopes"
	separator = "\x01"

	// refreshEvery is how often a busy scope's record is written.
	refreshEvery = 10 * time.Minute
	// forgetAfter is how long an empty scope must have been idle for its record to go. It is far longer than an index lags.
	forgetAfter  = 24 * time.Hour
	cachedScopes = 16_384
	// maxPage bounds a page, each of whose idle scopes takes two lists to check.
	maxPage = 100
)

// Activity is when a scope was last seen in use.
type Activity struct {
	At record.Time `json:"at"`
	// TaskAt counts only tasks. A task is kept for the retention period, so a scope with a recent one needs no check.
	TaskAt record.Time `json:"task_at,omitzero"`
}

// covers reports whether storing other would add nothing that is worth a write.
func (a Activity) covers(other Activity) bool {
	return other.At < a.At.Add(refreshEvery) && other.TaskAt < a.TaskAt.Add(refreshEvery)
}

// Merge returns the later of each time.
func (a Activity) Merge(other Activity) Activity {
	return Activity{At: max(a.At, other.At), TaskAt: max(a.TaskAt, other.TaskAt)}
}

// entry is the record of one scope, whose names are in its key.
type entry struct {
	Activity
	// EmptyAt is when the scope was found idle and empty. The store then drops the record.
	EmptyAt record.Time    `json:"empty,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

func (e *entry) place() durable.Placement { return durable.Placement{TTL: e.EmptyAt.UTC()} }

// Directory is one process's access to the scopes of a deployment.
type Directory struct {
	backend   *durable.Backend
	tasks     *tasks.Service
	pipelines *pipelines.Service
	entries   durable.Table[entry]
	// noted holds what this process knows to be stored.
	noted durable.Cache[tasks.Scope, Activity]
}

// New does no I/O.
func New(b *durable.Backend, t *tasks.Service, p *pipelines.Service) *Directory {
	d := &Directory{backend: b, tasks: t, pipelines: p, entries: durable.Register(b, durable.Kind[entry]{Place: (*entry).place})}
	d.noted = durable.NewCache[tasks.Scope, Activity](cachedScopes)
	return d
}

func keyOf(scope tasks.Scope) port.Key {
	return port.Key{Partition: partition, Sort: scope.TenantID + separator + scope.Namespace}
}

func scopeOf(key port.Key) tasks.Scope {
	tenantID, namespace, _ := strings.Cut(key.Sort, separator)
	return tasks.Scope{TenantID: tenantID, Namespace: namespace}
}

// Note records that a scope is in use. It is safe to repeat.
func (d *Directory) Note(ctx context.Context, scope tasks.Scope, seen Activity) error {
	if known, _ := d.noted.Get(scope); known.covers(seen) {
		return nil
	}
	c, err := d.entries.Change(ctx, keyOf(scope), func(e *entry, _ bool) (record.Change, error) {
		if e.covers(seen) {
			return record.Change{}, nil
		}
		e.Activity, e.EmptyAt = e.Merge(seen), 0
		return record.Write(), nil
	})
	if err == nil && c.Value != nil {
		d.noted.Add(scope, c.Value.Activity)
	}
	return err
}

// read returns up to limit records of the scopes within a wider one, after the cursor. next is nil at the end.
func (d *Directory) read(ctx context.Context, within tasks.Scope, cursor string, limit int) (_ []port.Record, next *string, err error) {
	after, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || !utf8.Valid(after) || len(after) > port.MaxSortBytes {
		return nil, nil, durable.BadCursor()
	}
	if within.Namespace != "" {
		found, err := d.backend.Ports.Store.GetMany(ctx, []port.Key{keyOf(within)})
		if err != nil || found[0].Revision == port.Absent {
			return nil, nil, err
		}
		return found, nil, nil
	}
	span := port.Span{Partition: partition, After: string(after), Limit: limit + 1}
	if within.TenantID != "" {
		span.After, span.Before = max(span.After, within.TenantID+separator), within.TenantID+"\x02"
	}
	records, err := d.backend.Ports.Store.Range(ctx, span)
	if len(records) > limit {
		records, next = records[:limit], new(base64.RawURLEncoding.EncodeToString([]byte(records[limit-1].Key.Sort)))
	}
	return records, next, err
}

// List returns the scopes within a wider one that have tasks or pipelines, by name.
func (d *Directory) List(ctx context.Context, within tasks.Scope, paging tasks.Paging) (page request.Page[task.Scope], err error) {
	records, next, err := d.read(ctx, within, paging.Cursor, min(cmp.Or(paging.Limit, maxPage), maxPage))
	if err != nil {
		return page, err
	}
	found := make([]task.Scope, len(records))
	err = d.backend.Each(ctx, len(records), func(i int) error {
		stored, err := d.entries.Decode(records[i])
		if err != nil || stored.Value.EmptyAt != 0 {
			return err
		}
		scope := scopeOf(stored.Key)
		switch inUse, err := d.inUse(ctx, scope, stored.Value.Activity); {
		case err != nil:
			return err
		case inUse:
			found[i] = task.Scope{TenantID: scope.TenantID, Namespace: scope.Namespace, ActiveAt: stored.Value.At.UTC()}
		default:
			return d.forget(ctx, stored)
		}
		return nil
	})
	page.Items, page.NextCursor = slices.DeleteFunc(found, func(s task.Scope) bool { return s.TenantID == "" }), next
	return page, err
}

// forget lets the record of an empty scope expire, if it has been idle for long enough.
func (d *Directory) forget(ctx context.Context, stored durable.Stored[entry]) error {
	_, err := d.entries.Commit(ctx, stored, durable.IfExists(func(e *entry) record.Change {
		now := d.backend.Moment().Now
		if now < e.At.Add(forgetAfter) {
			return record.Change{}
		}
		e.EmptyAt = now
		return record.Write()
	}))
	return err
}

// inUse reports whether a scope still has a task or a pipeline.
func (d *Directory) inUse(ctx context.Context, scope tasks.Scope, last Activity) (bool, error) {
	if d.backend.Moment().Now < last.TaskAt.Add(d.backend.Retention) {
		return true, nil
	}
	listed, err := d.pipelines.List(ctx, pipelines.Scope{TenantID: scope.TenantID, Namespace: scope.Namespace}, 1, "")
	if err != nil || len(listed.Items) > 0 {
		return err == nil, err
	}
	// Expired tasks stay in the list for some days. If they fill a page, one that is kept may be behind them.
	found, next, err := d.tasks.Find(ctx, tasks.Filter{Scope: scope}, tasks.Paging{})
	return len(found) > 0 || next != nil, err
}
