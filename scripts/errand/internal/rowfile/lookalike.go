package rowfile

import (
	"bytes"
	"hash/maphash"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/errand/errand/shared/process"
)

// maxWatchedKeys bounds the memory of lookalikes.
const maxWatchedKeys = 250_000

// lookalikes warns of keys such as "Alice" and "alice ", which look the same to a person and
// are different keys to a pipeline. It changes none: only the user knows what was meant.
type lookalikes struct {
	notes *Findings
	// off is set if a key column is base64, where letter case is no accident.
	off  bool
	seed maphash.Seed
	// seen has the hashes of the keys, and firstLines the line of each folded key.
	seen       map[uint64]struct{}
	firstLines map[uint64]int
}

func newLookalikes(d *process.ProcessFunctionDescriptor, notes *Findings) *lookalikes {
	off := slices.ContainsFunc(d.InputSchema, func(c process.Column) bool {
		return c.DataType.Type == process.TypeBinary && slices.Contains(d.KeyColumns, c.Name)
	})
	return &lookalikes{notes: notes, off: off, seed: maphash.MakeSeed(), seen: map[uint64]struct{}{}, firstLines: map[uint64]int{}}
}

// see checks the key of one row, given as JSON, against those before it.
func (l *lookalikes) see(line int, key []byte) {
	exact := maphash.Bytes(l.seed, key)
	if _, known := l.seen[exact]; known || l.off || len(l.seen) == maxWatchedKeys {
		return
	}
	l.seen[exact] = struct{}{}
	folded := maphash.Bytes(l.seed, fold(key))
	if first, taken := l.firstLines[folded]; taken {
		l.notes.addf("line %d: the key %.80s looks like the one on line %d, but is another, with its own state", line, key, first)
		return
	}
	l.firstLines[folded] = line
	// Warn even if this file has no key that looks the same, since another file may have the composed form.
	if !norm.NFC.IsNormal(key) {
		l.notes.addf("line %d: the key %.80s is not in Unicode's composed form (NFC), and is another key than the composed one", line, key)
	}
}

// fold drops letter case, Unicode form, and the spaces and periods around each string.
func fold(key []byte) []byte {
	folded := make([]byte, 0, len(key))
	for part := range bytes.SplitSeq(bytes.ToLower(norm.NFKC.Bytes(key)), []byte(`"`)) {
		folded = append(append(folded, bytes.Trim(part, " .")...), '"')
	}
	return folded
}
