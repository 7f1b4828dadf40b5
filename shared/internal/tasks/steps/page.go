package steps

import (
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxRecentBytes is how much the ended steps may take in the task's record. Compressed, the record then usually fits one write unit.
	maxRecentBytes = 2000
	// maxPageBytes keeps a page well inside the size of a record, even if its text needs escapes.
	maxPageBytes = 48 << 10
)

// Page is the record of some ended steps. Its key has the position of the first, so
// writers who race to store it agree on what it starts with, and any of their pages will do.
type Page struct {
	First   int            `json:"first"`
	Steps   []*Step        `json:"steps"`
	Unknown jsontext.Value `json:",embed"`
}

// NextPage returns the page that should move out of the record now, or nil. The log may be nil.
func (l *Log) NextPage() *Page {
	if l == nil {
		return nil
	}
	count, size := 0, 0
	for ; count < len(l.Recent) && size < maxPageBytes; count++ {
		size += l.Recent[count].Size()
	}
	if size <= maxRecentBytes {
		return nil
	}
	return &Page{First: l.Paged, Steps: l.Recent[:count]}
}

// MayHavePages reports whether the log has a page, or one may have been stored for a write that did not follow. The log may be nil.
func (l *Log) MayHavePages() bool { return l != nil && (l.Paged > 0 || l.NextPage() != nil) }

// Drop takes this many of the oldest ended steps out of the record. Their pages must be stored.
func (l *Log) Drop(count int) { l.Paged, l.Recent = l.Paged+count, l.Recent[count:] }
