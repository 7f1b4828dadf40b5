package cost

import "fmt"

// Usage is what one task, or one sweep, asks of AWS. The tests in shared/internal/testing/usage count it.
type Usage struct {
	WriteUnits, ReadUnits float64
	// Calls is all of Errand's own; Sends, S3Puts and S3Gets are among them. S3 bills a list as a put.
	Calls, Sends, S3Puts, S3Gets float64
	// Requests is to the HTTP API, and Batches is the SQS events of the worker function.
	Requests, Batches float64
	LogBytes          float64
	// TableBytes and BlobBytes are what is kept once the task has ended.
	TableBytes, BlobBytes float64
}

// Fields returns each figure under the name of its unit in a benchmark's output.
func (u *Usage) Fields() map[string]*float64 {
	return map[string]*float64{
		"write-units": &u.WriteUnits, "read-units": &u.ReadUnits, "calls": &u.Calls, "sends": &u.Sends,
		"s3-puts": &u.S3Puts, "s3-gets": &u.S3Gets, "requests": &u.Requests, "batches": &u.Batches,
		"log-bytes": &u.LogBytes, "table-bytes": &u.TableBytes, "blob-bytes": &u.BlobBytes,
	}
}

// Plus returns u and so many times v.
func (u Usage) Plus(times float64, v Usage) Usage {
	more := v.Fields()
	for unit, figure := range u.Fields() {
		*figure += times * *more[unit]
	}
	return u
}

// Minus returns what u has more than v.
func (u Usage) Minus(v Usage) Usage { return u.Plus(-1, v) }

func (u Usage) String() string {
	return fmt.Sprintf("write units %.3g, read units %.3g, calls %.3g", u.WriteUnits, u.ReadUnits, u.Calls)
}
