package memory

import (
	"bytes"
	"sync"

	"github.com/errand/errand/shared/internal/store/broker"
	"github.com/errand/errand/shared/internal/store/port"
)

type journal struct {
	mu       sync.Mutex
	messages map[uint64]broker.Stored
}

func (j *journal) Append(messages []broker.Stored) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, message := range messages {
		message.Body = bytes.Clone(message.Body)
		j.messages[message.ID] = message
	}
	return nil
}

func (j *journal) Load(id uint64) (broker.Stored, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	message, ok := j.messages[id]
	if !ok {
		return message, port.ErrNotFound
	}
	message.Body = bytes.Clone(message.Body)
	return message, nil
}

func (j *journal) Remove(id uint64) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.messages, id)
	return nil
}
