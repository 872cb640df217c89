// Package metrics holds one node's Prometheus metrics. Their number has a bound that
// does not depend on what is requested, or on how many generators there are.
package metrics

import (
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ticketd/ticketd/internal/problem"
)

// Set is the metrics of one node. A process may hold several.
type Set struct {
	http.Handler // answers a scrape
	Registry     *prometheus.Registry

	unserved  atomic.Uint64 // reserved IDs that ended terms have burned
	requests  *prometheus.CounterVec
	durations *prometheus.HistogramVec
}

// New returns a Set with every count at zero.
func New() *Set {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	return &Set{
		Registry: registry,
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "ticketd_requests_total", Help: "Requests that this node has answered, by HTTP status.",
		}, []string{"route", "status"}),
		durations: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "ticketd_request_duration_seconds", Help: "Time from a request's arrival to its reply.", Buckets: durationBuckets,
		}, []string{"route"}),
		Handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}),
	}
}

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
