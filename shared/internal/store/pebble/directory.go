package pebble

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// formatVersion covers the names below and the encodings in format.go.
const formatVersion = 1

const (
	formatFile     = "FORMAT"
	lockFile       = "LOCK"
	storeFolder    = "store"
	blobFolder     = "blobs"
	incomingFolder = ".incoming" // files that are being written

	folderMode = 0o700
	fileMode   = 0o600
)

// directory is the folder that holds a DB.
type directory struct {
	fs   vfs.FS
	path string
}

func (d directory) join(names ...string) string {
	return d.fs.PathJoin(append([]string{d.path}, names...)...)
}

// acquire locks the directory and creates any missing parts. It changes nothing in a directory of an unknown format.
func (d directory) acquire() (io.Closer, error) {
	if _, err := d.checkFormat(); err != nil {
		return nil, err
	}
	if err := d.fs.MkdirAll(d.path, folderMode); err != nil {
		return nil, err
	}
	lock, err := d.fs.Lock(d.join(lockFile))
	if _, cannotCreate := errors.AsType[*fs.PathError](err); cannotCreate {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("it is in use by another Errand process; stop that one or choose another directory (%w)", err)
	}
	if err := d.prepare(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func (d directory) checkFormat() (found bool, err error) {
	content, err := d.readFile(formatFile)
	if errors.Is(err, fs.ErrNotExist) {
		return false, d.checkUnused()
	}
	if err != nil {
		return false, err
	}
	version, err := strconv.Atoi(strings.TrimSpace(string(content)))
	if err != nil || version < 1 {
		return false, fmt.Errorf("its %s file holds %.20q, which is not a format version", formatFile, content)
	}
	if version > formatVersion {
		return false, fmt.Errorf("it has format version %d, and this Errand reads up to %d; upgrade Errand", version, formatVersion)
	}
	return true, nil
}

// checkUnused refuses a directory that has folders with our names but was not made by Errand.
func (d directory) checkUnused() error {
	for _, name := range []string{storeFolder, blobFolder} {
		if _, err := d.fs.Stat(d.join(name)); err == nil {
			return fmt.Errorf("it holds %q but no %s file, so it is not Errand's; choose another directory", name, formatFile)
		}
	}
	return nil
}

// prepare removes half-written files and creates the missing folders. The caller holds the lock.
func (d directory) prepare() error {
	found, err := d.checkFormat()
	if err != nil {
		return err
	}
	incoming := d.join(incomingFolder)
	if err := cmp.Or(d.fs.RemoveAll(incoming), d.fs.MkdirAll(incoming, folderMode)); err != nil {
		return err
	}
	if !found {
		if err := d.writeFile(".", formatFile, fmt.Appendln(nil, formatVersion)); err != nil {
			return err
		}
	}
	return cmp.Or(
		d.fs.MkdirAll(d.join(storeFolder), folderMode),
		d.fs.MkdirAll(d.join(blobFolder), folderMode),
		d.syncFolder("."),
	)
}

func (d directory) readFile(names ...string) (_ []byte, err error) {
	file, err := d.fs.Open(d.join(names...))
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	content := make([]byte, info.Size())
	_, err = io.ReadFull(file, content)
	return content, err
}

// writeFile writes a temporary file, syncs it and renames it, so that a crash leaves the whole file or none.
func (d directory) writeFile(folder, name string, content []byte) error {
	draft := d.join(incomingFolder, rand.Text())
	file, err := d.fs.Create(draft, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = d.fs.Rename(draft, d.join(folder, name))
	}
	if err != nil {
		return errors.Join(err, d.fs.Remove(draft))
	}
	return d.syncFolder(folder)
}

func (d directory) syncFolder(name string) error {
	folder, err := d.fs.OpenDir(d.join(name))
	if err != nil {
		return err
	}
	return cmp.Or(folder.Sync(), folder.Close())
}

// privateFS keeps the files that it creates from other users, whatever the umask.
type privateFS struct{ vfs.FS }

func (p privateFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := p.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(name, fileMode); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (p privateFS) Lock(name string) (io.Closer, error) {
	lock, err := p.FS.Lock(name)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(name, fileMode); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func (p privateFS) Unwrap() vfs.FS { return p.FS }
