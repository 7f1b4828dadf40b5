package task

import "time"

// GroupBy says how statistics are divided into series.
type GroupBy string

// The ways to divide statistics. The empty one gives a single series.
const (
	ByQueue   GroupBy = "queue"
	ByProgram GroupBy = "program"
	ByTenant  GroupBy = "tenant"
)

// Stats is what happened from Since to just before Until, in intervals of StepMS.
type Stats struct {
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until"`
	StepMS  int64     `json:"step_ms"`
	GroupBy GroupBy   `json:"group_by,omitzero"`
	// Total covers every series and the whole period.
	Total Figures `json:"total"`
	// Series has the busiest first.
	Series []Series `json:"series"`
}

// Series is the statistics of one queue, program or tenant, or of everything.
type Series struct {
	// Key is the queue's name, the program's id or the tenant's id. It is empty without
	// GroupBy, and for the series that sums those for which the reply has no room.
	Key   string  `json:"key"`
	Total Figures `json:"total"`
	// Intervals has every interval of the period, oldest first.
	Intervals []Interval `json:"intervals"`
}

// Interval is the figures of one step of a Series.
type Interval struct {
	Start time.Time `json:"start"`
	Figures
}

// Figures counts what happened in some period.
type Figures struct {
	Submitted int64 `json:"submitted"`
	Succeeded int64 `json:"succeeded"`
	Failed    int64 `json:"failed"`
	Cancelled int64 `json:"cancelled"`
	// Retried counts the failed attempts that another will follow, and operators' retries.
	Retried int64 `json:"retried"`
	// WaitMS is how long the attempts that began had waited for a worker. It is nil if none began.
	WaitMS *Percentiles `json:"wait_ms,omitzero"`
	// RunMS is how long the attempts that ended had run. It is nil if none ended.
	RunMS *Percentiles `json:"run_ms,omitzero"`
}

// Percentiles describes Count measurements. Each percentile is within 2% of the true one.
type Percentiles struct {
	Count int64   `json:"count"`
	P50   float64 `json:"p50"`
	P95   float64 `json:"p95"`
	P99   float64 `json:"p99"`
}

// FailureGroup is the failed tasks of one program whose errors differ only in their ids and numbers.
type FailureGroup struct {
	// Group selects the group's tasks in a Filter. It is empty for the entry that sums the groups for which there was no room.
	Group string `json:"group"`
	// Program is the program's id.
	Program string      `json:"program"`
	Code    FailureCode `json:"code"`
	// Pattern is the first line of the error's text, with ids and numbers masked.
	Pattern string `json:"pattern"`
	// Count is the tasks that failed in the period and have not been retried since.
	Count     int64          `json:"count"`
	FirstSeen time.Time      `json:"first_seen"`
	LastSeen  time.Time      `json:"last_seen"`
	Example   FailureExample `json:"example,omitzero"`
}

// FailureExample is the latest failure of a group.
type FailureExample struct {
	TaskID    string `json:"task_id"`
	TenantID  string `json:"tenant_id"`
	Namespace string `json:"namespace"`
	// Message is the start of the error's text.
	Message string `json:"message"`
}

// Scope is a tenant's namespace that has tasks or pipelines.
type Scope struct {
	TenantID  string `json:"tenant_id"`
	Namespace string `json:"namespace"`
	// ActiveAt is when something in it last changed, to within ten minutes.
	ActiveAt time.Time `json:"active_at"`
}
