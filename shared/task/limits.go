package task

// The limits of requests. Payloads are measured in canonical bytes.
const (
	// MaxBodyBytes bounds the body of any request, as it is sent.
	MaxBodyBytes = 2 << 20
	// MaxDataBytes bounds a task's data, a result and each item of a fan-out.
	MaxDataBytes = 1 << 20
	// MaxCheckpointBytes bounds a checkpoint.
	MaxCheckpointBytes = 64 << 10
	// MaxFanOutItems bounds the members of one fan-out.
	MaxFanOutItems = 100_000
	// MaxBatchItems bounds the submissions of one batch request.
	MaxBatchItems = 500
)
