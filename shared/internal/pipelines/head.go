package pipelines

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/pipelines/machine"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// What a halt may add to the head, which every batch rewrites.
const (
	maxHaltMessageBytes = 2 << 10
	maxHaltKeyBytes     = 1 << 10
)

// head is a pipeline's one changing record, in stored format version 1.
type head struct {
	ID        string `json:"id"`
	TenantID  string `json:"tenant"`
	Namespace string `json:"ns"`
	Queue     string `json:"queue"`
	// RunID is new for each creation, so that nothing of a deleted pipeline reaches its successor.
	RunID     string      `json:"run"`
	CreatedAt rules.Time  `json:"created"`
	DeletedAt rules.Time  `json:"deleted,omitzero"`
	Manifest  manifestRef `json:"manifest"`

	// The number of an input entry is its batch's sequence.
	Input   extent `json:"in,omitzero"`
	Output  extent `json:"out,omitzero"`
	Changes extent `json:"changes,omitzero"`
	// Watermark is the one after every accepted batch.
	Watermark machine.Watermark `json:"watermark,omitzero"`
	Progress  progress          `json:"progress,omitzero"`

	Lease *rules.Lease `json:"lease,omitzero"`
	// Due is when the sweeper looks at the lease or, without one, sends the
	// message again. It is zero only while the pipeline is idle or halted.
	Due rules.Time `json:"due,omitzero"`
	// TidyAt is when the sweeper next trims the logs.
	TidyAt    rules.Time      `json:"tidy,omitzero"`
	NotBefore rules.Time      `json:"not_before,omitzero"`
	Declined  *rules.Declined `json:"declined,omitzero"`
	// Failures counts the failed steps, and Losses the runners lost, since the last progress.
	Failures int `json:"failures,omitzero"`
	Losses   int `json:"losses,omitzero"`

	Halt  *halt  `json:"halt,omitzero"`
	Halts uint64 `json:"halts,omitzero"`
	// Skip tells the runner to pass over the next activation.
	Skip    bool           `json:"skip,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// progress is what runners have committed.
type progress struct {
	Commits uint64     `json:"commits"`
	At      rules.Time `json:"at"`
	// Sequence is the last batch done, and Position the place within the next.
	Sequence   uint64           `json:"seq"`
	Position   machine.Position `json:"pos,omitzero"`
	Size       machine.Size     `json:"size"`
	OutputRows uint64           `json:"rows"`
	// OutputAt is the time of the output's last entry.
	OutputAt rules.Time `json:"rows_at,omitzero"`
	Skipped  uint64     `json:"skipped,omitzero"`
	// Snapshot is the last entry of the changes that holds every key. TailBytes is the size of those after it.
	Snapshot      uint64         `json:"snap"`
	SnapshotBytes int            `json:"snap_bytes"`
	TailBytes     int            `json:"tail_bytes"`
	Unknown       jsontext.Value `json:",embed"`
}

type halt struct {
	process.Halt
	Unknown jsontext.Value `json:",embed"`
}

func listName(tenantID, namespace string) string { return "P" + durable.Digest(tenantID, namespace) }

func (h *head) place() durable.Placement {
	if !h.exists() {
		return durable.Placement{TTL: h.DeletedAt.Add(stragglerLife).UTC()}
	}
	placement := durable.Placement{Due: earliest(h.Due, h.TidyAt).UTC()}
	if h.Lease != nil {
		placement.Class = durable.ClassLease
	}
	placement.Lists[port.IndexList] = durable.ListEntry(listName(h.TenantID, h.Namespace), h.CreatedAt.UTC(), h.ID)
	return placement
}

// earliest takes zero for never.
func earliest(a, b rules.Time) rules.Time {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

func (h *head) exists() bool { return h != nil && h.DeletedAt == 0 }

func (h *head) isRun(runID string) bool { return h.exists() && h.RunID == runID }

func (h *head) heldBy(leaseID string) bool { return h.exists() && h.Lease.Held(leaseID) }

func (h *head) lag() uint64 { return h.Input.Last - h.Progress.Sequence }

func (h *head) needsRunner() bool { return h.Lease == nil && h.Halt == nil && h.lag() > 0 }

func (h *head) frame() task.DispatchRequest {
	return task.DispatchRequest{
		ActivityType: task.LabelPipeline, WorkflowID: h.ID, RunID: h.RunID,
		Labels: map[string]string{
			task.LabelTenantID: h.TenantID, task.LabelNamespace: h.Namespace, task.LabelQueue: h.Queue, task.LabelPipeline: h.ID,
		},
	}
}

// release ends any lease. If work remains it calls for a runner after delay, under a deadline that covers the send.
func (h *head) release(m rules.Moment, delay time.Duration) change {
	h.Lease, h.Due, h.NotBefore = nil, 0, 0
	if !h.needsRunner() {
		return change{head: h}
	}
	h.Due = m.AfterGrace().Add(delay)
	if delay > 0 {
		h.NotBefore = m.Now.Add(delay)
	}
	return change{head: h, send: true, delay: delay}
}

// stop halts the pipeline where it stands.
func (h *head) stop(m rules.Moment, fault *machine.Fault) change {
	h.Halts++
	h.Halt = &halt{Halt: process.Halt{
		HaltID: h.Halts, Code: fault.Code, Sequence: h.Progress.Sequence + 1, Row: fault.Row, Timer: fault.Timer, HaltedAt: m.Now.UTC(),
		Message: strings.ToValidUTF8(fault.Message[:min(len(fault.Message), maxHaltMessageBytes)], "?"),
	}}
	if len(fault.Key) <= maxHaltKeyBytes {
		h.Halt.Key = fault.Key
	}
	c := h.release(m, 0)
	c.halts = true
	return c
}

// restart ends any halt and any lease, and forgives what led to them.
func (h *head) restart(m rules.Moment) change {
	h.Halt, h.Declined, h.Failures, h.Losses = nil, nil, 0, 0
	return h.release(m, 0)
}
