package python

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const treeDomain = "laminardb-python-tree-v1\x00"

// tree is a folder as it was when it was read.
type tree struct {
	root, digest string
	// newest is the file that was written last. When the digest is not the expected
	// one, the error names this file as the likeliest to have changed.
	newest string
}

type entry struct {
	path string // relative, with slashes
	info fs.FileInfo
}

func readTree(root string) (tree, error) {
	entries, err := listTree(root)
	if err != nil {
		return tree{}, err
	}
	t, sum := tree{root: root}, sha256.New()
	sum.Write([]byte(treeDomain))
	var newest time.Time
	for _, e := range entries {
		record := append(binary.BigEndian.AppendUint32([]byte("D"), uint32(len(e.path))), e.path...)
		if !e.info.IsDir() {
			path := filepath.Join(root, e.path)
			record[0] = 'F'
			if record, err = appendContent(record, path); err != nil {
				return tree{}, err
			}
			if e.info.ModTime().After(newest) {
				t.newest, newest = path, e.info.ModTime()
			}
		}
		sum.Write(record)
	}
	t.digest = hex.EncodeToString(sum.Sum(nil))
	return t, nil
}

// listTree returns the files and folders under root. It sorts by whole path,
// which is not the order of a walk: "a.py" comes before "a/b.py".
func listTree(root string) ([]entry, error) {
	var entries []entry
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
			return err
		case d.Type()&fs.ModeSymlink != 0:
			return fmt.Errorf(`%s is a link, and a pinned tree may hold none; "cp -RL" makes a copy without links`, path)
		case !d.IsDir() && !d.Type().IsRegular():
			return fmt.Errorf("%s is neither a file nor a folder", path)
		}
		info, err := d.Info()
		entries = append(entries, entry{path, info})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the folder %s: %w", root, err)
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.path, b.path) })
	return entries, nil
}

// appendContent appends a file's size and hash.
func appendContent(record []byte, path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	sum := sha256.New()
	size, err := io.Copy(sum, file)
	return sum.Sum(binary.BigEndian.AppendUint64(record, uint64(size))), err
}

func (t tree) check(role, want string) error {
	if t.digest == want {
		return nil
	}
	return fmt.Errorf("the %s %s %w: its digest is %s, and the manifest has %s; the file written last is %q",
		role, t.root, ErrChanged, t.digest, want, t.newest)
}
