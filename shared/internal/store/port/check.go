package port

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

// Further limits of DynamoDB, SQS and S3.
const (
	MaxTransactBytes = 4 << 20
	MaxGroupBytes    = 128
	MaxBlobKeyBytes  = 1024
)

var blobKeyPattern = regexp.MustCompile(`^[A-Za-z0-9_-]+(/[A-Za-z0-9_-]+)*$`)

// Refusals name sizes and positions but never quote keys or bodies, which may
// hold users' data.
func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
}

func checkText(name, text string, minBytes, maxBytes int) error {
	if len(text) < minBytes || len(text) > maxBytes {
		return refuse("%s has %d bytes, not %d to %d", name, len(text), minBytes, maxBytes)
	}
	if !utf8.ValidString(text) {
		return refuse("%s is not UTF-8", name)
	}
	return nil
}

func checkKey(key Key) error {
	return cmp.Or(
		checkText("a partition key", key.Partition, 1, MaxPartitionBytes),
		checkText("a sort key", key.Sort, 1, MaxSortBytes),
	)
}

func checkDistinctKeys(keys []Key) error {
	seen := make(map[Key]bool, len(keys))
	for i, key := range keys {
		if err := checkKey(key); err != nil {
			return err
		}
		if seen[key] {
			return refuse("key %d repeats an earlier one", i)
		}
		seen[key] = true
	}
	return nil
}

func checkWrite(write Write) error {
	record := write.Record
	if err := cmp.Or(checkKey(record.Key), checkText("a revision", string(record.Revision), 1, MaxItemBytes)); err != nil {
		return err
	}
	for index, place := range record.Indexes {
		if place == (Key{}) {
			continue
		}
		if err := checkKey(place); err != nil {
			return fmt.Errorf("index %d: %w", index, err)
		}
	}
	if !record.TTL.IsZero() && record.TTL.Unix() <= 0 {
		return refuse("a TTL must be after 1970")
	}
	if size := ItemBytes(record); size > MaxItemBytes {
		return refuse("the item has %d bytes, more than %d", size, MaxItemBytes)
	}
	return nil
}

func checkTransaction(writes []Write) error {
	if len(writes) == 0 || len(writes) > MaxTransactWrites {
		return refuse("the transaction has %d writes, not 1 to %d", len(writes), MaxTransactWrites)
	}
	keys, size := make([]Key, len(writes)), 0
	for i, write := range writes {
		if err := checkWrite(write); err != nil {
			return fmt.Errorf("write %d: %w", i, err)
		}
		keys[i] = write.Record.Key
		size += ItemBytes(write.Record)
	}
	if size > MaxTransactBytes {
		return refuse("the transaction has %d bytes, more than %d", size, MaxTransactBytes)
	}
	return checkDistinctKeys(keys)
}

func checkSpan(span Span) error {
	if span.Limit < 1 {
		return refuse("a span needs a limit of at least 1, not %d", span.Limit)
	}
	return cmp.Or(
		checkText("a partition key", span.Partition, 1, MaxPartitionBytes),
		checkText("a span's bound", span.After, 0, MaxSortBytes),
		checkText("a span's bound", span.Before, 0, MaxSortBytes),
	)
}

func checkIndex(index Index) error {
	if index < 0 || index >= IndexCount {
		return refuse("there is no index %d", index)
	}
	return nil
}

func checkMessage(message Message) error {
	switch {
	case len(message.Body) == 0 || len(message.Body) > MaxMessageBytes:
		return refuse("the body has %d bytes, not 1 to %d", len(message.Body), MaxMessageBytes)
	case !utf8.Valid(message.Body):
		return refuse("the body is not UTF-8")
	case message.Delay < 0 || message.Delay > MaxDelay:
		return refuse("the delay is %v, not 0s to %v", message.Delay, MaxDelay)
	case len(message.Group) > MaxGroupBytes || strings.ContainsFunc(message.Group, func(r rune) bool { return r < '!' || r > '~' }):
		return refuse("the group is not at most %d ASCII letters, digits and punctuation marks", MaxGroupBytes)
	}
	for offset, r := range string(message.Body) {
		if r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF {
			return refuse("the body holds %U at byte %d", r, offset)
		}
	}
	return nil
}

func checkReceive(limit int, wait time.Duration) error {
	if limit < 1 || limit > MaxReceive {
		return refuse("the receive limit is %d, not 1 to %d", limit, MaxReceive)
	}
	if wait < 0 || wait > MaxReceiveWait {
		return refuse("the receive wait is %v, not 0s to %v", wait, MaxReceiveWait)
	}
	return nil
}

func checkBlobKey(key string) error {
	if len(key) > MaxBlobKeyBytes {
		return refuse("the blob key has %d bytes, more than %d", len(key), MaxBlobKeyBytes)
	}
	if !blobKeyPattern.MatchString(key) {
		return refuse("a blob key is slash-separated segments of ASCII letters, digits, '-' and '_'")
	}
	return nil
}

func checkFolder(folder string) error {
	key, ok := strings.CutSuffix(folder, "/")
	if !ok {
		return refuse("a folder ends in a slash")
	}
	return checkBlobKey(key)
}
