package bridge

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"strconv"
	"sync"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// A page of members ends at either bound.
const (
	membersPerPage  = 1000
	memberPageBytes = 4 << 20
)

// memberReader cuts the executor's sequence of members into pages. A cursor is the number of members before
// its page. The sequence stays open between requests, and is read again from its start if one comes out of turn.
type memberReader struct {
	mu       sync.Mutex
	step     string
	position int
	next     func() (task.Member, error, bool)
	stop     func()
	closed   bool
}

func (s *Session) listMembers(r *http.Request, _ []byte) (any, error) {
	h, err := s.find(r.Header.Get("Errand-Lease"))
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	from, err := strconv.Atoi(cmp.Or(query.Get("cursor"), "0"))
	if err != nil || from < 0 || query.Has("state") || r.PathValue("id") != h.claim.Dispatch.WorkflowID {
		return nil, task.ErrInvalidInput.Problemf("this port lists all members of the lease's own task, from the start or from its own cursor")
	}
	step := query.Get("step")
	return h.members.read(step, from, h.attempt.Line.Members(context.WithoutCancel(h.ctx), step))
}

func (m *memberReader) read(step string, from int, all iter.Seq2[task.Member, error]) (*request.Page[task.Member], error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil, task.ErrLeaseLost.Problemf("the attempt is over")
	}
	if m.next == nil || m.step != step || m.position > from {
		m.reset()
		m.step = step
		m.next, m.stop = iter.Pull2(all)
	}
	page := &request.Page[task.Member]{}
	for size := 0; len(page.Items) < membersPerPage && size < memberPageBytes; {
		member, err, found := m.next()
		if err != nil || !found {
			m.reset()
			return page, err
		}
		if m.position++; m.position > from {
			page.Items, size = append(page.Items, member), size+len(member.Data)+len(member.Result)
		}
	}
	page.NextCursor = new(strconv.Itoa(m.position))
	return page, nil
}

func (m *memberReader) reset() {
	if m.stop != nil {
		m.stop()
	}
	m.next, m.stop, m.position = nil, nil, 0
}

func (m *memberReader) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reset()
	m.closed = true
}
