package service

import (
	"context"
	"time"
)

// endingEarly returns a context that ends margin before Lambda's timeout, or half-way to it if there is little time.
func endingEarly(ctx context.Context, margin time.Duration) (context.Context, context.CancelFunc) {
	deadline, set := ctx.Deadline()
	if !set {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline.Add(-min(margin, time.Until(deadline)/2)))
}
