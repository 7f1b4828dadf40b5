package aws

import (
	"context"
	"regexp"

	"github.com/errand/errand/shared/internal/store/port"
)

// lambdaTraceKey is where Lambda's runtime puts an invocation's header in the context.
const lambdaTraceKey = "x-amzn-trace-id"

var (
	rootField    = regexp.MustCompile(`(?:^|;) *(Root=1-[0-9a-f]{8}-[0-9a-f]{24})(?:;|$)`)
	parentField  = regexp.MustCompile(`(?:^|;) *(Parent=[0-9a-f]{16})(?:;|$)`)
	sampledField = regexp.MustCompile(`(?:^|;) *Sampled=1(?:;|$)`)
)

// HeaderTracer passes on the trace of a Lambda invocation and opens no span,
// which is all that the api and the sweeper need. Package tracing has the rest.
type HeaderTracer struct{ port.NoTracer }

// Header implements port.Tracer.
func (HeaderTracer) Header(ctx context.Context) string {
	header, _ := ctx.Value(lambdaTraceKey).(string)
	return SampledHeader(header)
}

// SampledHeader keeps only the well-formed ids of an X-Ray header, since SQS
// refuses a message with a bad one. An unsampled trace gives "", which keeps records small.
func SampledHeader(header string) string {
	root := rootField.FindStringSubmatch(header)
	if root == nil || !sampledField.MatchString(header) {
		return ""
	}
	if parent := parentField.FindStringSubmatch(header); parent != nil {
		return root[1] + ";" + parent[1] + ";Sampled=1"
	}
	return root[1] + ";Sampled=1"
}
