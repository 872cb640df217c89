// Package httpapi is the HTTP interface. Each resource has a file with its
// table of routes; this one takes a request to its route.
package httpapi

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/auth"
	"github.com/ticketd/ticketd/server/internal/metrics"
	"github.com/ticketd/ticketd/server/internal/service"
)

const (
	// maxRequests bounds the requests under way. One more is refused at once.
	maxRequests = 4096
	maxCount    = 10_000
)

// Config is what the routes work with.
type Config struct {
	// Guard is nil if the node checks no tokens. It then answers only to an IP
	// address, localhost and Hostname, or to other names too with AnyHostname.
	Guard       *auth.Guard
	Hostname    string
	AnyHostname bool

	Node       *cluster.Node
	Metrics    *metrics.Set
	Sequences  *service.Sequences
	Codes      *service.Codes
	Snowflakes *service.Snowflakes
	PublicIDs  *service.PublicIDs
}

// API serves every route.
type API struct {
	Config
	requests    atomic.Int64
	largeBodies atomic.Int64
	backups     atomic.Int64
	meters      map[*route]*metrics.Meter
	digesting   sync.Mutex // a digest needs a copy of the whole state
}

// New returns the handler of a node.
func New(config Config) *API { return &API{Config: config, meters: newMeters(config.Metrics)} }

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := newCall(a, w, r)
	defer c.end()
	if err := a.serve(c); err != nil {
		c.refuse(problem.From(err))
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
	if err := c.authorize(); err != nil {
		return err
	}
	if err := a.Node.Serving(); err != nil && !c.route.always {
		return err
	}
	if err := c.checkName(); err != nil {
		return err
	}
	if err := c.checkKey(); err != nil {
		return err
	}
	if err := c.readParams(); err != nil {
		return err
	}
	for _, p := range c.params {
		if !slices.Contains(c.route.params, p.name) {
			return c.route.unknownParam(p.name)
		}
	}
	return c.route.handle(c)
}
