package task

import (
	"encoding/json"
	"iter"
	"time"

	"github.com/errand/errand/shared/internal/wire/field"
)

// The labels of a task that a schedule started.
const (
	// LabelSchedule is the schedule's name.
	LabelSchedule = "errand.schedule"
	// LabelScheduledFor is the tick's nominal time, in RFC 3339 and UTC: before jitter, and however late the task started.
	LabelScheduledFor = "errand.scheduled_for"
)

// ScheduleID names a schedule. Each tenant and namespace has its own names.
type ScheduleID struct {
	TenantID  string `json:"tenant_id"`
	Namespace string `json:"namespace"`
	// Name has 1 to 128 letters, digits, '.', '_' and '-'.
	Name string `json:"name"`
}

// Overlap says what a tick does if the task of an earlier tick has not ended.
type Overlap string

// The overlap policies.
const (
	OverlapSkip  Overlap = "skip"  // the tick starts nothing, and is counted as skipped
	OverlapAllow Overlap = "allow" // the tick starts its task
	OverlapQueue Overlap = "queue" // one tick waits for the task to end, and further ones are skipped
)

// ScheduleSpec says when a schedule ticks and what each tick starts. It needs a Task, and either Cron or EveryMS.
type ScheduleSpec struct {
	// Cron has five fields, as in "30 2 * * MON-FRI", or is a word such as "@daily".
	Cron string `json:"cron,omitzero"`
	// TimeZone is the IANA zone of Cron, such as "Europe/Berlin". Default UTC.
	TimeZone string `json:"time_zone,omitzero"`
	// EveryMS is an interval of at least 1,000, counted from the Unix epoch.
	EveryMS int64         `json:"every_ms,omitzero"`
	Task    ScheduledTask `json:"task"`
	// Overlap defaults to OverlapSkip.
	Overlap Overlap `json:"overlap,omitzero"`
	// CatchUpMS is how old a tick may be and still run after an outage. Nil is one hour.
	CatchUpMS *int64 `json:"catch_up_ms,omitzero"`
	// JitterMS delays every tick by one fixed offset below it, so that many schedules do not start at once.
	JitterMS int64 `json:"jitter_ms,omitzero"`
	// Project is set by "errand apply", which removes the schedule when the project's file no longer has it.
	Project string `json:"project,omitzero"`
}

// Times yields the nominal times that are later than after, in the schedule's zone. It looks only at Cron, TimeZone and
// EveryMS. The error is a *Problem. A program that may run without a zone database must import time/tzdata.
func (s ScheduleSpec) Times(after time.Time) (iter.Seq[time.Time], error) {
	timetable, err := field.Timetable(s.Cron, s.TimeZone, s.EveryMS)
	if err != nil {
		return nil, invalid(err)
	}
	return timetable.After(after), nil
}

// ScheduledTask is a submission without its scope. Its fields and their defaults are those of SubmitTask.
type ScheduledTask struct {
	Queue          string  `json:"queue"`
	Program        Program `json:"program"`
	CorrelationKey *string `json:"correlation_key,omitzero"`
	// Data is required. A list of schedules leaves it out.
	Data             json.RawMessage `json:"data,omitzero"`
	RetryPolicy      RetryPolicy     `json:"retry_policy,omitzero"`
	AttemptTimeoutMS int64           `json:"attempt_timeout_ms,omitzero"`
}

// Schedule is a schedule as the service reports it, with its defaults filled in.
type Schedule struct {
	ScheduleID
	ScheduleSpec
	Paused bool `json:"paused"`
	// Next holds the next five nominal times, with the offsets of the schedule's zone. It is empty during a pause.
	Next []time.Time `json:"next"`
	// JitterOffsetMS is how long after its nominal time each tick starts its task.
	JitterOffsetMS int64 `json:"jitter_offset_ms,omitzero"`
	// WaitingTick is the nominal time of the tick that waits for a task to end, under OverlapQueue.
	WaitingTick time.Time `json:"waiting_tick,omitzero"`
	// Latest holds up to five of the tasks that it started last, newest first.
	Latest []Tick `json:"latest"`
	// Skipped counts the ticks that Overlap passed over, and Missed those that an outage did.
	Skipped   int64     `json:"skipped"`
	Missed    int64     `json:"missed"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Tick is one nominal time of a schedule, with the task that it started.
type Tick struct {
	ScheduledFor time.Time `json:"scheduled_for"`
	TaskID       string    `json:"task_id"`
	// State is the task's. It is empty if the task has expired, or is only now being started.
	State State `json:"state,omitzero"`
}

// Backfill asks for the tasks of a schedule's past ticks, from From to To inclusive.
type Backfill struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Backfilled is the reply to a Backfill.
type Backfilled struct {
	// Ticks counts the ticks in the span. Started counts those that had no task until this request.
	Ticks   int `json:"ticks"`
	Started int `json:"started"`
}
