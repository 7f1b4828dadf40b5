package bridge

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

// maxBodyBytes is more than the API takes in any request.
const maxBodyBytes = 8 << 20

// route answers one request. A nil reply is a 204.
type route func(r *http.Request, body []byte) (reply any, err error)

func (s *Session) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]route{
		"POST /v1/work/claim":        s.claim,
		"POST /v1/work/heartbeat":    s.heartbeat,
		"POST /v1/work/steps":        s.storeSteps,
		"POST /v1/work/settle":       s.settle,
		"POST /v1/fanouts/pages":     s.uploadPage,
		"GET /v1/tasks/{id}/members": s.listMembers,
		"/": func(*http.Request, []byte) (any, error) {
			return nil, task.ErrNotFound.Problemf("ERRAND_WORK_URL has only a worker's routes; the rest of the API is at ERRAND_URL")
		},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			reply, err := s.answer(w, r, handle)
			write(w, reply, err)
		})
	}
	return mux
}

func (s *Session) answer(w http.ResponseWriter, r *http.Request, handle route) (any, error) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1 {
		return nil, task.ErrUnauthenticated.Problemf("this port takes only the token in ERRAND_WORK_TOKEN")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, task.ErrTooLarge.Problemf("the request is over the limit of %d bytes", maxBodyBytes)
	} else if err != nil {
		return nil, err
	}
	return handle(r, body)
}

func write(w http.ResponseWriter, reply any, err error) {
	status, contentType := http.StatusOK, "application/json"
	if err != nil {
		problem, isProblem := errors.AsType[*task.Problem](err)
		if !isProblem {
			problem = task.ErrUnavailable.Problemf("%v", err)
		}
		reply, status, contentType = problem, problem.Status, "application/problem+json"
	}
	if reply == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	// It fails only if the child has gone.
	_ = json.MarshalWrite(w, reply, jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true))
}

func (s *Session) claim(r *http.Request, body []byte) (any, error) {
	var claim struct {
		Wants  `json:",embed"`
		WaitMS int64 `json:"wait_ms"`
	}
	if err := json.Unmarshal(body, &claim, json.RejectUnknownMembers(true)); err != nil {
		return nil, task.ErrInvalidInput.Problemf("%v", err)
	}
	if err := s.register(claim.Wants); err != nil {
		return nil, err
	}
	h := s.take(r.Context(), time.Duration(min(claim.WaitMS, request.MaxWait.Milliseconds()))*time.Millisecond)
	if h == nil {
		return nil, nil
	}
	// On Lambda the function's own time may end before the attempt's.
	given := h.claim
	if deadline, set := h.ctx.Deadline(); set {
		given.AttemptTimeoutMS = max(time.Until(deadline).Milliseconds(), 1)
	}
	return &given, nil
}

// register notes what the first claim asks for, and holds later ones to it.
func (s *Session) register(wants Wants) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case wants.Queue != cmp.Or(s.queue, wants.Queue):
		return task.ErrForbidden.Problemf("this process was started to serve the queue %q, and its code names %q", s.queue, wants.Queue)
	case s.wants == nil:
		if err := request.CheckName(wants.Queue); err != nil {
			return task.ErrInvalidInput.Problemf("%v", err).At("/queue")
		}
		s.wants = &wants
		close(s.ready)
	case wants.Queue != s.wants.Queue || !slices.Equal(wants.Programs, s.wants.Programs):
		return task.ErrForbidden.Problemf("a served process may have one worker, and this one has another for the queue %q", s.wants.Queue)
	}
	return nil
}

func (s *Session) heartbeat(_ *http.Request, body []byte) (any, error) {
	beat, err := request.Heartbeat(body)
	if err != nil {
		return nil, err
	}
	h, err := s.find(beat.Lease)
	if err != nil {
		return nil, err
	}
	if beat.Progress != nil {
		h.attempt.SetProgress(*beat.Progress)
	}
	if beat.Checkpoint != nil {
		err = h.attempt.SaveCheckpoint(beat.Checkpoint)
	}
	return struct{}{}, cmp.Or(err, h.lost())
}

func (s *Session) storeSteps(_ *http.Request, body []byte) (any, error) {
	steps, err := request.Steps(body)
	if err != nil {
		return nil, err
	}
	h, err := s.find(steps.Lease)
	if err != nil {
		return nil, err
	}
	if err := s.fillItems(h, steps.Steps, nil); err != nil {
		return nil, err
	}
	entries, err := request.CheckSteps(steps.Steps)
	if err != nil {
		return nil, err
	}
	stored, err := h.attempt.StoreSteps(entries)
	return &request.StepsReply{Steps: stored}, err
}

// settle replies as soon as the executor has the outcome. The reply never brings the next attempt, since a claim here costs nothing.
func (s *Session) settle(_ *http.Request, body []byte) (any, error) {
	settle, err := request.Settle(body)
	if err != nil {
		return nil, err
	}
	h, err := s.find(settle.Lease)
	if err != nil {
		return nil, err
	}
	if err := s.fillItems(h, settle.Outcome.Store, settle.Outcome.FanOut); err != nil {
		return nil, err
	}
	select {
	case h.outcome <- settle.Outcome:
	default:
	}
	return struct{}{}, nil
}
