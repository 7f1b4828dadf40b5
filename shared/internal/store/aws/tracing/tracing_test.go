package tracing_test

import (
	"bytes"
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/aws/aws-xray-sdk-go/v2/xray"
	"github.com/go-json-experiment/json"

	"github.com/errand/errand/shared/internal/store/aws"
	"github.com/errand/errand/shared/internal/store/aws/tracing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyASampledTraceContinuesFromTheInvocationIntoASegment(t *testing.T) {
	const traceID, parentID = "1-5759e988-bd862e3fe1be46a994272793", "53995c3f42cd8ad8"
	daemon, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer daemon.Close()
	t.Setenv("AWS_XRAY_DAEMON_ADDRESS", daemon.LocalAddr().String())
	must(t, xray.Configure(xray.Config{}))

	var tracer tracing.Tracer
	var downstream string
	for _, sampled := range []string{"0", "1"} {
		//nolint:staticcheck // Lambda's runtime uses a string as the key.
		invocation := context.WithValue(t.Context(), xray.LambdaTraceHeaderKey, "Root="+traceID+";Parent="+parentID+";Sampled="+sampled)
		if header := tracer.Header(invocation); header != "" {
			t.Errorf("a worker passes on the trace of its invocation: %s", header)
		}
		ctx, end := tracer.Continue(t.Context(), aws.Sampler{}.Header(invocation), "résumé <"+sampled+">")
		downstream = tracer.Header(ctx)
		end(errors.New("failed"))
	}

	packet := make([]byte, 64<<10)
	must(t, daemon.SetReadDeadline(time.Now().Add(time.Minute)))
	size, _, err := daemon.ReadFrom(packet)
	must(t, err)
	var segment struct {
		ID       string `json:"id"`
		Name     string `json:"name"`
		TraceID  string `json:"trace_id"`
		ParentID string `json:"parent_id"`
		Fault    bool   `json:"fault"`
	}
	must(t, json.Unmarshal(bytes.TrimPrefix(packet[:size], []byte(xray.Header)), &segment))
	if segment.Name != "résumé _1_" || segment.TraceID != traceID || segment.ParentID != parentID || !segment.Fault {
		t.Errorf("the first segment is %+v", segment)
	}
	if want := "Root=" + traceID + ";Parent=" + segment.ID + ";Sampled=1"; downstream != want {
		t.Errorf("work begun in the span gets %q, want %q", downstream, want)
	}
}
