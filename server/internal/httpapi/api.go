// Package httpapi is the HTTP interface. A handler parses a request, calls the
// service and renders the result. routes.go lists them all.
package httpapi

import (
	"net/http"
	"sync/atomic"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/metrics"
	"github.com/ticketd/ticketd/server/internal/service"
)

// maxRequests bounds the requests under way. One more is refused at once.
const maxRequests = 4096

// Config is what the routes work with.
type Config struct {
	Service *service.Service
	Members Members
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

	requests, largeBodies atomic.Int64 // under way
}

// New returns the handler of a node.
func New(config Config) *API {
	a := &API{Config: config, unrouted: newEndpoint(route{pattern: "unknown"}, config.Metrics)}
	for _, r := range routes {
		e := newEndpoint(r, config.Metrics)
		a.endpoints[len(e.segments)] = append(a.endpoints[len(e.segments)], e)
	}
	return a
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := newCall(a, w, r)
	defer c.end()
	if err := a.serve(c); err != nil {
		c.refuse(err)
	}
}

func (a *API) serve(c *call) error {
	if err := c.findRoute(); err != nil {
		return err
	}
	if !c.route.always {
		defer a.requests.Add(-1)
		if a.requests.Add(1) > maxRequests {
			return problem.New(problem.Overloaded, "this node has its limit of %d requests under way; try again shortly, or at another node", maxRequests)
		}
	}
	return c.route.serve(c)
}
