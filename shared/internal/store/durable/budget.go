package durable

import (
	"context"
	"errors"
	"time"

	"github.com/errand/errand/shared/internal/store/record"
)

const (
	// requestBudget and sweepBudget are how long a request, and the sweeper at one
	// record, go on with long work such as starting members. A deadline covers the rest.
	requestBudget = 2 * time.Second
	sweepBudget   = 10 * time.Second
	// detachedTimeout bounds work that goes on after its caller has left.
	detachedTimeout = 15 * time.Second
)

// ErrOutOfTime ends work that has used up its budget. It is no fault, and is not logged.
var ErrOutOfTime = errors.New("the rest is left to the sweeper")

type budgetKey struct{}

// withBudget limits the time that ctx may spend on work which the sweeper could finish later. An earlier limit stands.
func (b *Backend) withBudget(ctx context.Context, budget time.Duration) context.Context {
	if ctx.Value(budgetKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, budgetKey{}, b.Moment().Now.Add(budget))
}

// AfterRequest returns the context for work that follows from a request: it has a request's budget, and is detached from the caller.
func (b *Backend) AfterRequest(ctx context.Context) (context.Context, context.CancelFunc) {
	return Detach(b.withBudget(ctx, requestBudget))
}

// OutOfTime reports whether the effects or the sweep that ctx belongs to have used up their budget.
// Long work checks it between pieces, and then returns ErrOutOfTime.
func (b *Backend) OutOfTime(ctx context.Context) bool {
	end, limited := ctx.Value(budgetKey{}).(record.Time)
	return limited && b.Moment().Now >= end
}

func unlessOutOfTime(err error) error {
	if errors.Is(err, ErrOutOfTime) {
		return nil
	}
	return err
}

// Detach returns a context that outlives a caller who hangs up, but not the caller's deadline, which on Lambda is the function's.
func Detach(ctx context.Context) (context.Context, context.CancelFunc) {
	timeout := detachedTimeout
	if deadline, set := ctx.Deadline(); set {
		timeout = min(timeout, time.Until(deadline))
	}
	return context.WithTimeout(context.WithoutCancel(ctx), timeout)
}
