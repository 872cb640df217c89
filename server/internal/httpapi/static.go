package httpapi

import (
	_ "embed"
	"net/http"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/statuspage"
)

// openAPI is edited by hand. Its test holds it against the routes and their replies.
//
//go:embed openapi.json
var openAPI []byte

func describeAPI(c *call) error    { return c.write(http.StatusOK, jsonType, openAPI) }
func statusPage(c *call) error     { return c.pageFile("index.html") }
func statusPageFile(c *call) error { return c.pageFile(c.segment("{file}")) }

func (c *call) pageFile(name string) error {
	if !statuspage.Serve(c.w, name) {
		return problem.New(problem.NotFound, "the status page has no file %.100q", name)
	}
	return nil
}
