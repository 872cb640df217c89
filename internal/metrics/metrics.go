// Package metrics holds one node's Prometheus metrics. No label takes its value
// from a request, so their number is bounded.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/ticketd/ticketd/fsm"
)

// Set is the metrics of one node. A process may hold several.
type Set struct {
	Registry *prometheus.Registry
	// ClockRefusals counts the requests for time-ordered IDs that a wrong clock has refused.
	ClockRefusals prometheus.Counter

	issued, burned *prometheus.CounterVec
}

// New returns a Set with every count at zero.
func New() *Set {
	registry := prometheus.NewRegistry()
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
	}
}

// Issued returns the count of what was issued of a kind. Keep it: the look-up is slow.
func (s *Set) Issued(kind fsm.Kind) prometheus.Counter { return s.issued.WithLabelValues(string(kind)) }

// Burned returns the count of what was burned of a kind.
func (s *Set) Burned(kind fsm.Kind) prometheus.Counter { return s.burned.WithLabelValues(string(kind)) }
