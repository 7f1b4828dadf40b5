package aws

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
)

// lambdaTraceKey is where Lambda's runtime puts an invocation's header in the context.
const lambdaTraceKey = "x-amzn-trace-id"

var (
	rootField    = regexp.MustCompile(`(?:^|;) *(Root=1-[0-9a-f]{8}-[0-9a-f]{24})(?:;|$)`)
	parentField  = regexp.MustCompile(`(?:^|;) *(Parent=[0-9a-f]{16})(?:;|$)`)
	sampledField = regexp.MustCompile(`(?:^|;) *Sampled=1(?:;|$)`)
)

// Sampler chooses the submissions that are traced. It only makes trace headers; workers record the segments, in package tracing.
// Lambda's own sampling takes the first request of every second, which at low rates is every one, and X-Ray bills for each.
type Sampler struct {
	port.NoTracer
	// Percent is the share of submissions that start a trace.
	Percent int
}

// Header implements port.Tracer. An invocation that is already traced passes its own trace on.
func (s Sampler) Header(ctx context.Context) string {
	invocation, _ := ctx.Value(lambdaTraceKey).(string)
	if header := SampledHeader(invocation); header != "" || rand.N(100) >= s.Percent {
		return header
	}
	return fmt.Sprintf("Root=1-%08x-%08x%016x;Sampled=1", time.Now().Unix(), rand.Uint32(), rand.Uint64())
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
