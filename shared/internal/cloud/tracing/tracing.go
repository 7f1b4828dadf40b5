// Package tracing carries a task's trace through X-Ray. It alone knows the X-Ray SDK.
package tracing

import (
	"context"
	"net/http"
	"net/url"
	"regexp"

	"github.com/aws/aws-xray-sdk-go/v2/header"
	"github.com/aws/aws-xray-sdk-go/v2/xray"
)

var (
	traceID   = regexp.MustCompile(`^1-[0-9a-f]{8}-[0-9a-f]{24}$`)
	segmentID = regexp.MustCompile(`^[0-9a-f]{16}$`)
	// notInName matches what X-Ray does not take in a segment's name.
	notInName = regexp.MustCompile(`[^\pL\pN _.:/%&#=+\\@-]`)
)

// Tracer implements port.Tracer. It follows the sampling decision that Lambda
// made for the submission, so it never asks the daemon for rules.
type Tracer struct{}

// Header implements port.Tracer. An unsampled trace has none, which keeps records small.
func (Tracer) Header(ctx context.Context) string {
	text, _ := ctx.Value(xray.LambdaTraceHeaderKey).(string)
	if segment := xray.GetSegment(ctx); segment != nil && segment.ParentSegment != nil {
		text = segment.DownstreamHeader().String()
	}
	if parent := sampled(text); parent != nil {
		return parent.String()
	}
	return ""
}

// Continue implements port.Tracer. A handler's own X-Ray subsegments join the span.
func (Tracer) Continue(ctx context.Context, text, name string) (context.Context, func(error)) {
	parent := sampled(text)
	if parent == nil {
		return ctx, func(error) {}
	}
	// The SDK keeps a header's decision only if it is also given a request.
	ctx, segment := xray.NewSegmentFromHeader(ctx, notInName.ReplaceAllString(name, "_"), &http.Request{URL: &url.URL{}}, parent)
	return ctx, segment.Close
}

// sampled keeps only well-formed ids: a caller can set the header, and SQS refuses a message with a bad one.
func sampled(text string) *header.Header {
	parsed := header.FromString(text)
	if parsed.SamplingDecision != header.Sampled || !traceID.MatchString(parsed.TraceID) {
		return nil
	}
	clean := &header.Header{TraceID: parsed.TraceID, SamplingDecision: header.Sampled}
	if segmentID.MatchString(parsed.ParentID) {
		clean.ParentID = parsed.ParentID
	}
	return clean
}
