package pipelines

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/wire/request"
)

// NewestOutput returns the rows before a cursor, newest first. An empty cursor is the end of
// the output, and a limit of 0 is the default. The page with the oldest row that is kept has no next cursor.
func (s *Service) NewestOutput(
	ctx context.Context, scope Scope, id, cursor string, limit int,
) (page request.Page[json.RawMessage], err error) {
	h, err := s.find(ctx, scope, id)
	if err != nil {
		return page, err
	}
	at, err := s.locate(ctx, h, cmp.Or(cursor, cursorEnd))
	if err != nil {
		return page, err
	}
	expired, _, err := s.expiredOutput(ctx, h)
	if err != nil {
		return page, err
	}
	limit = cmp.Or(limit, defaultOutputLimit)
	last := at.entries + min(at.offset, 1) // A cursor inside an entry has some of that entry's rows before it.
	after := max(expired, last-min(last, uint64(min(limit, maxPageEntries))))
	entries, err := s.read(ctx, h.log(logOutput), after, last)
	if errors.Is(err, errMissing) && cursor == "" {
		entries, err = s.read(ctx, h.log(logOutput), after, last-1) // The last entry may not be visible yet.
	}
	if err != nil {
		return page, s.unreadOutput(h, err)
	}

	page.Items = []json.RawMessage{}
	size := 0
	for i, e := range slices.Backward(entries) {
		lines, err := s.outputBody(ctx, e)
		if err != nil {
			return page, s.unreadOutput(h, err)
		}
		before := h.placeAfter(after + uint64(i))
		if before.entries == at.entries {
			if at.offset >= uint64(len(lines)) || lines[at.offset-1] != '\n' {
				return page, durable.BadCursor()
			}
			lines = lines[:at.offset]
		}
		for len(lines) > 0 {
			start := bytes.LastIndexByte(lines[:len(lines)-1], '\n') + 1
			if size += len(lines) - start; len(page.Items) == limit || size > maxPageBytes {
				page.NextCursor = new(at.String())
				return page, nil
			}
			page.Items, lines = append(page.Items, lines[start:len(lines)-1]), lines[:start]
			before.offset = uint64(start)
			at = before
		}
	}
	if after > expired {
		page.NextCursor = new(h.placeAfter(after).String())
	}
	return page, nil
}

// unreadOutput returns the problem for output that could not be read. What is missing has expired, if the pipeline is old enough for that.
func (s *Service) unreadOutput(h *head, err error) error {
	if errors.Is(err, errMissing) && s.mayBeTrimmed(h.CreatedAt) {
		return cursorExpired()
	}
	return payloadMissing(err)
}
