package task

// The labels of a dispatch frame.
const (
	LabelTenantID       = "errand.tenant_id"
	LabelNamespace      = "errand.namespace"
	LabelQueue          = "errand.queue"
	LabelProgramVersion = "errand.program_version"
	LabelCorrelationKey = "errand.correlation_key"
	// LabelInput is "stored" when the frame leaves the input out, because it is large.
	LabelInput = "errand.input"
	// LabelFanOut and LabelIndex place a member in its fan-out.
	LabelFanOut = "errand.fan_out"
	LabelIndex  = "errand.index"
	// LabelMessage numbers the queue messages for one piece of work, so that a worker can drop a duplicate.
	LabelMessage = "errand.message"
	// LabelPriority is "high" or "low", and is left out for the normal priority.
	LabelPriority = "errand.priority"
	// LabelLimitAlarm marks a frame that is for no task. It wakes the tasks that wait for a limit's rate.
	LabelLimitAlarm = "errand.limit_alarm"
	// LabelPipeline marks a frame that wakes a pipeline's runner.
	LabelPipeline = "errand.pipeline"
)

// DispatchRequest is the body of every queue message.
type DispatchRequest struct {
	ActivityType string
	WorkflowID   string
	Ordinal      uint64
	// RunID is empty for null, which stands for the task's current run.
	RunID             string
	Input             []byte
	Attempt           int
	Labels            map[string]string
	HeartbeatWindowMS int64
}
