package tasks

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
)

// maxInlineBytes is the largest payload kept in a record. A record is written
// three times, and past this size one blob costs less than those write units.
const maxInlineBytes = 4 << 10

// errPayloadMissing reports a blob that something other than Errand removed or changed.
var errPayloadMissing = errors.New("a stored payload is missing or damaged")

func needsBlob(value json.RawMessage) bool { return len(value) > maxInlineBytes }

func blobName(value []byte) string {
	sum := sha256.Sum256(value)
	return hex.EncodeToString(sum[:])
}

// store makes a value ready to be named by a record. None stays none.
func (e *Service) store(ctx context.Context, o owner, value json.RawMessage) (*rules.Payload, error) {
	switch {
	case len(value) == 0:
		return nil, nil
	case !needsBlob(value):
		return &rules.Payload{Inline: jsontext.Value(value)}, nil
	default:
		payload := &rules.Payload{Blob: blobName(value), Size: len(value)}
		return payload, e.backend.Ports.Blobs.Put(ctx, o.folder()+payload.Blob, value)
	}
}

// load returns the bytes of one of a task's payloads. None stays none.
func (e *Service) load(ctx context.Context, t *rules.Task, payload *rules.Payload) (json.RawMessage, error) {
	if payload == nil {
		return nil, nil
	}
	if payload.Blob == "" {
		return json.RawMessage(payload.Inline), nil
	}
	key := ownerOf(&t.Spec).folder() + payload.Blob
	value, err := e.backend.Ports.Blobs.Get(ctx, key)
	if errors.Is(err, port.ErrNotFound) || (err == nil && blobName(value) != payload.Blob) {
		return nil, fmt.Errorf("%w: %s", errPayloadMissing, key)
	}
	return value, err
}

func sizeOf(payload *rules.Payload) int {
	if payload == nil {
		return 0
	}
	return payload.Size + len(payload.Inline)
}
