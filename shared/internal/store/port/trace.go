package port

import "context"

// Tracer carries one task's trace from its submission into its handler.
type Tracer interface {
	// Header returns the trace header to store with new work; it may be empty.
	Header(ctx context.Context) string
	// Continue opens a span under header. The caller ends it with its outcome.
	Continue(ctx context.Context, header, name string) (context.Context, func(error))
}

// NoTracer traces nothing.
type NoTracer struct{}

// Header implements Tracer.
func (NoTracer) Header(context.Context) string { return "" }

// Continue implements Tracer.
func (NoTracer) Continue(ctx context.Context, _, _ string) (context.Context, func(error)) {
	return ctx, func(error) {}
}
