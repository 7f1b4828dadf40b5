// Package ratedapi is an API that enforces a rate, and a program that calls it, for the tests of limits.
package ratedapi

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

// Program calls the URL that is its data. A reply other than 200 fails the attempt.
var Program = task.Program{ID: "call-api", Version: "1"}

// Register adds Program to a worker.
func Register(w *worker.Worker) {
	worker.Handle(w, Program.ID, Program.Version, func(ctx context.Context, job *worker.Job[string]) (int, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, job.Data, nil)
		if err != nil {
			return 0, err
		}
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0, err
		}
		defer reply.Body.Close()
		if reply.StatusCode != http.StatusOK {
			return 0, fmt.Errorf("the API answered %s", reply.Status)
		}
		return reply.StatusCode, nil
	})
}

// API answers 429 to a call if it has accepted Count calls within the last Span.
type API struct {
	Count int
	Span  time.Duration
	Now   func() time.Time

	mu       sync.Mutex
	accepted []time.Time
	refused  int
}

func (a *API) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.Now()
	if n := len(a.accepted); n >= a.Count && now.Sub(a.accepted[n-a.Count]) < a.Span {
		a.refused++
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	a.accepted = append(a.accepted, now)
}

// Tally counts the calls. slowness is the time from the first accepted call to the last, over the least that the rate allows.
func (a *API) Tally() (accepted, refused int, slowness float64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if accepted = len(a.accepted); accepted > a.Count {
		slowness = a.accepted[accepted-1].Sub(a.accepted[0]).Seconds() / (float64((accepted-1)/a.Count) * a.Span.Seconds())
	}
	return accepted, a.refused, slowness
}
