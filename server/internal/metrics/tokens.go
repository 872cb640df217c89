package metrics

import (
	"cmp"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

var tokenIDs = describe("ticketd_token_ids_total",
	"IDs and codes that a token has taken at this node, of the 100 tokens that took most.", "token")

func collectTokens(out chan<- prometheus.Metric, taken map[string]uint64) {
	names := slices.SortedFunc(maps.Keys(taken), func(a, b string) int {
		return cmp.Or(cmp.Compare(taken[b], taken[a]), cmp.Compare(a, b))
	})
	for _, name := range names[:min(len(names), maxNamed)] {
		out <- prometheus.MustNewConstMetric(tokenIDs, prometheus.CounterValue, float64(taken[name]), name)
	}
}
