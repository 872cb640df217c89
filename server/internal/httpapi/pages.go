package httpapi

import (
	_ "embed"
	"net/http"

	"github.com/ticketd/ticketd/server/internal/access"
	"github.com/ticketd/ticketd/server/internal/service"
	"github.com/ticketd/ticketd/server/internal/statuspage"
)

// The routes that are for probes, scrapers and browsers.

//go:generate go test . -run TestTheDescriptionIsFresh -generate

//go:embed openapi.json
var openAPI []byte

func describeAPI(c *call) error    { return c.write(http.StatusOK, jsonType, openAPI) }
func statusPage(c *call) error     { return statuspage.Serve(&c.http.Response, "index.html") }
func statusPageFile(c *call) error { return statuspage.Serve(&c.http.Response, c.segment("{file}")) }
func live(c *call) error           { return c.write(http.StatusOK, textType, []byte("ok\n")) }

func ready(c *call) error {
	if err := c.api.Service.Ready(c.context()); err != nil {
		return err
	}
	return live(c)
}

func scrape(c *call, _ service.Overseer) error {
	if err := c.takeSlot(&c.slots.turn, access.Scrapes); err != nil {
		return err
	}
	c.api.scrape(c.http)
	return nil
}
