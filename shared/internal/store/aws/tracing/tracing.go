// Package tracing continues a task's trace in a worker. It alone knows the X-Ray
// SDK, which links gRPC and so stays out of the api and the sweeper.
package tracing

import (
	"context"
	"net/http"
	"net/url"
	"regexp"

	"github.com/aws/aws-xray-sdk-go/v2/header"
	"github.com/aws/aws-xray-sdk-go/v2/xray"

	"github.com/errand/errand/shared/internal/store/aws"
)

// notInName matches what X-Ray does not take in a segment's name.
var notInName = regexp.MustCompile(`[^\pL\pN _.:/%&#=+\\@-]`)

// Tracer implements port.Tracer. It follows the sampling decision that was
// made at the submission, so it never asks the daemon for rules.
type Tracer struct{}

// Header implements port.Tracer. It ignores the trace of the Lambda invocation: if each message passed that on
// to the next, a pipeline that was sampled once would be traced, and billed, for ever.
func (Tracer) Header(ctx context.Context) string {
	if segment := xray.GetSegment(ctx); segment != nil {
		return aws.SampledHeader(segment.DownstreamHeader().String())
	}
	return ""
}

// Continue implements port.Tracer. A handler's own X-Ray subsegments join the span.
func (Tracer) Continue(ctx context.Context, parent, name string) (context.Context, func(error)) {
	if parent = aws.SampledHeader(parent); parent == "" {
		return ctx, func(error) {}
	}
	// The SDK keeps a header's decision only if it is also given a request.
	request := &http.Request{URL: &url.URL{}}
	ctx, segment := xray.NewSegmentFromHeader(ctx, notInName.ReplaceAllString(name, "_"), request, header.FromString(parent))
	return ctx, segment.Close
}
