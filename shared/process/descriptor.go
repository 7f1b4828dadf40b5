// Package process defines process functions, which turn one ordered stream of
// rows into another while keeping one optional int64 and named event-time
// timers for each key. A pipeline is a deployed function with its state.
//
// Write a function with [New] and serve it with a worker's Process method.
package process

// ProcessFunctionDescriptor is a function's manifest. It leaves out what the
// format fixes to one value, such as the version.
type ProcessFunctionDescriptor struct {
	Runtime    Runtime
	FunctionID string
	// PipelineStateID names the state. Two pipelines of a scope never share one.
	PipelineStateID string
	// ImplementationDigest is 64 hex digits. A worker runs a pipeline only if it
	// holds the function under this digest.
	ImplementationDigest string
	// PythonEnvironment is allowed only with RuntimePython, and required there for ReplaySafe.
	PythonEnvironment *PythonEnvironment
	InputSchema       []Column
	OutputSchema      []Column
	// KeyColumns are input columns that are neither nullable nor floats. Their order matters.
	KeyColumns            []string
	EventTimeColumn       string
	OutputEventTimeColumn string
	ValueStateName        string
	TimerNames            []string
	Determinism           Determinism
	Limits                Limits
}

// Runtime says what runs a function.
type Runtime string

// The runtimes. The two for Rust can be decoded but not deployed.
const (
	RuntimeGo         Runtime = "trusted_native_go"
	RuntimePython     Runtime = "remote_python"
	RuntimeNativeRust Runtime = "trusted_native_rust"
	RuntimeRemoteRust Runtime = "remote_rust"
)

// Determinism says whether a handler may be called again after it has failed.
type Determinism string

const (
	// Undeclared halts the pipeline at a handler's first error.
	Undeclared Determinism = "undeclared"
	// ReplaySafe is retried a few times before the pipeline halts.
	ReplaySafe Determinism = "replay_safe"
)

// Column describes one field of a row.
type Column struct {
	Name     string
	Nullable bool
	DataType DataType
}

// DataType is a column's type. Precision and Scale belong to TypeDecimal alone.
type DataType struct {
	Type      Type
	Precision int
	Scale     int
}

// Type names a kind of column value.
type Type string

// The column types. In a row, binary is base64, a decimal is a string, and a
// timestamp is integer microseconds since 1970 or, on input, RFC 3339.
const (
	TypeBoolean   Type = "boolean"
	TypeInt8      Type = "int8"
	TypeInt16     Type = "int16"
	TypeInt32     Type = "int32"
	TypeInt64     Type = "int64"
	TypeFloat32   Type = "float32"
	TypeFloat64   Type = "float64"
	TypeUTF8      Type = "utf8"
	TypeBinary    Type = "binary"
	TypeDecimal   Type = "decimal128"
	TypeTimestamp Type = "timestamp_microsecond_utc"
)

// PythonEnvironment pins the interpreter and the code that a Python function runs on.
type PythonEnvironment struct {
	// Executable is the interpreter's path within the runtime tree.
	Executable string
	// Handler is MODULE:FUNCTION.
	Handler           string
	RuntimeSHA256     string
	ImportRootsSHA256 []string
}

// Limits bound a pipeline. MaxBatchRows splits handler calls, the two input
// limits refuse a batch, MaxTimerCallbacksPerStep splits timer rounds, and the others
// halt the pipeline. All are positive, except that MaxTimers may be 0.
type Limits struct {
	MaxKeys                  int64
	MaxTimers                int64
	MaxStateBytes            int64
	MaxBatchRows             int64
	MaxInputRows             int64
	MaxInputBytes            int64
	MaxOutputRows            int64
	MaxOutputBytes           int64
	MaxTimerCallbacksPerStep int64
}

// DefaultLimits returns the usual limits.
func DefaultLimits() Limits {
	return Limits{
		MaxKeys:                  100_000,
		MaxTimers:                100_000,
		MaxStateBytes:            64 << 20,
		MaxBatchRows:             256,
		MaxInputRows:             4096,
		MaxInputBytes:            16 << 20,
		MaxOutputRows:            4096,
		MaxOutputBytes:           16 << 20,
		MaxTimerCallbacksPerStep: 256,
	}
}
