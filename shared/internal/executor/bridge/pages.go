package bridge

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"time"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// pages holds the items of large fan-outs, by the id of their page. They stay in memory, since the executor takes a fan-out whole.
type pages map[string]*page

type page struct {
	items    []json.RawMessage
	uploaded time.Time
	// lease is that of the attempt which has named the page, if one has. An upload does not say whose it is.
	lease string
}

// dropUnneeded forgets the pages that none of the held attempts can name.
func (p pages) dropUnneeded(held map[string]*handover) {
	maps.DeleteFunc(p, func(_ string, page *page) bool {
		if page.lease != "" {
			return held[page.lease] == nil
		}
		for _, h := range held {
			if !h.began.After(page.uploaded) {
				return false
			}
		}
		return true
	})
}

func (s *Session) uploadPage(_ *http.Request, body []byte) (any, error) {
	items, err := request.Items(body)
	if err != nil {
		return nil, err
	}
	id := rand.Text()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pages[id] = &page{items: items, uploaded: time.Now()}
	return &request.ItemsPage{Page: id, Count: len(items)}, nil
}

// fillItems replaces the pages of the entries' fan-outs, and of one more that may be nil, with their items.
func (s *Session) fillItems(h *handover, entries []task.StepEntry, more *task.FanOut) error {
	fanOuts := []*task.FanOut{more}
	for _, entry := range entries {
		fanOuts = append(fanOuts, entry.FanOut)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, fanOut := range fanOuts {
		if fanOut == nil {
			continue
		}
		for _, id := range fanOut.Pages {
			page := s.pages[id]
			if page == nil {
				return task.ErrInvalidInput.Problemf("no page %q was uploaded during this attempt", id)
			}
			page.lease, fanOut.Items = h.claim.Lease, append(fanOut.Items, page.items...)
		}
		fanOut.Pages = nil
	}
	return nil
}
