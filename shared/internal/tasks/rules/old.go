package rules

import "github.com/errand/errand/shared/internal/store/record"

// These have moved to package record.
type (
	Time   = record.Time
	Moment = record.Moment
	Lease  = record.Lease
)

// At has moved to package record.
var At = record.At
