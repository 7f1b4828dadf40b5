package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"net/http"
	"net/url"
	"time"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// Selection narrows statistics or failure groups. The zero value is all that the token may see.
type Selection struct {
	TenantID, Namespace string
	Queue               string
	// Program is a program's id.
	Program string
	// Until defaults to now. Since defaults to an hour before it for Stats, and to a day before it for Failures.
	Since, Until time.Time
}

func (s Selection) query() url.Values {
	return Filter{TenantID: s.TenantID, Namespace: s.Namespace, Queue: s.Queue, Program: s.Program, Since: s.Since, Until: s.Until}.query()
}

func (f Filter) query() url.Values {
	query := url.Values{}
	for name, text := range map[string]string{
		"tenant_id": f.TenantID, "namespace": f.Namespace, "queue": f.Queue, "state": string(f.State), "idempotency_key": f.IdempotencyKey,
		"program": f.Program, "parent_id": f.ParentID, "schedule": f.Schedule, "group": f.Group, "id_prefix": f.IDPrefix,
	} {
		setQuery(query, name, text)
	}
	for name, at := range map[string]time.Time{"since": f.Since, "until": f.Until, "ended_since": f.EndedSince, "ended_until": f.EndedUntil} {
		if !at.IsZero() {
			query.Set(name, at.UTC().Format(time.RFC3339Nano))
		}
	}
	if f.CorrelationKey != nil {
		query.Set("correlation_key", *f.CorrelationKey)
	}
	if f.FailedMembers {
		query.Set("failed_members", "true")
	}
	return query
}

// StatsOptions asks for statistics. The zero value is the last hour of all tasks, as one series.
type StatsOptions struct {
	Selection
	// Step is the length of an interval, in whole minutes. The default suits the period.
	Step    time.Duration
	GroupBy task.GroupBy
	// Members counts the members of fan-outs as well as tasks.
	Members bool
}

// Stats returns what happened in each interval of a period. It fails with task.ErrStatsOff if the deployment keeps no statistics.
func (c *Client) Stats(ctx context.Context, options StatsOptions) (task.Stats, error) {
	query := options.query()
	setQuery(query, "group_by", string(options.GroupBy))
	if options.Step != 0 {
		query.Set("step", options.Step.String())
	}
	if options.Members {
		query.Set("members", "true")
	}
	stats, _, err := fetch(ctx, c, get("/v1/stats", query), func(s task.Stats) bool { return s.StepMS > 0 })
	return stats, err
}

// Failures yields the groups of the tasks that failed in a period and are still failed, largest first.
func (c *Client) Failures(ctx context.Context, selection Selection) iter.Seq2[task.FailureGroup, error] {
	return each[task.FailureGroup](ctx, c, get("/v1/failures", selection.query()))
}

// Scopes yields the tenants and namespaces that the token may see and that have tasks or pipelines, by name.
func (c *Client) Scopes(ctx context.Context) iter.Seq2[task.Scope, error] {
	return each[task.Scope](ctx, c, get("/v1/scopes", nil))
}

// WhoAmI returns the token's role and scope.
func (c *Client) WhoAmI(ctx context.Context) (task.Grant, error) {
	grant, _, err := fetch(ctx, c, get("/v1/whoami", nil), func(g task.Grant) bool { return g.Role != "" })
	return grant, err
}

// FindPipelines yields the pipelines that have a state id, without their manifests.
// If tenantID is empty, it searches all that the token may see.
func (c *Client) FindPipelines(ctx context.Context, tenantID, stateID string) iter.Seq2[process.Pipeline, error] {
	query := url.Values{"pipeline_state_id": {stateID}}
	setQuery(query, "tenant_id", tenantID)
	return each[process.Pipeline](ctx, c, get("/v1/pipelines", query))
}

// CountOperation says how many tasks an operation would touch, and changes nothing.
func (c *Client) CountOperation(ctx context.Context, op task.Operation) (task.OperationCount, error) {
	count, _, err := fetch[task.OperationCount](ctx, c, post("/v1/operations", request.OperationBody{Operation: op, DryRun: true}), nil)
	return count, err
}

// StartOperation starts a bulk operation, and returns its task: Follow shows its progress, Cancel
// stops it, and its result is a task.OperationResult. A repeat with the same key finds the same
// operation. If the key is empty, the call makes one up, so that its own repeats are safe.
func (c *Client) StartOperation(ctx context.Context, op task.Operation, idempotencyKey string) (task.Task, error) {
	start := post("/v1/operations", request.OperationBody{Operation: op}).withKey(cmp.Or(idempotencyKey, rand.Text()))
	started, _, err := fetch(ctx, c, start, isTask)
	return started, err
}

// Operations yields the tasks of the bulk operations that the token may see. The data of each is its task.Operation.
func (c *Client) Operations(ctx context.Context) iter.Seq2[task.Task, error] {
	return each[task.Task](ctx, c, get("/v1/operations", nil))
}

type traceparentKey struct{}

// WithTraceparent returns a context whose requests carry a W3C traceparent header. The handler of a task that is submitted
// with it gets the header as the label task.LabelTraceparent. An HTTP client that OpenTelemetry instruments needs no such call.
func WithTraceparent(ctx context.Context, traceparent string) context.Context {
	return context.WithValue(ctx, traceparentKey{}, traceparent)
}

func addTraceparent(r *http.Request) {
	if traceparent, _ := r.Context().Value(traceparentKey{}).(string); traceparent != "" {
		r.Header.Set("Traceparent", traceparent)
	}
}
