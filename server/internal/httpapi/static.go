package httpapi

import (
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/statuspage"
)

func init() {
	register(
		route{method: "GET", path: "/", open: true, always: true, handle: func(c *call) error { return c.pageFile("index.html") }},
		route{method: "GET", path: "/static/{file}", open: true, always: true, handle: func(c *call) error { return c.pageFile(c.segment("{file}")) }},
	)
}

func (c *call) pageFile(name string) error {
	if !statuspage.Serve(c.w, name) {
		return problem.New(problem.NotFound, "the status page has no file %.100q", name)
	}
	return nil
}
