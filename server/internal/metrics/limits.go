package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ticketd/ticketd/fsm"
)

var (
	limitUsed  = describe("ticketd_limit_used_ratio", "Share of each of this node's --max-* limits that the cluster uses.", "limit")
	certExpiry = describe("ticketd_certificate_expiry_timestamp_seconds",
		"When the TLS certificate that this node serves expires, in Unix time.")
)

func collectLimits(out chan<- prometheus.Metric, used, most fsm.Limits) {
	share := func(flag string, used, most int64) { out <- gauge(limitUsed, float64(used)/float64(most), flag) }
	share("max-generators", used.Generators, most.Generators)
	share("max-partitions", used.Partitions, most.Partitions)
	share("max-aliases", used.Aliases, most.Aliases)
	share("max-keys", used.Keys, most.Keys)
	share("max-ledger-rows", used.LedgerRows, most.LedgerRows)
}

// WatchCertificate adds the metric of a node that serves TLS.
func (s *Set) WatchCertificate(expires func() time.Time) {
	s.Registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		out <- gauge(certExpiry, float64(expires().Unix()))
	}))
}
