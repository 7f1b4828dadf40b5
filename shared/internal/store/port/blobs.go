package port

import "context"

// Blobs stores immutable byte strings. Keys are slash-separated segments of
// ASCII letters, digits, '-' and '_', and no key is a folder of another.
type Blobs interface {
	// Put is atomic, and durable when it returns. Writers never put different
	// bytes under one key.
	Put(ctx context.Context, key string, value []byte) error
	// Get returns the blob, or ErrNotFound.
	Get(ctx context.Context, key string) ([]byte, error)
	// Delete removes one blob. Deleting a missing one succeeds.
	Delete(ctx context.Context, key string) error
	// DeleteFolder removes every blob under folder, which ends in a slash.
	DeleteFolder(ctx context.Context, folder string) error
}
