package pipelines

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
)

// The names of a pipeline's logs, which are part of the stored format.
const (
	logInput     = "input"
	logOutput    = "output"
	logChanges   = "changes"
	logManifests = "manifests"
)

const (
	// maxInlineBytes is where a blob becomes cheaper than base64 in a transaction.
	maxInlineBytes = 3 << 10
	// folderEntries is how many entries share a folder of blobs. Removing the folder
	// after its last entry also removes the blobs of writes that never landed.
	folderEntries = 256
)

// errGone reports an entry that the head counts and the store lacks. It may have been
// trimmed since. The last may also be on its way: a read can see half of a transaction.
var errGone = errors.New("an entry of the pipeline's log is missing")

// extent says that a log has the entries after Trimmed, up to Last. They are numbered from 1.
type extent struct {
	Last    uint64         `json:"last"`
	Trimmed uint64         `json:"trimmed,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// entry is one record of a log. It is never rewritten.
type entry struct {
	At rules.Time `json:"at"`
	// ManifestSHA256 names the manifest under which the entry was made.
	ManifestSHA256 string `json:"manifest"`
	// The body is in the blob of that name, if there is one.
	Inline []byte `json:"body,omitzero"`
	Blob   string `json:"blob,omitzero"`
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

// stage prepares body to be the entry of that number, or of another in its folder.
func (s *Service) stage(ctx context.Context, l log, number uint64, body []byte) (entry, error) {
	if len(body) <= maxInlineBytes {
		return entry{Inline: body}, nil
	}
	blob := l.folder(number) + s.backend.NewNonce()
	return entry{Blob: blob}, s.backend.Ports.Blobs.Put(ctx, blob, body)
}

// insert returns the write of a staged entry, to go with the write of h.
func (s *Service) insert(h *head, name string, number uint64, e entry, at rules.Time) (port.Write, error) {
	e.At, e.ManifestSHA256 = at, h.Manifest.SHA256
	return s.entries.Replace(durable.Stored[entry]{Key: h.log(name).key(number)}, &e)
}

// read returns every entry after one number, up to another, or errGone.
func (s *Service) read(ctx context.Context, l log, after, last uint64) ([]*entry, error) {
	if after >= last {
		return nil, nil
	}
	records, err := s.backend.Ports.Store.Range(ctx, l.span(after, last))
	if err != nil {
		return nil, err
	}
	if uint64(len(records)) != last-after {
		return nil, fmt.Errorf("%w: %s %d to %d", errGone, l.name, after+1, last)
	}
	return s.decode(records)
}

func (s *Service) decode(records []port.Record) ([]*entry, error) {
	entries := make([]*entry, len(records))
	for i, record := range records {
		stored, err := s.entries.Decode(record)
		if err != nil {
			return nil, err
		}
		entries[i] = stored.Value
	}
	return entries, nil
}

func (s *Service) body(ctx context.Context, e *entry) ([]byte, error) {
	if e.Blob == "" {
		return e.Inline, nil
	}
	body, err := s.backend.Ports.Blobs.Get(ctx, e.Blob)
	if errors.Is(err, port.ErrNotFound) {
		return nil, fmt.Errorf("%w: the blob %s", errGone, e.Blob)
	}
	return body, err
}

// changesAfter returns, in order, what brings a state from that entry of the changes to the last.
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

// beforeSnapshot is the last entry of the changes that recovery does not need.
func (h *head) beforeSnapshot() uint64 { return max(h.Progress.Snapshot, 1) - 1 }
