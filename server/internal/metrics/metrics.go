// Package metrics holds one node's Prometheus metrics. Their number has a bound that
// does not depend on what is requested, or on how many generators there are.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ticketd/ticketd/fsm"
)

const maxScrapes = 16 // at a time

// Set is the metrics of one node. A process may hold several.
type Set struct {
	Registry *prometheus.Registry
	// ClockRefusals counts the requests for time-ordered IDs that a wrong clock has refused.
	ClockRefusals prometheus.Counter

	issued, burned, requests *prometheus.CounterVec
	durations                *prometheus.HistogramVec
	handler                  http.Handler
}

// New returns a Set with every count at zero.
func New() *Set {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	return &Set{
		Registry: registry,
		ClockRefusals: with.NewCounter(prometheus.CounterOpts{
			Name: "ticketd_clock_refusals_total", Help: "Requests for snowflakes or leases that were refused because a clock is wrong.",
		}),
		issued: with.NewCounterVec(prometheus.CounterOpts{
			Name: "ticketd_ids_issued_total", Help: "IDs and codes that this node has handed to clients.",
		}, []string{"kind"}),
		burned: with.NewCounterVec(prometheus.CounterOpts{
			Name: "ticketd_ids_burned_total", Help: "IDs and codes that this node has dropped from its memory unused.",
		}, []string{"kind"}),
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

// Issued returns the count of what was issued of a kind. Keep it: the look-up is slow.
func (s *Set) Issued(kind fsm.Kind) prometheus.Counter { return s.issued.WithLabelValues(string(kind)) }

// Burned returns the count of what was burned of a kind.
func (s *Set) Burned(kind fsm.Kind) prometheus.Counter { return s.burned.WithLabelValues(string(kind)) }
