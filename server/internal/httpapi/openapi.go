package httpapi

import (
	_ "embed"
	"net/http"
)

// openAPI is edited by hand. Its test holds it against the routes and their replies.
//
//go:embed openapi.json
var openAPI []byte

func init() {
	register(route{method: "GET", path: "/openapi.json", open: true, always: true, handle: func(c *call) error {
		return c.write(http.StatusOK, jsonType, openAPI)
	}})
}
