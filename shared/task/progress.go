package task

// MaxProgressMessageBytes bounds the message of a Progress.
const MaxProgressMessageBytes = 256

// LabelTraceparent holds the W3C traceparent header of the submission that led to the work, if it had one.
const LabelTraceparent = "errand.traceparent"

// Progress is how far a handler says that it has come.
type Progress struct {
	Done int64 `json:"done"`
	// Total is zero if it is not known.
	Total   int64  `json:"total,omitzero"`
	Message string `json:"message,omitzero"`
}
