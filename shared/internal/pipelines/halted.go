package pipelines

import (
	"context"

	"github.com/errand/errand/shared/internal/store/port"
)

// haltedList is the partition of port.IndexAllFailed that lists the halted pipelines of every scope. It is part of the
// stored format. One partition is enough, since the index changes only when a pipeline halts or resumes.
const haltedList = "halted-pipelines"

// Halted returns the ids of up to limit halted pipelines. It reads an index, which may lag a little.
func (s *Service) Halted(ctx context.Context, limit int) (ids []string, err error) {
	entries, err := s.backend.Ports.Store.Query(ctx, port.IndexAllFailed, port.Span{Partition: haltedList, Limit: limit})
	for _, entry := range entries {
		ids = append(ids, entry.Sort)
	}
	return ids, err
}
