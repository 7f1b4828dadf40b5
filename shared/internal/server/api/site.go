package api

import (
	_ "embed"
	"net/http"

	"github.com/errand/errand/shared/internal/server/console"
	"github.com/errand/errand/shared/task"
)

// openAPI is joined from the files of ./openapi, so that no binary needs a YAML reader.
//
//go:generate go run -C ../../testing/web ./openapi join
//go:embed openapi.json
var openAPI []byte

// siteRoutes serve what is the same for everyone, and so need no token.
func (s *server) siteRoutes() []route {
	return []route{
		{method: http.MethodGet, path: "/healthz", allow: public, handle: health},
		{method: http.MethodGet, path: "/openapi.json", allow: public, handle: describe},
		{method: http.MethodGet, path: "/{$}", allow: public, handle: consolePage},
		{method: http.MethodGet, path: "/console/{file}", allow: public, handle: consoleAsset},
	}
}

// file is a reply that is sent as it is.
type file struct {
	contentType string
	content     []byte
}

func (f file) write(w http.ResponseWriter) {
	w.Header().Set("Content-Security-Policy", console.Policy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	writeBody(w, http.StatusOK, f.contentType, f.content)
}

// health does not read the table, so that callers without a token cannot use up its capacity.
func health(*call) (reply, error) {
	return reply{http.StatusOK, map[string]string{"status": "ok"}}, nil
}

func describe(*call) (reply, error) {
	return reply{http.StatusOK, file{"application/json", openAPI}}, nil
}

func consolePage(*call) (reply, error) { return consoleFile(console.Page) }

func consoleAsset(c *call) (reply, error) { return consoleFile(c.request.PathValue("file")) }

func consoleFile(name string) (reply, error) {
	content, contentType, found := console.File(name)
	if !found {
		return reply{}, task.ErrNotFound.Problemf("the console has no file %q", name)
	}
	return reply{http.StatusOK, file{contentType, content}}, nil
}
