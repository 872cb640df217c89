package metrics

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ticketd/ticketd/internal/problem"
)

// durationBuckets reach from an answer out of memory to one that has waited out an election.
var durationBuckets = []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .1, .5, 1, 5}

// A Meter counts and times the requests of one route.
type Meter struct {
	set   *Set
	route string
	// These look their series up once, and not before the route is used.
	succeeded func() prometheus.Counter
	duration  func() prometheus.Observer
}

// Meter returns the meter of a route. Its name must not come from a request.
func (s *Set) Meter(route string) *Meter {
	m := &Meter{set: s, route: route}
	m.succeeded = sync.OnceValue(func() prometheus.Counter { return m.counter(http.StatusOK) })
	m.duration = sync.OnceValue(func() prometheus.Observer { return s.durations.WithLabelValues(route) })
	return m
}

// Observe records one request. For a success it takes no lock and allocates nothing.
func (m *Meter) Observe(status int, took time.Duration) {
	m.duration().Observe(took.Seconds())
	if status == http.StatusOK {
		m.succeeded().Inc()
	} else {
		m.counter(status).Inc()
	}
}

// ObserveCall records a request that did not come over HTTP, under the status that it would have had.
func (m *Meter) ObserveCall(start time.Time, err error) {
	status := http.StatusOK
	if err != nil {
		status = problem.From(err).Code.Status()
	}
	m.Observe(status, time.Since(start))
}

func (m *Meter) counter(status int) prometheus.Counter {
	return m.set.requests.WithLabelValues(m.route, strconv.Itoa(status))
}
