package aws

import (
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"golang.org/x/sync/semaphore"

	"github.com/errand/errand/shared/internal/store/port"
)

const (
	// maxConnections is how many a process opens to each of DynamoDB, SQS and S3. Parallel calls nest, as
	// when a sweep visits many fan-outs, and without a bound they would use up Lambda's 1,024 file descriptors.
	maxConnections = 128
	// requestTimeout is how long AWS has to begin a reply before the request is sent again.
	// Without it the SDK would wait on a silent connection for as long as its caller does.
	requestTimeout = 5 * time.Second
)

// connections is the pool that the whole process shares, except as withReplyTimeout says.
var connections = awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
	t.MaxIdleConns, t.MaxIdleConnsPerHost, t.MaxConnsPerHost = 0, maxConnections, maxConnections
})

// withReplyTimeout gives a client a pool of its own, in which a reply must begin within timeout, or any time if that is zero.
// S3 needs one because a large body may take long, and SQS's long polls so that they never hold up a send.
func withReplyTimeout(base aws.Config, timeout time.Duration) aws.Config {
	if client, ok := base.HTTPClient.(*awshttp.BuildableClient); ok {
		base.HTTPClient = client.WithTransportOptions(func(t *http.Transport) { t.ResponseHeaderTimeout = timeout })
	}
	return base
}

// requestLimit bounds one kind of request: how many the process has in flight, and how long each may take.
type requestLimit struct {
	inFlight *semaphore.Weighted
	timeout  time.Duration
}

var (
	tableLimit = requestLimit{semaphore.NewWeighted(maxConnections), requestTimeout}
	queueLimit = requestLimit{semaphore.NewWeighted(maxConnections), requestTimeout}
	pollLimit  = requestLimit{semaphore.NewWeighted(maxConnections), port.MaxReceiveWait + requestTimeout}
	blobLimit  = requestLimit{semaphore.NewWeighted(maxConnections), time.Minute}
)

// apply returns the configuration for an SDK client that keeps to the limit and to Errand's rules for retries.
func (l requestLimit) apply(base aws.Config) aws.Config {
	base.Retryer = newRetryer
	base.HTTPClient = limitedClient{l.inFlight, &http.Client{
		Transport:     transport{base.HTTPClient},
		Timeout:       l.timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	return base
}

// limitedClient makes a request wait for its turn before its timeout starts, so that a burst is slowed and does not fail.
type limitedClient struct {
	inFlight *semaphore.Weighted
	client   *http.Client
}

func (c limitedClient) Do(request *http.Request) (*http.Response, error) {
	if err := c.inFlight.Acquire(request.Context(), 1); err != nil {
		return nil, err
	}
	defer c.inFlight.Release(1)
	return c.client.Do(request)
}

// transport lets clients with different timeouts share one pool of connections.
type transport struct{ client aws.HTTPClient }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.client.Do(request)
}
