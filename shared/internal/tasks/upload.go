package tasks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// uploadLife is how long an uploaded page waits to be used.
const uploadLife = 24 * time.Hour

// upload describes an uploaded page. It is part of the trash record that will remove the page.
type upload struct {
	// TenantID and Namespace are the scope of the uploader's token.
	TenantID  string         `json:"tenant,omitzero"`
	Namespace string         `json:"ns,omitzero"`
	Sum       string         `json:"sum"`
	Size      int            `json:"size"`
	Unknown   jsontext.Value `json:",embed"`
}

// UploadItems keeps a page of items for a fan-out that will name it. The page belongs to the scope of the caller's token.
func (s *Service) UploadItems(ctx context.Context, caller Scope, items []json.RawMessage) (request.ItemsPage, error) {
	page, stored := request.ItemsPage{Page: s.backend.NewNonce(), Count: len(items)}, fanout.EncodePage(items)
	about := &upload{TenantID: caller.TenantID, Namespace: caller.Namespace, Sum: pageSum(stored), Size: len(stored)}
	if _, err := s.discard(ctx, trash{Upload: page.Page, About: about}, uploadLife); err != nil {
		return request.ItemsPage{}, err
	}
	return page, s.backend.Ports.Blobs.Put(ctx, uploadKey(page.Page), stored)
}

// itemSource is the items of a request for a fan-out. They are either in the request, or in uploaded pages.
type itemSource struct {
	inline  *fanout.Page
	uploads []*trash
	// size is the bytes of all the items. Pages that format 1 code took add nothing to it.
	size int
}

// findItems checks that a caller may use the pages that it names, for a fan-out in the given scope.
func (s *Service) findItems(ctx context.Context, caller, scope Scope, f *task.FanOut) (source itemSource, err error) {
	if len(f.Pages) == 0 {
		source.inline = fanout.ReadPage(fanout.EncodePage(f.Items))
		source.size = len(source.inline.Bytes)
		return source, nil
	}
	keys := make([]port.Key, len(f.Pages))
	for i, id := range f.Pages {
		if !nonceText.MatchString(id) {
			return source, noSuchPage(i)
		}
		if first := slices.Index(f.Pages, id); first < i {
			return source, task.ErrInvalidInput.Problemf("this is page %d again; upload the items again to repeat them", first).At(pagePointer(i))
		}
		keys[i] = (&trash{Upload: id}).key()
	}
	found, err := s.trash.GetMany(ctx, keys)
	if err != nil {
		return source, err
	}
	for i, stored := range found {
		if stored.Value == nil {
			return source, noSuchPage(i)
		}
		if about := stored.Value.About; about != nil {
			uploader := Scope{TenantID: about.TenantID, Namespace: about.Namespace}
			if !caller.covers(uploader) || !uploader.covers(scope) {
				return source, noSuchPage(i)
			}
			source.size += about.Size
		}
		source.uploads = append(source.uploads, stored.Value)
	}
	return source, nil
}

// readUpload reads the page that a request names at this index.
func (s *Service) readUpload(ctx context.Context, page *trash, index int) (*fanout.Page, error) {
	stored, err := s.backend.Ports.Blobs.Get(ctx, uploadKey(page.Upload))
	switch {
	case errors.Is(err, port.ErrNotFound):
		return nil, noSuchPage(index)
	case err != nil:
		return nil, err
	case !bytes.HasSuffix(stored, []byte("\n")) || (page.About != nil && page.About.Sum != pageSum(stored)):
		return nil, task.ErrPayloadMissing.Problemf("the stored page is damaged; upload it again").At(pagePointer(index))
	default:
		return fanout.ReadPage(stored), nil
	}
}

func pagePointer(index int) string { return "/pages/" + strconv.Itoa(index) }

// noSuchPage is also the answer for another tenant's page, so that a caller cannot learn that it exists.
func noSuchPage(index int) error {
	return task.ErrInvalidInput.Problemf("no page with this id was uploaded for this scope in the last 24 hours").At(pagePointer(index))
}
