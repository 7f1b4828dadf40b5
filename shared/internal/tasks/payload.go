package tasks

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/task"
)

// maxInlineBytes is the largest payload kept in a record. A record is written
// three times, and past this size one blob costs less than those write units.
const maxInlineBytes = 4 << 10

// maxCompressedBytes is the largest data that stays in its record if it compresses to maxInlineBytes.
const maxCompressedBytes = 32 << 10

// errPayloadMissing reports a blob that something other than Errand removed or changed.
var errPayloadMissing = errors.New("a stored payload is missing or damaged")

// resultMissing is shown beside the state succeeded, so that a client cannot take a lost result for null.
func resultMissing() *task.Failure {
	return &task.Failure{Code: task.FailurePayloadMissing, Message: "the stored result is missing or damaged"}
}

func needsBlob(value json.RawMessage) bool { return len(value) > maxInlineBytes }

// inlineBytes returns how large a submission's data may be and stay in the record. It depends on how well the value compresses.
func (s *Service) inlineBytes(value json.RawMessage) int {
	if needsBlob(value) && len(value) <= maxCompressedBytes && s.backend.StoredSize(value) <= maxInlineBytes {
		return maxCompressedBytes
	}
	return maxInlineBytes
}

func blobName(value []byte) string {
	sum := sha256.Sum256(value)
	return hex.EncodeToString(sum[:])
}

// store returns the payload with which a record can name the value. A large value is put in a blob. No value gives nil.
func (s *Service) store(ctx context.Context, o work.Owner, value json.RawMessage) (*work.Payload, error) {
	return s.storeWithin(ctx, o, value, maxInlineBytes)
}

// storeWithin is store for a record that has room for only so many bytes of the value.
func (s *Service) storeWithin(ctx context.Context, o work.Owner, value json.RawMessage, inlineBytes int) (*work.Payload, error) {
	switch {
	case len(value) == 0:
		return nil, nil
	case len(value) <= inlineBytes:
		return &work.Payload{Inline: jsontext.Value(value)}, nil
	default:
		payload := &work.Payload{Blob: blobName(value), Size: len(value)}
		return payload, s.backend.Ports.Blobs.Put(ctx, o.Folder()+payload.Blob, value)
	}
}

// storeUnshared is store for a value that will be replaced, such as a checkpoint. Random white space after the JSON gives
// its blob a name of its own, so removing it cannot harm an equal value. Format 1 code reads such a blob as it is.
func (s *Service) storeUnshared(ctx context.Context, o work.Owner, value json.RawMessage) (*work.Payload, error) {
	if !needsBlob(value) {
		return s.store(ctx, o, value)
	}
	padding := strings.NewReplacer("0", " ", "1", "\t").Replace(fmt.Sprintf("%064b", s.backend.Random()))
	payload, err := s.store(ctx, o, append(slices.Clip(value), padding...))
	payload.Size, payload.Unshared = len(value), true
	return payload, err
}

// load returns the bytes of a payload, after checking them against their hash. Nil gives nil.
func (s *Service) load(ctx context.Context, o work.Owner, payload *work.Payload) (json.RawMessage, error) {
	if payload == nil {
		return nil, nil
	}
	if payload.Blob == "" {
		return json.RawMessage(payload.Inline), nil
	}
	key := cmp.Or(payload.Owner, &o).Folder() + payload.Blob
	value, err := s.backend.Ports.Blobs.Get(ctx, key)
	if errors.Is(err, port.ErrNotFound) || (err == nil && blobName(value) != payload.Blob) {
		return nil, fmt.Errorf("%w: %s", errPayloadMissing, key)
	}
	return value[:min(len(value), payload.Size)], err
}
