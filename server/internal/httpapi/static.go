package httpapi

import (
	_ "embed"
	"net/http"

	"github.com/ticketd/ticketd/server/internal/statuspage"
)

// openAPI is edited by hand. Its test holds it against the routes and their replies.
//
//go:embed openapi.json
var openAPI []byte

func describeAPI(c *call) error    { return c.write(http.StatusOK, jsonType, openAPI) }
func statusPage(c *call) error     { return statuspage.Serve(&c.http.Response, "index.html") }
func statusPageFile(c *call) error { return statuspage.Serve(&c.http.Response, c.segment("{file}")) }
