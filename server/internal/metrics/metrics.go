// Package metrics holds one node's Prometheus metrics. Their number has a bound that
// does not depend on what is requested, or on how many generators there are.
package metrics

import (
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const maxScrapes = 16 // at a time

// Set is the metrics of one node. A process may hold several.
type Set struct {
	Registry *prometheus.Registry

	unserved  atomic.Uint64 // reserved IDs that ended terms have burned
	requests  *prometheus.CounterVec
	durations *prometheus.HistogramVec
	handler   http.Handler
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
		handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes, ErrorHandling: promhttp.ContinueOnError}),
	}
}

// ServeHTTP answers a scrape.
func (s *Set) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.handler.ServeHTTP(w, r) }
