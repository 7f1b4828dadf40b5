// Package console holds the web console: static files, served as they are
// written, that call the public API with the user's token.
package console

import (
	"embed"
	"path"
)

// Page is the name of the console's one page.
const Page = "index.html"

// Policy is the content security policy to serve the files under. Trusted types
// make the browser refuse any assignment of markup, so users' text stays text.
const Policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// files holds the console's own assets, and libraries as their makers released them, each with its licence:
// dist/preact.mjs of the npm package preact 11.3.0, and dist/uPlot.iife.min.js and dist/uPlot.min.css of uplot 1.6.32.
//
//go:embed assets libraries
var files embed.FS

// contentTypes does not come from package mime, whose answers depend on the host.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".txt":  "text/plain; charset=utf-8",
	".svg":  "image/svg+xml",
}

// File returns the console's file of that name.
func File(name string) (content []byte, contentType string, found bool) {
	for _, folder := range []string{"assets/", "libraries/"} {
		if content, err := files.ReadFile(folder + name); err == nil {
			return content, contentTypes[path.Ext(name)], true
		}
	}
	return nil, "", false
}
