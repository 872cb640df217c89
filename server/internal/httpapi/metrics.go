package httpapi

import (
	"cmp"
	"net/http"
	"time"

	"github.com/ticketd/ticketd/server/internal/auth"
	"github.com/ticketd/ticketd/server/internal/metrics"
)

func init() {
	register(route{method: "GET", path: "/metrics", access: auth.Monitor, always: true, handle: func(c *call) error {
		c.api.Metrics.ServeHTTP(c.w, c.r)
		return nil
	}})
}

// newMeters returns a meter for each route, and under nil one for requests that
// have none. They go by a route's pattern: a path may hold a secret.
func newMeters(set *metrics.Set) map[*route]*metrics.Meter {
	meters := map[*route]*metrics.Meter{nil: set.Meter("unknown")}
	for _, group := range routes {
		for _, r := range group {
			meters[r] = set.Meter(r.method + " " + r.path)
		}
	}
	return meters
}

func (c *call) measure() {
	c.api.meters[c.route].Observe(cmp.Or(c.status, http.StatusOK), time.Since(c.start))
}
