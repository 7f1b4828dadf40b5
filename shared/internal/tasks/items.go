package tasks

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const (
	// uploadsAtOnce bounds the uploaded pages that one request holds in memory.
	uploadsAtOnce = 8
	// cachedPageBytes bounds the pages that a process keeps for starting members.
	cachedPageBytes = 48 << 20
)

// pageSum is the hash against which a stored page is checked.
func pageSum(stored []byte) string {
	sum := sha256.Sum256(stored)
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

// eachPage calls use with all the items of a source, a few pages at a time and in order. It enforces the limits on the whole.
func (s *Service) eachPage(ctx context.Context, source itemSource, use func([]*fanout.Page) error) error {
	if source.inline != nil {
		return use([]*fanout.Page{source.inline})
	}
	var first, count, size int
	for uploads := range slices.Chunk(source.uploads, uploadsAtOnce) {
		pages := make([]*fanout.Page, len(uploads))
		err := s.backend.Each(ctx, len(pages), func(i int) (err error) {
			pages[i], err = s.readUpload(ctx, uploads[i], first+i)
			return err
		})
		if err != nil {
			return err
		}
		for i, page := range pages {
			count, size = count+page.Len(), size+len(page.Bytes)-page.Len()
			if count > task.MaxFanOutItems || size > request.MaxFanOutBytes {
				return task.ErrInvalidInput.Problemf("the pages up to this one hold %d items of %d bytes, and the limits are %d and %d",
					count, size, task.MaxFanOutItems, request.MaxFanOutBytes).At(pagePointer(first + i))
			}
		}
		if err := use(pages); err != nil {
			return err
		}
		first += len(pages)
	}
	return nil
}

// hashItems hashes the hashes of a fan-out's items, so that paging makes no difference.
func (s *Service) hashItems(ctx context.Context, source itemSource) (sum [sha256.Size]byte, err error) {
	hash := sha256.New()
	err = s.eachPage(ctx, source, func(pages []*fanout.Page) error {
		for _, page := range pages {
			for i := range page.Len() {
				itemSum := sha256.Sum256(page.Item(i))
				hash.Write(itemSum[:])
			}
		}
		return nil
	})
	hash.Sum(sum[:0])
	return sum, err
}

// storeItems copies a fan-out's items into its task's folder, counts them into the plan, and returns the hash of each page.
func (s *Service) storeItems(ctx context.Context, plan *fanout.Plan, source itemSource) (sums []string, err error) {
	err = s.eachPage(ctx, source, func(given []*fanout.Page) error {
		first := len(plan.Pages)
		var pages []*fanout.Page
		for _, page := range given {
			pages = append(pages, page.Split(source.size)...)
		}
		for _, page := range pages {
			plan.Pages, plan.Count, sums = append(plan.Pages, page.Len()), plan.Count+page.Len(), append(sums, pageSum(page.Bytes))
		}
		return s.backend.Each(
			ctx,
			len(pages),
			func(i int) error { return s.backend.Ports.Blobs.Put(ctx, pageKey(plan, first+i), pages[i].Bytes) },
		)
	})
	return sums, err
}

// item returns one member's data, which the caller must not change.
func (s *Service) item(ctx context.Context, plan *fanout.Plan, index int) (json.RawMessage, error) {
	number, offset := plan.Locate(index)
	key := pageKey(plan, number)
	page, err := s.pages.get(key, func() (*fanout.Page, error) {
		mark, err := s.markers.Get(ctx, markerKey(plan))
		if err != nil {
			return nil, err
		}
		stored, err := s.backend.Ports.Blobs.Get(ctx, key)
		if err != nil && !errors.Is(err, port.ErrNotFound) {
			return nil, err
		}
		// A page that format 1 code stored has no hash, so only its number of whole lines can be checked.
		page, hashed := fanout.ReadPage(stored), mark.Value != nil && number < len(mark.Value.Sums)
		if page.Len() != plan.Pages[number] || (hashed && mark.Value.Sums[number] != pageSum(stored)) {
			return nil, fmt.Errorf("%w: %s", errPayloadMissing, key)
		}
		return page, nil
	})
	if err != nil {
		return nil, err
	}
	return page.Item(offset), nil
}
