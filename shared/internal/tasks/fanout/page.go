package fanout

import (
	"encoding/json"
	"slices"
)

// A page is closed at 1/pagesWanted of its fan-out's bytes, within these bounds. Small pages let many fan-outs
// share a process's cache, but every lane's record grows with the number of pages.
const (
	pagesWanted  = 32
	minPageBytes = 64 << 10
	maxPageBytes = 1 << 20
)

// Page is some items of a fan-out as they are stored: one on each line. Canonical JSON has no line break.
type Page struct {
	Bytes []byte
	// ends holds the position after each item's line break.
	ends []int32
}

// EncodePage returns the stored form of the items.
func EncodePage(items []json.RawMessage) (stored []byte) {
	for _, item := range items {
		stored = append(append(stored, item...), '\n')
	}
	return stored
}

// ReadPage finds the items in stored bytes. A last line that has no line break was cut short, and is no item.
func ReadPage(stored []byte) *Page {
	page := &Page{Bytes: stored}
	for i, b := range stored {
		if b == '\n' {
			page.ends = append(page.ends, int32(i+1))
		}
	}
	return page
}

// Len is the number of items.
func (p *Page) Len() int { return len(p.ends) }

// MemoryBytes is what the page takes in a cache.
func (p *Page) MemoryBytes() int { return cap(p.Bytes) + 4*cap(p.ends) }

// Item returns one item, which the caller must not change.
func (p *Page) Item(i int) json.RawMessage {
	return slices.Clip(p.Bytes[p.start(i) : p.ends[i]-1])
}

func (p *Page) start(i int) int32 {
	if i == 0 {
		return 0
	}
	return p.ends[i-1]
}

// Split cuts the page into pages of the right size for a fan-out of totalBytes.
func (p *Page) Split(totalBytes int) (pages []*Page) {
	wanted, first := min(max(totalBytes/pagesWanted, minPageBytes), maxPageBytes), 0
	for i, end := range p.ends {
		if int(end-p.start(first)) >= wanted || i == p.Len()-1 {
			pages, first = append(pages, ReadPage(p.Bytes[p.start(first):end])), i+1
		}
	}
	return pages
}
