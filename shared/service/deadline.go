package service

import (
	"context"
	"time"
)

// endingEarly ends before Lambda stops the function: by margin, or half-way if there is little time.
func endingEarly(ctx context.Context, margin time.Duration) (context.Context, context.CancelFunc) {
	deadline, set := ctx.Deadline()
	if !set {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline.Add(-min(margin, time.Until(deadline)/2)))
}
