package metrics

import (
	"fmt"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
)

func TestOnlyTheTokensThatTookMostAreNamed(t *testing.T) {
	taken := map[string]uint64{}
	for i := range uint64(3 * maxNamed) {
		taken[fmt.Sprint("token", i)] = i
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collectTokens(out, taken) }))
	families, err := registry.Gather()
	if err != nil || len(families[0].Metric) != maxNamed {
		t.Fatalf("got %v, %v", families, err)
	}
	for _, metric := range families[0].Metric {
		if count := metric.Counter.GetValue(); count < 2*maxNamed || metric.Label[0].GetValue() != fmt.Sprint("token", count) {
			t.Errorf("got %v", metric)
		}
	}
}
