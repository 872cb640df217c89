// Package statuspage is the read-only page that a node serves at /. Its files are
// served as they are written, and it calls only the node that served it.
package statuspage

import (
	"embed"
	"path"

	"github.com/valyala/fasthttp"

	"github.com/ticketd/ticketd/internal/problem"
)

//go:embed static
var files embed.FS

// policy keeps the page from loading or calling anything elsewhere, and from
// running any script but its own, whatever a name on it may contain.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// contentTypes is fixed here because package mime defers to the host's tables.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Serve writes one of the page's files, or refuses a name that it does not have.
func Serve(reply *fasthttp.Response, name string) error {
	content, err := files.ReadFile("static/" + name)
	if err != nil {
		return problem.New(problem.NotFound, "the status page has no file %.100q", name)
	}
	header := &reply.Header
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-cache")
	reply.SetBodyRaw(content)
	return nil
}
