// Package port defines what Errand needs from the outside world: a record
// store, queues and a blob store. None of them knows anything about tasks.
//
// Any error other than the ones named here leaves the fate of a write unknown.
package port

import "errors"

// Ports is one set of adapters.
type Ports struct {
	Store  Store
	Queues Queues
	Blobs  Blobs
	// Feed is nil on AWS, where DynamoDB Streams takes the changes to a function of their own.
	Feed Feed
}

var (
	// ErrNotFound reports a record or blob that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrRefused reports a call that breaks a limit of its port. Nothing was
	// written, and repeating the call cannot help.
	ErrRefused = errors.New("refused")
	// ErrThrottled reports a call that the service turned away for now.
	ErrThrottled = errors.New("throttled")
)
