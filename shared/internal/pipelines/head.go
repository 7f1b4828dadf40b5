package pipelines

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/pipelines/machine"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/process"
)

// head is the only record of a pipeline that is ever rewritten. Its JSON names are part of the stored format.
type head struct {
	ID        string `json:"id"`
	TenantID  string `json:"tenant"`
	Namespace string `json:"ns"`
	Queue     string `json:"queue"`
	// RunID is new for each creation, so that nothing of a deleted pipeline reaches its successor.
	RunID     string      `json:"run"`
	CreatedAt record.Time `json:"created"`
	DeletedAt record.Time `json:"deleted,omitzero"`
	Manifest  manifestRef `json:"manifest"`

	// Input, Output and Changes say which entries each log has. An input entry's number is its batch's sequence.
	Input   extent `json:"in,omitzero"`
	Output  extent `json:"out,omitzero"`
	Changes extent `json:"changes,omitzero"`
	// Watermark is where the watermark will be once every accepted batch is processed.
	Watermark machine.Watermark `json:"watermark,omitzero"`
	// SawFutureRow is set once a single row dated in the future was kept from setting the first watermark.
	SawFutureRow bool     `json:"future_row,omitzero"`
	Progress     progress `json:"progress,omitzero"`

	// Dispatch has no deadline while the pipeline is idle or halted.
	record.Dispatch
	record.Outbox
	Lease *record.Lease `json:"lease,omitzero"`
	// NotBefore is the earliest time for the next runner, after a failure.
	NotBefore record.Time `json:"not_before,omitzero"`
	// TrimAt is when the sweeper next trims the logs.
	TrimAt record.Time `json:"tidy,omitzero"`
	// Failures counts the retries, and Losses the runners that were lost, since the pipeline last made progress.
	Failures int `json:"failures,omitzero"`
	Losses   int `json:"losses,omitzero"`

	Halt  *halt  `json:"halt,omitzero"`
	Halts uint64 `json:"halts,omitzero"`
	// Skip tells the runner to pass over the next activation.
	Skip    bool           `json:"skip,omitzero"`
	Unknown jsontext.Value `json:",embed"`

	// justHalted is not stored. The rule that halts the pipeline sets it, so that the halt is logged once.
	justHalted bool
}

// progress is what runners have committed.
type progress struct {
	Commits uint64      `json:"commits"`
	At      record.Time `json:"at"`
	// Sequence is the last batch done, and Position the place within the next.
	Sequence   uint64           `json:"seq"`
	Position   machine.Position `json:"pos,omitzero"`
	Size       machine.Size     `json:"size"`
	OutputRows uint64           `json:"rows"`
	// OutputAt is the time of the output's last entry.
	OutputAt record.Time `json:"rows_at,omitzero"`
	Skipped  uint64      `json:"skipped,omitzero"`
	// Snapshot is the number of the latest entry in the changes log that holds every key. TailBytes is the size of the entries after it.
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
		return durable.Placement{TTL: h.DeletedAt.Add(deleteGrace).UTC()}
	}
	placement := durable.Placement{Due: record.Earliest(h.Due, h.TrimAt).UTC()}
	if h.Lease != nil {
		placement.Class = durable.ClassLease
	}
	placement.Lists[port.IndexList] = durable.ListEntry(listName(h.TenantID, h.Namespace), h.CreatedAt.UTC(), h.ID)
	if h.Halt != nil {
		placement.Lists[port.IndexAllFailed] = port.Key{Partition: haltedList, Sort: h.ID}
	}
	return placement
}

func (h *head) exists() bool { return h != nil && h.ID != "" && h.DeletedAt == 0 }

func (h *head) isRun(runID string) bool { return h.exists() && h.RunID == runID }

func (h *head) heldBy(leaseID string) bool { return h.exists() && h.Lease.Held(leaseID) }

func (h *head) lag() uint64 { return h.Input.Last - h.Progress.Sequence }

func (h *head) needsRunner() bool {
	return h.exists() && h.Lease == nil && h.Halt == nil && h.lag() > 0
}
