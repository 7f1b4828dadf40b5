package aws_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"github.com/errand/errand/shared/internal/store/port"
)

func listing(key, next string) reply {
	return ok(fmt.Sprintf("<ListBucketResult><IsTruncated>%t</IsTruncated><NextContinuationToken>%s</NextContinuationToken>"+
		"<Contents><Key>%s</Key></Contents></ListBucketResult>", next != "", next, key))
}

func TestOnlyAMissingKeyIsAMissingBlob(t *testing.T) {
	for _, c := range []struct {
		replies    []reply
		want, text string
	}{
		{times(1, s3Error(http.StatusNotFound, "NoSuchKey")), "not found", ""},
		{times(1, s3Error(http.StatusNotFound, "NoSuchBucket")), "unknown", "NoSuchBucket"},
		{times(1, s3Error(http.StatusForbidden, "AccessDenied")), "unknown", "s3:ListBucket"},
		{times(5, s3Error(http.StatusServiceUnavailable, "SlowDown")), "throttled", "SlowDown"},
		{times(1, reply{body: "half of it", cut: true}), "unknown", "unexpected EOF"},
	} {
		scripted(t, c.replies, func(t *testing.T, p port.Ports, _ *script) {
			value, err := p.Blobs.Get(t.Context(), "a")
			wantFate(t, err, c.want)
			if value != nil || !strings.Contains(fmt.Sprint(err), c.text) {
				t.Errorf("value %q and error %v, want only an error with %q", value, err, c.text)
			}
		})
	}
}

func TestAResentBlobIsWhole(t *testing.T) {
	scripted(t, []reply{s3Error(http.StatusInternalServerError, "InternalError"), ok("")}, func(t *testing.T, p port.Ports, s *script) {
		must(t, p.Blobs.Put(t.Context(), "a", []byte("the whole value")))
		s.wantRequest(1, "the whole value")
	})
}

func TestAFolderIsDeletedPageByPage(t *testing.T) {
	deleted := ok("<DeleteResult/>")
	scripted(t, []reply{listing("f/1", "more"), deleted, listing("f/2", ""), deleted}, func(t *testing.T, p port.Ports, s *script) {
		must(t, p.Blobs.DeleteFolder(t.Context(), "f/"))
		s.wantRequest(1, "<Key>f/1</Key>")
		s.wantRequest(2, "continuation-token=more", "prefix=f%2F")
		s.wantRequest(3, "<Key>f/2</Key>")
	})
}

func TestAnObjectThatS3KeepsUnderHTTP200IsAnError(t *testing.T) {
	kept := ok("<DeleteResult><Error><Key>f/1</Key><Code>AccessDenied</Code></Error></DeleteResult>")
	scripted(t, []reply{listing("f/1", ""), kept}, func(t *testing.T, p port.Ports, _ *script) {
		if err := p.Blobs.DeleteFolder(t.Context(), "f/"); !strings.Contains(fmt.Sprint(err), "f/1: AccessDenied") {
			t.Errorf("error %v", err)
		}
	})
}

func TestASilentS3IsAskedAgainEveryFiveSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := openWith(awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
			transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
				client, server := net.Pipe()
				go func() { _, _ = io.Copy(io.Discard, server) }()
				return client, nil
			}
		}))
		start := time.Now()
		wantFate(t, errorOf(p.Blobs.Get(t.Context(), "a")), "unknown")
		if waited := time.Since(start).Truncate(time.Second); waited != 5*5*time.Second {
			t.Errorf("five requests took %v", waited)
		}
	})
}
