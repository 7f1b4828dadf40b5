package pebble

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"

	"github.com/cockroachdb/pebble/v2"

	"github.com/errand/errand/shared/internal/store/port"
)

// maxInlineBytes is the largest blob that Pebble holds. A larger one has a file of its own, which costs
// two more syncs, but is never copied by a compaction and gives its space back as soon as it is deleted.
const maxInlineBytes = 32 << 10

// The first byte of a blob's entry says where its bytes are.
const (
	placedInline = 'i'
	placedInFile = 'f'
)

// blobs implements port.Blobs. It writes a large blob's Pebble entry before its file and deletes
// it afterwards, so that no crash leaves a file that DeleteFolder cannot find.
type blobs struct{ db *DB }

// blobLock returns the key that locks a blob. It differs from every record's key, whose sort key is never empty.
func blobLock(name string) port.Key { return port.Key{Partition: name} }

// fileName returns the name of a blob's file. It is a hash, because file systems limit a name's length and may ignore its case.
func fileName(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:])
}

func (s blobs) Put(_ context.Context, name string, value []byte) error {
	inline, entry := len(value) <= maxInlineBytes, []byte{placedInFile}
	if inline {
		entry = append([]byte{placedInline}, value...)
	}
	return s.db.use(func() error {
		if s.db.Stuck() {
			return ErrCannotWrite
		}
		defer s.db.locks.lock([]port.Key{blobLock(name)})()
		if !inline && s.holdsInline(name, value) {
			return nil
		}
		if err := s.db.pebble.Set(blobKey(name), entry, pebble.Sync); err != nil || inline {
			return err
		}
		return s.db.dir.writeFile(blobFolder, fileName(name), value)
	})
}

// holdsInline reports whether Pebble has this very blob, as it may from a release that kept larger ones.
// Such a blob must stay there, since a crash while it moved to a file would lose it.
func (s blobs) holdsInline(name string, value []byte) bool {
	entry, _ := s.db.get(blobKey(name)) // An entry that cannot be read is replaced.
	return len(entry) > 0 && entry[0] == placedInline && bytes.Equal(entry[1:], value)
}

func (s blobs) Get(_ context.Context, name string) (value []byte, err error) {
	defer s.db.locks.await(blobLock(name))
	err = s.db.use(func() error {
		entry, err := s.db.get(blobKey(name))
		switch {
		case err != nil:
			return err
		case len(entry) == 0:
			return errDamaged
		case entry[0] == placedInline:
			value = entry[1:]
			return nil
		}
		if value, err = s.db.dir.readFile(blobFolder, fileName(name)); errors.Is(err, fs.ErrNotExist) {
			return port.ErrNotFound
		}
		return err
	})
	return value, err
}

func (s blobs) Delete(_ context.Context, name string) error {
	return s.delete([]port.Key{blobLock(name)})
}

func (s blobs) DeleteFolder(ctx context.Context, folder string) error {
	inside := prefixBounds(blobKey(folder))
	inside.limit = deletesPerCommit
	for ctx.Err() == nil {
		var locks []port.Key
		err := s.db.use(func() error {
			return s.db.scan(inside, func(key, _ []byte) error {
				locks = append(locks, blobLock(string(key[1:])))
				inside.from = append(newKey(key...), 0)
				return nil
			})
		})
		if err != nil || len(locks) == 0 {
			return err
		}
		if err := s.delete(locks); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s blobs) delete(locks []port.Key) error {
	return s.db.write(locks, func(b batch) error {
		removedFiles := false
		for _, lock := range locks {
			err := s.db.dir.fs.Remove(s.db.dir.join(blobFolder, fileName(lock.Partition)))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			removedFiles = removedFiles || err == nil
			b.delete(blobKey(lock.Partition))
		}
		if removedFiles {
			return s.db.dir.syncFolder(blobFolder)
		}
		return nil
	})
}
