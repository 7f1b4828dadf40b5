package errandtest

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand/shared/task"
)

// buses stands in for EventBridge.
type buses struct {
	mu      sync.Mutex
	details map[string][]json.RawMessage
}

func (b *buses) put(_ context.Context, bus string, _ task.EventType, _ time.Time, detail []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.details == nil {
		b.details = map[string][]json.RawMessage{}
	}
	b.details[bus] = append(b.details[bus], detail)
	return nil
}

// BusEvents returns the detail of each event that hooks have put on an event bus so far, in order of arrival.
// Each decodes as a task.Event. Hooks with a URL need no such help: they can reach a loopback server of the test's own.
func (s *Service) BusEvents(bus string) []json.RawMessage {
	s.buses.mu.Lock()
	defer s.buses.mu.Unlock()
	return slices.Clone(s.buses.details[bus])
}
