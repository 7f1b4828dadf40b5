package task

import (
	"encoding/json"
	"slices"
	"time"
)

// MaxConcurrency bounds the Concurrency of a Limit.
const MaxConcurrency = 100

// Match selects tasks. Every field that is set must hold, so the zero Match selects them all.
type Match struct {
	Queue string `json:"queue,omitzero"`
	// Programs holds ids of programs, without their versions. Any one of them matches.
	Programs []string `json:"programs,omitempty"`
	TenantID string   `json:"tenant_id,omitzero"`
}

// Selects reports whether work with this queue, program id and tenant matches.
func (m Match) Selects(queue, programID, tenantID string) bool {
	return (m.Queue == "" || m.Queue == queue) && (m.TenantID == "" || m.TenantID == tenantID) &&
		(len(m.Programs) == 0 || slices.Contains(m.Programs, programID))
}

// Limit bounds the attempts of the tasks and members that it matches. It needs at least one of Concurrency, Rate and Paused.
type Limit struct {
	Match Match `json:"match"`
	// Per holds JSON pointers into the submission, such as "/data/account". Each distinct
	// list of values is a key, with a limit of its own. Without Per there is one key.
	Per []string `json:"per,omitempty"`
	// Concurrency is how many attempts may run at once for a key. Zero means any number.
	Concurrency int   `json:"concurrency,omitzero"`
	Rate        *Rate `json:"rate,omitzero"`
	// Paused keeps everything that matches from starting. Running attempts finish.
	Paused bool `json:"paused,omitzero"`
	// Project names the project file that declares the limit. A limit that is put with a Project never lifts a pause.
	Project string `json:"project,omitzero"`
}

// Rate says that no span of PerMS milliseconds holds more than Count claims for a key.
type Rate struct {
	Count int   `json:"count"`
	PerMS int64 `json:"per_ms"`
}

// NamedLimit is a limit as the service reports it.
type NamedLimit struct {
	Name string `json:"name"`
	Limit
	UpdatedAt time.Time `json:"updated_at"`
}

// LimitKey is a key of a limit that has tasks running or waiting.
type LimitKey struct {
	// Values holds the value at each pointer of the limit's Per. One of over 200 bytes is cut, and becomes a string that ends in "…".
	Values []json.RawMessage `json:"values"`
	// Running counts the tasks that have a slot: those that run, and those that are on their way to a worker.
	Running int `json:"running"`
	// Waiting is exact up to 1,000, and an estimate above that.
	Waiting int `json:"waiting"`
	// WaitingSince is when the task that has waited longest began to wait, and OldestWaitMS is the time since.
	WaitingSince time.Time `json:"waiting_since,omitzero"`
	OldestWaitMS int64     `json:"oldest_wait_ms"`
	// HeldUntil is set while a handler holds the whole key.
	HeldUntil time.Time `json:"held_until,omitzero"`
}

// Priority says which tasks go first. The empty Priority is PriorityNormal.
type Priority string

// The priorities.
const (
	PriorityHigh   Priority = "high"
	PriorityNormal Priority = "normal"
	PriorityLow    Priority = "low"
)
