package tasks

import (
	"context"
	"regexp"
	"strings"
)

// traceparentText is the W3C header. A later version may add fields after the four of version 00.
var traceparentText = regexp.MustCompile(`^([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}(-[!-~]{0,200})?$`)

type traceparentKey struct{}

// WithTraceparent returns a context whose submissions carry the header to their handlers.
// A malformed header is ignored, as W3C Trace Context requires.
func WithTraceparent(ctx context.Context, header string) context.Context {
	parts := traceparentText.FindStringSubmatch(header)
	if parts == nil {
		return ctx
	}
	version, traceID, parentID, rest := parts[1], parts[2], parts[3], parts[4]
	if version == "ff" || (version == "00" && rest != "") || strings.Trim(traceID, "0") == "" || strings.Trim(parentID, "0") == "" {
		return ctx
	}
	return context.WithValue(ctx, traceparentKey{}, header)
}

func traceparentOf(ctx context.Context) string {
	header, _ := ctx.Value(traceparentKey{}).(string)
	return header
}
