// Package work holds the stored values that tasks, fan-outs and steps have in common.
package work

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/task"
)

// Spec says what to run and for whom. A fan-out gives one to each of its members.
type Spec struct {
	// TaskID is the task that owns the work. For a member, that is the task with the fan-out.
	TaskID string `json:"id"`
	// Nonce is random. It tells this task from an expired one that had the same id.
	Nonce          string  `json:"nonce"`
	RunID          string  `json:"run"`
	TenantID       string  `json:"tenant"`
	Namespace      string  `json:"ns"`
	CorrelationKey *string `json:"corr,omitzero"`
	Queue          string  `json:"queue"`
	ProgramID      string  `json:"prog"`
	Version        string  `json:"ver"`
	MaxAttempts    int     `json:"tries"`
	RetryDelayMS   int64   `json:"delay"`
	TimeoutMS      int64   `json:"limit"`
	Trace          string  `json:"trace,omitzero"`
	// Priority is empty for the normal one. Members and children inherit it.
	Priority task.Priority `json:"prio,omitzero"`
	// Traceparent is the W3C header of the submission. Members and children inherit it.
	Traceparent string `json:"tp,omitzero"`
	// Depth is how many parents are above the task.
	Depth int `json:"depth,omitzero"`
	// AfterEnd is set if a hook started the task, or one above it, because another task ended. Its own end then starts no task.
	AfterEnd bool `json:"after_end,omitzero"`
}

// SetPriority sets Priority from a request.
func (s *Spec) SetPriority(priority task.Priority) {
	if priority != task.PriorityNormal {
		s.Priority = priority
	}
}

// Program returns the program to run.
func (s *Spec) Program() task.Program { return task.Program{ID: s.ProgramID, Version: s.Version} }

// Owner returns the task that owns the work.
func (s *Spec) Owner() Owner { return Owner{TaskID: s.TaskID, Nonce: s.Nonce} }

// Owner names one task for good, although its id may be used again after it has expired.
// A task's blobs and history are stored under its Owner, so removing them cannot harm a later task.
type Owner struct {
	TaskID string `json:"id,omitzero"`
	Nonce  string `json:"nonce,omitzero"`
}

// Folder is where the task's blobs are.
func (o Owner) Folder() string { return "tasks/" + o.TaskID + "/" + o.Nonce + "/" }

// Payload is canonical JSON. It is either in the record, or in a blob that is named by its SHA-256.
type Payload struct {
	Inline jsontext.Value `json:"v,omitzero"`
	Blob   string         `json:"blob,omitzero"`
	Size   int            `json:"size,omitzero"`
	// Unshared is set if no other payload can name the same blob, which may then be
	// removed when the payload is replaced. Such a blob has random white space after its Size bytes.
	Unshared bool `json:"own,omitzero"`
	// Owner is set if the blob is in the folder of another task than the one that has this payload.
	Owner   *Owner         `json:"in,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// Len returns the payload's length in bytes. A nil payload has none.
func (p *Payload) Len() int {
	if p == nil {
		return 0
	}
	return p.Size + len(p.Inline)
}

// StoredLen estimates the bytes that the payload takes in a record.
func (p *Payload) StoredLen() int {
	if p.BlobName() != "" {
		return 160
	}
	return p.Len()
}

// In returns one of owner's payloads in the form that another task can hold.
func (p *Payload) In(owner Owner) *Payload {
	if p.BlobName() == "" || p.Owner != nil {
		return p
	}
	return &Payload{Blob: p.Blob, Size: p.Size, Owner: &owner}
}

// BlobName is empty if the payload is nil or in the record.
func (p *Payload) BlobName() string {
	if p == nil {
		return ""
	}
	return p.Blob
}

// Failure is why work did not succeed.
type Failure struct {
	Code    task.FailureCode `json:"code"`
	Message string           `json:"msg"`
	Unknown jsontext.Value   `json:",embed"`
}

// View returns the failure as replies show it. Nil stays nil.
func (f *Failure) View() *task.Failure {
	if f == nil {
		return nil
	}
	return &task.Failure{Code: f.Code, Message: f.Message}
}
