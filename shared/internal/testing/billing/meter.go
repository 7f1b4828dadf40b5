// Package billing counts the HTTP requests of the AWS adapters, and bills them
// by DynamoDB's rules. It reads the requests themselves, so it shares no code with what it measures.
package billing

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/middleware"

	"github.com/errand/errand/shared/internal/store/port"
)

// Counts is what the requests so far would have cost.
type Counts struct {
	// Calls is keyed by service and operation, as in "DynamoDB.PutItem", "SQS.SendMessageBatch" or "S3.GetObject".
	Calls map[string]int
	// WriteUnits includes those of the indexes and of failed conditions.
	WriteUnits int
	// ReadUnits is fractional because an eventually consistent read costs half.
	ReadUnits float64
	// BlobBytes is the size of all that was put into S3.
	BlobBytes int64
}

// TotalCalls sums Calls.
func (c Counts) TotalCalls() (total int) {
	for _, calls := range c.Calls {
		total += calls
	}
	return total
}

// Meter accumulates Counts. It is safe for concurrent use, as long as writes of one item do not overlap.
type Meter struct {
	next aws.HTTPClient

	mu     sync.Mutex
	counts Counts
	// table keeps a copy of each item, since the price of a write also depends on the item that it replaces.
	table map[itemKey]item
}

// Attach meters the clients that are made from config afterwards. They must be
// the only writers of one table, which starts empty.
func Attach(config *aws.Config) *Meter {
	m := &Meter{next: config.HTTPClient, counts: Counts{Calls: map[string]int{}}, table: map[itemKey]item{}}
	config.HTTPClient = m
	return m
}

// Take returns the counts since the last Take.
func (m *Meter) Take() Counts {
	m.mu.Lock()
	defer m.mu.Unlock()
	counts := m.counts
	counts.Calls = maps.Clone(counts.Calls)
	m.counts = Counts{Calls: map[string]int{}}
	return counts
}

// TableBytes returns what DynamoDB would now bill as the table's size: each item and index entry, and 100 bytes more for each.
func (m *Meter) TableBytes() (total int) {
	const overhead = 100
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, stored := range m.table {
		for index := range port.IndexCount {
			if entry := stored.entry(index); entry != nil {
				total += entry.size() + overhead
			}
		}
		if stored != nil {
			total += stored.size() + overhead
		}
	}
	return total
}

// Do implements aws.HTTPClient.
func (m *Meter) Do(request *http.Request) (*http.Response, error) {
	service, operation := middleware.GetServiceID(request.Context()), middleware.GetOperationName(request.Context())
	m.mu.Lock()
	if m.counts.Calls[service+"."+operation]++; operation == "PutObject" {
		m.counts.BlobBytes += request.ContentLength
	}
	m.mu.Unlock()
	if service != "DynamoDB" {
		return m.next.Do(request)
	}
	asked, err := peek(&request.Body)
	if err != nil {
		return nil, err
	}
	response, err := m.next.Do(request)
	if err != nil {
		return nil, err
	}
	answered, err := peek(&response.Body)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.bill(operation, asked, answered, response.StatusCode == http.StatusOK); err != nil {
		return nil, err
	}
	return response, nil
}

// peek reads a body and leaves a copy in its place.
func peek(body *io.ReadCloser) ([]byte, error) {
	defer (*body).Close()
	content, err := io.ReadAll(*body)
	*body = io.NopCloser(bytes.NewReader(content))
	return content, err
}
