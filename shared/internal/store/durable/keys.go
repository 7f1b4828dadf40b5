package durable

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
)

// mainSort is the sort key of a thing's main record. Records that belong to it may share its partition.
const mainSort = "-"

// KeyOf returns the key of the main record of one thing. kind is one of the Names of its Kind.
func KeyOf(kind, id string) port.Key {
	return port.Key{Partition: kind + "#" + id, Sort: mainSort}
}

func kindOf(key port.Key) string {
	kind, _, _ := strings.Cut(key.Partition, "#")
	return kind
}

// Digest turns users' text into 22 characters that suit any key. Different
// lists of parts give different digests, even if they join to the same text.
func Digest(parts ...string) string {
	sum := hashParts(parts...)
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

func hashParts(parts ...string) [sha256.Size]byte {
	joined := make([]byte, 0, 128)
	for _, part := range parts {
		joined = append(binary.AppendUvarint(joined, uint64(len(part))), part...)
	}
	return sha256.Sum256(joined)
}

// timeKeyLength is the digits of a Unix time in milliseconds, until the year 2286.
const timeKeyLength = 13

func timeKey(t time.Time) string {
	return fmt.Sprintf("%0*d", timeKeyLength, max(t.UnixMilli(), 0))
}
