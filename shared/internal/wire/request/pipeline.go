package request

import (
	"encoding/json"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/process"
	"github.com/errand/errand/shared/task"
)

// maxBatchRows is as many of the shortest valid row as a body can hold.
const maxBatchRows = task.MaxBodyBytes / len(`{"t":0},`)

// CreatePipeline reads a request for a pipeline. The manifest is left as it was written.
func CreatePipeline(body []byte) (process.CreatePipeline, error) {
	return decode(body, func(r *canon.Reader) (create process.CreatePipeline) {
		for name := range r.Object("tenant_id", "namespace", "queue", "manifest") {
			switch name {
			case "tenant_id":
				create.TenantID = readName(r, name)
			case "namespace":
				create.Namespace = readName(r, name)
			case "queue":
				create.Queue = readName(r, name)
			case "manifest":
				create.Manifest = r.Raw()
			default:
				r.Unknown()
			}
		}
		return create
	})
}

// PipelineBatch reads a batch. Its rows, which only the pipeline's schema can check, are parts of body.
func PipelineBatch(body []byte) (process.Batch, error) {
	return decode(body, func(r *canon.Reader) (batch process.Batch) {
		for name := range r.Object() {
			switch name {
			case "rows":
				batch.Rows = readList(r, name, maxBatchRows, func(r *canon.Reader) json.RawMessage { return r.Raw() })
			case "watermark_us":
				batch.WatermarkUS = readOptionalInt(r)
			case "lateness_us":
				if batch.LatenessUS = readOptionalInt(r); batch.LatenessUS != nil && *batch.LatenessUS < 0 {
					r.Failf("lateness_us must not be negative")
				}
			case "allow_jumps":
				batch.AllowJumps = r.Bool()
			default:
				r.Unknown()
			}
		}
		return batch
	})
}

func readOptionalInt(r *canon.Reader) *int64 {
	if r.Null() {
		return nil
	}
	return new(r.Int())
}

// Resolve reads a request to resume a pipeline or to skip what halted it.
func Resolve(body []byte) (process.Resolve, error) {
	return decode(body, func(r *canon.Reader) (resolve process.Resolve) {
		for name := range r.Object("halt_id") {
			if name != "halt_id" {
				r.Unknown()
			}
			resolve.HaltID = r.Uint()
		}
		return resolve
	})
}

// Upgrade reads a request to replace a pipeline's manifest, which is left as it was written.
func Upgrade(body []byte) (process.Upgrade, error) {
	return decode(body, func(r *canon.Reader) (upgrade process.Upgrade) {
		for name := range r.Object("from_sha256", "manifest") {
			switch name {
			case "from_sha256":
				upgrade.FromSHA256 = r.Text()
			case "manifest":
				upgrade.Manifest = r.Raw()
			default:
				r.Unknown()
			}
		}
		return upgrade
	})
}
