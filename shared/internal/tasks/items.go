package tasks

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

const (
	// pageBytes is the size at which a page of items is closed.
	pageBytes = 1 << 20
	// pagesAtOnce bounds the pages that one request holds in memory.
	pagesAtOnce = 8
	// uploadLife is how long an uploaded page waits to be used.
	uploadLife = 24 * time.Hour
)

// A page is one item a line, which is safe because canonical JSON has no line break.
func encodePage(items []json.RawMessage) (page []byte) {
	for _, item := range items {
		page = append(append(page, item...), '\n')
	}
	return page
}

func decodePage(page []byte) (items []json.RawMessage) {
	for line := range bytes.Lines(page) {
		items = append(items, slices.Clip(line[:len(line)-1]))
	}
	return items
}

// UploadItems keeps a page of items for a fan-out that will name it. The page's
// id is random, and is all that gives access to it.
func (e *Service) UploadItems(ctx context.Context, items []json.RawMessage) (request.ItemsPage, error) {
	page := request.ItemsPage{Page: e.backend.NewNonce(), Count: len(items)}
	if _, err := e.discard(ctx, trash{Upload: page.Page}, uploadLife); err != nil {
		return request.ItemsPage{}, err
	}
	return page, e.backend.Ports.Blobs.Put(ctx, uploadKey(page.Page), encodePage(items))
}

// eachPage calls visit, a few at a time, with the pages of a fan-out's request,
// and use, in order, with what visit made of each. It enforces the limits on the whole.
func eachPage[T any](ctx context.Context, e *Service, f *task.FanOut, visit func(int, []json.RawMessage) (T, error), use func(T)) error {
	inline := splitPages(f.Items)
	var count, size int
	for first, total := 0, len(inline)+len(f.Pages); first < total; first += pagesAtOnce {
		group := make([][]json.RawMessage, min(pagesAtOnce, total-first))
		results := make([]T, len(group))
		err := e.backend.Each(ctx, len(group), func(i int) (err error) {
			if len(inline) > 0 {
				group[i] = inline[first+i]
			} else if group[i], err = e.uploaded(ctx, f.Pages, first+i); err != nil {
				return err
			}
			results[i], err = visit(first+i, group[i])
			return err
		})
		if err != nil {
			return err
		}
		for i, items := range group {
			for _, item := range items {
				count, size = count+1, size+len(item)
			}
			if count > task.MaxFanOutItems || size > request.MaxFanOutBytes {
				return task.ErrInvalidInput.Problemf("the pages up to this one hold %d items of %d bytes, and the limits are %d and %d",
					count, size, task.MaxFanOutItems, request.MaxFanOutBytes).At(pagePointer(first + i))
			}
			use(results[i])
		}
	}
	return nil
}

func splitPages(items []json.RawMessage) (pages [][]json.RawMessage) {
	first, size := 0, 0
	for i, item := range items {
		if size += len(item); size >= pageBytes || i == len(items)-1 {
			pages = append(pages, items[first:i+1])
			first, size = i+1, 0
		}
	}
	return pages
}

func pagePointer(index int) string { return "/pages/" + strconv.Itoa(index) }

func (e *Service) uploaded(ctx context.Context, pages []string, index int) ([]json.RawMessage, error) {
	if nonceText.MatchString(pages[index]) {
		if page, err := e.backend.Ports.Blobs.Get(ctx, uploadKey(pages[index])); !errors.Is(err, port.ErrNotFound) {
			return decodePage(page), err
		}
	}
	return nil, task.ErrInvalidInput.Problemf("no page with this id was uploaded in the last 24 hours").At(pagePointer(index))
}

// hashItems hashes the hashes of a fan-out's items, so that paging makes no difference.
func (e *Service) hashItems(ctx context.Context, f *task.FanOut) (sum [sha256.Size]byte, err error) {
	hash := sha256.New()
	err = eachPage(ctx, e, f, func(_ int, items []json.RawMessage) ([]byte, error) {
		sums := make([]byte, 0, len(items)*sha256.Size)
		for _, item := range items {
			itemSum := sha256.Sum256(item)
			sums = append(sums, itemSum[:]...)
		}
		return sums, nil
	}, func(sums []byte) { hash.Write(sums) })
	hash.Sum(sum[:0])
	return sum, err
}

// storeItems copies a fan-out's items into its task's folder, and counts them into the plan.
func (e *Service) storeItems(ctx context.Context, plan *rules.Plan, f *task.FanOut) error {
	return eachPage(ctx, e, f, func(page int, items []json.RawMessage) (int, error) {
		return len(items), e.backend.Ports.Blobs.Put(ctx, ownerOf(&plan.Spec).pageKey(plan.ID, page), encodePage(items))
	}, func(count int) { plan.Pages, plan.Count = append(plan.Pages, count), plan.Count+count })
}

// item returns one member's data, which the caller must not change.
func (e *Service) item(ctx context.Context, plan *rules.Plan, index int) (json.RawMessage, error) {
	page, offset := plan.Locate(index)
	key := ownerOf(&plan.Spec).pageKey(plan.ID, page)
	if items, cached := e.pages.Get(key); cached {
		return items[offset], nil
	}
	done, err := e.backend.TakeTurn(ctx, port.Key{Partition: key})
	if err != nil {
		return nil, err
	}
	defer done()
	items, cached := e.pages.Get(key)
	if !cached {
		body, err := e.backend.Ports.Blobs.Get(ctx, key)
		if err != nil && !errors.Is(err, port.ErrNotFound) {
			return nil, err
		}
		if items = decodePage(body); len(items) != plan.Pages[page] {
			return nil, fmt.Errorf("%w: %s", errPayloadMissing, key)
		}
		e.pages.Add(key, items)
	}
	return items[offset], nil
}
