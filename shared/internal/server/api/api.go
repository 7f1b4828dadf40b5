// Package api is Errand's HTTP API: one handler, built from one route table,
// that serves behind API Gateway and on a local listener alike.
package api

import (
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"path"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/errand/errand/shared/internal/hooks"
	"github.com/errand/errand/shared/internal/limits"
	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/schedules"
	"github.com/errand/errand/shared/internal/server/access"
	"github.com/errand/errand/shared/internal/stats"
	"github.com/errand/errand/shared/internal/stats/bulk"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/task"
)

// Config is what the handler serves. Only Open and Log may be left out.
type Config struct {
	Tasks      *tasks.Service
	Limits     *limits.Service
	Pipelines  *pipelines.Service
	Schedules  *schedules.Service
	Tokens     *access.Tokens
	Stats      *stats.Service
	Operations *bulk.Service
	Hooks      *hooks.Service
	// Open treats every caller as an admin and ignores tokens. It is only for a
	// loopback listener: requests with a foreign Host or Origin are refused.
	Open bool
	// Log receives server errors, and nothing for a success or a 4xx. It defaults to slog.Default().
	Log *slog.Logger
}

type server struct {
	Config
	mux *http.ServeMux
}

// New returns the handler for every route, the console included.
func New(config Config) http.Handler {
	if config.Log == nil {
		config.Log = slog.Default()
	}
	s := &server{Config: config}
	s.mux = s.newMux(s.routes())
	return s
}

// newMux registers the routes. ServeMux matches only their paths, and the methods are checked
// here, because ServeMux's own 404 and 405 are plain text and not problem documents.
func (s *server) newMux(routes []route) *http.ServeMux {
	byPath := map[string]map[string]*route{}
	for _, r := range routes {
		if byPath[r.path] == nil {
			byPath[r.path] = map[string]*route{}
		}
		byPath[r.path][r.method] = &r
		if r.method == http.MethodGet {
			byPath[r.path][http.MethodHead] = &r
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/", refusePath)
	for pattern, byMethod := range byPath {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if found := byMethod[r.Method]; found != nil {
				s.serve(w, r, found)
				return
			}
			allowed := strings.Join(slices.Sorted(maps.Keys(byMethod)), ", ")
			w.Header().Set("Allow", allowed)
			writeProblem(w, task.ErrMethodNotAllowed.Problemf("this path takes %s, not %q", allowed, r.Method))
		})
	}
	return mux
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.Open {
		if problem := checkLocal(r); problem != nil {
			writeProblem(w, problem)
			return
		}
	}
	// ServeMux would redirect these, and many clients then turn a POST into a GET.
	if !path.IsAbs(r.URL.Path) || path.Clean(r.URL.Path) != r.URL.Path {
		refusePath(w, r)
		return
	}
	s.mux.ServeHTTP(w, r)
}

func refusePath(w http.ResponseWriter, r *http.Request) {
	writeProblem(w, task.ErrNotFound.Problemf("no route has the path %q; /openapi.json lists the routes", r.URL.Path))
}

func (s *server) serve(w http.ResponseWriter, r *http.Request, found *route) {
	answer, err := s.answer(r, found)
	if err == nil {
		err = answer.write(w)
	}
	if err != nil {
		writeProblem(w, s.problemFor(r.Context(), nameForLog(r, found), err))
	}
}

// nameForLog names a request by its route. The caller's id is included only if it is well formed,
// since a path could hold anything, such as a token's secret sent in place of its id.
func nameForLog(r *http.Request, found *route) string {
	name := found.method + " " + found.path
	if id := r.PathValue("id"); identity.IsID(id) {
		return strings.Replace(name, "{id}", id, 1)
	}
	return name
}

// answer runs a route's handler. It checks the token before it reads the body, so that a caller without one cannot use up memory.
func (s *server) answer(r *http.Request, found *route) (answer reply, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: panic: %v\n%s", errBug, cause, debug.Stack())
		}
	}()
	c := &call{ctx: tasks.WithTraceparent(r.Context(), r.Header.Get("Traceparent")), request: r}
	if c.grant, err = s.authorise(r, found.allow); err != nil {
		return reply{}, err
	}
	if err = c.read(found); err != nil {
		return reply{}, err
	}
	return found.handle(c)
}
