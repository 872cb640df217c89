// Package httpapi is the HTTP interface. routes.go declares each route, and bind.go serves it
// with a method of the service. Only the routes that issue, or move a file, are written by hand.
package httpapi

import (
	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"

	"github.com/ticketd/ticketd/server/internal/httpserver"
	"github.com/ticketd/ticketd/server/internal/metrics"
	"github.com/ticketd/ticketd/server/internal/service"
)

// Config is what the routes work with.
type Config struct {
	Service *service.Service
	Metrics *metrics.Set
	// A node that checks no tokens answers only to an IP address, localhost and
	// Hostname, or to other names too with AnyHostname.
	Hostname    string
	AnyHostname bool
}

// API serves every route.
type API struct {
	Config
	endpoints [maxSegments + 1][]*endpoint // by their number of segments
	unrouted  *endpoint
	scrape    fasthttp.RequestHandler

	lobby lobby
}

// New returns the handler of a node.
func New(config Config) *API {
	a := &API{Config: config, unrouted: &endpoint{meter: config.Metrics.Meter("unknown")}}
	a.scrape = fasthttpadaptor.NewFastHTTPHandler(config.Metrics)
	for _, group := range routes {
		for _, r := range group.routes {
			e := newEndpoint(r)
			e.meter = config.Metrics.Meter(r.pattern)
			a.endpoints[len(e.segments)] = append(a.endpoints[len(e.segments)], e)
		}
	}
	return a
}

// Handle answers one request.
func (a *API) Handle(conn *httpserver.Conn, request *fasthttp.RequestCtx) {
	c := newCall(a, conn, request)
	defer c.end()
	err := c.findRoute()
	if err == nil {
		c.caller = a.Service.Stranger()
		err = c.route.serve(c)
		c.audit(err)
	}
	if err != nil {
		c.refuse(err)
	}
}
