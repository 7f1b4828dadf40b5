package pipelines

import (
	"context"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/pipelines/machine"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
)

// The names of a pipeline's logs, which are part of the stored format.
const (
	logInput     = "input"
	logOutput    = "output"
	logChanges   = "changes"
	logManifests = "manifests"
)

const (
	// maxInlineBytes is the largest body kept in the record. Above it, a blob costs less than base64 in a transaction.
	maxInlineBytes = 3 << 10
	// folderEntries is how many entries share a folder of blobs. Removing the folder
	// after its last entry also removes the blobs of writes that never landed.
	folderEntries = 256
)

var (
	// errMissing reports an entry or a blob that the head counts and the store lacks. It may have been trimmed since the head
	// was read. A log's last entry may also not be visible yet, because a read can see half of a transaction.
	errMissing = errors.New("an entry of the pipeline's log is missing")
	errDamaged = errors.New("an entry of the pipeline's log is damaged")
)

// isUnreadable reports whether stored data is missing or damaged, as opposed to the store being out of reach.
func isUnreadable(err error) bool {
	return errors.Is(err, errMissing) || errors.Is(err, errDamaged) || errors.Is(err, durable.ErrUnreadable) ||
		errors.Is(err, machine.ErrDamaged)
}

// extent says that a log has the entries after Trimmed, up to Last. They are numbered from 1.
type extent struct {
	Last    uint64         `json:"last"`
	Trimmed uint64         `json:"trimmed,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// entry is one record of a log. It is never rewritten.
type entry struct {
	At record.Time `json:"at"`
	// ManifestSHA256 names the manifest under which the entry was made.
	ManifestSHA256 string `json:"manifest"`
	// The body is in the blob with the key Blob if that is set, and otherwise in Inline.
	Inline []byte `json:"body,omitzero"`
	Blob   string `json:"blob,omitzero"`
	// Hash is the XXH64 of the blob. It is zero in entries that format 1 code wrote.
	Hash uint64 `json:"xxh64,omitzero"`
}

// log names one log of one run.
type log struct{ runID, name string }

func (h *head) log(name string) log { return log{h.RunID, name} }

func (l log) key(number uint64) port.Key {
	return port.Key{Partition: kindLog + "#" + l.runID + "#" + l.name, Sort: fmt.Sprintf("%020d", number)}
}

// span selects the entries after one number, up to another.
func (l log) span(after, last uint64) port.Span {
	from := l.key(after)
	return port.Span{Partition: from.Partition, After: from.Sort, Before: l.key(last + 1).Sort, Limit: int(last - after)}
}

func runFolder(runID string) string { return "pipelines/" + runID + "/" }

func (l log) folder(number uint64) string {
	return fmt.Sprintf("%s%s/%d/", runFolder(l.runID), l.name, (number-1)/folderEntries)
}

// stage returns an entry for body, after uploading the body if it is large. The entry may be inserted
// under this number, or under another whose blobs share its folder.
func (s *Service) stage(ctx context.Context, l log, number uint64, body []byte) (entry, error) {
	if len(body) <= maxInlineBytes {
		return entry{Inline: body}, nil
	}
	blob := l.folder(number) + s.backend.NewNonce()
	return entry{Blob: blob, Hash: xxhash.Sum64(body)}, s.backend.Ports.Blobs.Put(ctx, blob, body)
}

// insert returns the write of a staged entry, to go with the write of h.
func (s *Service) insert(h *head, name string, number uint64, e entry, at record.Time) (port.Write, error) {
	e.At, e.ManifestSHA256 = at, h.Manifest.SHA256
	return s.entries.Replace(durable.Stored[entry]{Key: h.log(name).key(number)}, &e)
}

// read returns every entry after one number, up to another, or errMissing.
func (s *Service) read(ctx context.Context, l log, after, last uint64) ([]*entry, error) {
	if after >= last {
		return nil, nil
	}
	records, err := s.backend.Ports.Store.Range(ctx, l.span(after, last))
	if err != nil {
		return nil, err
	}
	if uint64(len(records)) != last-after {
		return nil, fmt.Errorf("%w: %s %d to %d", errMissing, l.name, after+1, last)
	}
	entries := make([]*entry, len(records))
	for i, raw := range records {
		stored, err := s.entries.Decode(raw)
		if err != nil {
			return nil, err
		}
		entries[i] = stored.Value
	}
	return entries, nil
}

// body returns an entry's content. A blob is checked against its hash.
func (s *Service) body(ctx context.Context, e *entry) ([]byte, error) {
	if e.Blob == "" {
		return e.Inline, nil
	}
	body, err := s.backend.Ports.Blobs.Get(ctx, e.Blob)
	if errors.Is(err, port.ErrNotFound) {
		return nil, fmt.Errorf("%w: the blob %s", errMissing, e.Blob)
	}
	if err == nil && e.Hash != 0 && xxhash.Sum64(body) != e.Hash {
		return nil, fmt.Errorf("%w: the blob %s does not match its hash", errDamaged, e.Blob)
	}
	return body, err
}

// changesAfter returns the bodies of the entries after this number in the changes log, oldest first.
func (s *Service) changesAfter(ctx context.Context, h *head, after uint64) ([][]byte, error) {
	entries, err := s.read(ctx, h.log(logChanges), after, h.Changes.Last)
	if err != nil {
		return nil, err
	}
	bodies := make([][]byte, len(entries))
	return bodies, s.backend.Each(ctx, len(entries), func(i int) (err error) {
		bodies[i], err = s.body(ctx, entries[i])
		return err
	})
}

// beforeSnapshot is the number of the last entry in the changes log that the latest snapshot makes needless.
func (h *head) beforeSnapshot() uint64 { return max(h.Progress.Snapshot, 1) - 1 }
