package request

import (
	"errors"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/field"
	"github.com/errand/errand/shared/task"
)

const (
	defaultPerSecond = 50
	maxPerSecond     = 1000
)

// OperationBody starts an operation, or with DryRun only counts its tasks.
type OperationBody struct {
	task.Operation
	DryRun bool `json:"dry_run,omitzero"`
}

// Operation reads a request for a bulk operation.
func Operation(body []byte) (OperationBody, error) {
	return decode(body, func(r *canon.Reader) (op OperationBody) {
		perSecond := int64(defaultPerSecond)
		for name := range r.Object("action", "filter") {
			switch name {
			case "action":
				if op.Action = task.Action(r.Text()); op.Action != task.ActionRetry && op.Action != task.ActionCancel {
					r.Failf("action must be retry or cancel, not %.64q", op.Action)
				}
			case "filter":
				op.Filter = readFilter(r)
			case "per_second":
				perSecond = r.Int()
			case "program_version":
				op.ProgramVersion = r.Text()
				r.Check(field.ProgramPart(name, op.ProgramVersion))
			case "fresh":
				op.Fresh = r.Bool()
			case "dry_run":
				op.DryRun = r.Bool()
			default:
				r.Unknown()
			}
		}
		r.Check(field.Range("per_second", perSecond, 1, maxPerSecond))
		if op.PerSecond = int(perSecond); op.Action == task.ActionCancel && (op.Fresh || op.ProgramVersion != "") {
			r.Check(canon.At("/action", errors.New("fresh and program_version are for a retry, not a cancel")))
		}
		return op
	})
}
