package pgfeed

import (
	"math"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	upDesc = prometheus.NewDesc("ticketd_postgres_up",
		"Whether the feeder's last read of the database succeeded.", []string{"database"}, nil)
	sequencesDesc = prometheus.NewDesc("ticketd_postgres_sequences",
		"Sequences in each state, as 'ticketd postgres status' names them.", []string{"database", "state"}, nil)
	shareLeftDesc = prometheus.NewDesc("ticketd_postgres_block_left_ratio",
		"The share of its block that a sequence has left. It is moved at about 0.2.", []string{"database", "sequence"}, nil)
	secondsLeftDesc = prometheus.NewDesc("ticketd_postgres_block_left_seconds",
		"How long the block lasts at its average rate. An idle sequence has none.", []string{"database", "sequence"}, nil)
)

type counters struct {
	moves, failures *prometheus.CounterVec
}

func newCounters(databases []*Database) counters {
	counter := func(name, help string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"database"})
		for _, db := range databases {
			vector.WithLabelValues(db.name)
		}
		return vector
	}
	return counters{
		moves:    counter("ticketd_postgres_moves_total", "Blocks that this feeder has given to sequences."),
		failures: counter("ticketd_postgres_move_failures_total", "Moves that failed; the log says why."),
	}
}

// Describe implements prometheus.Collector.
func (f *Feeder) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{upDesc, sequencesDesc, shareLeftDesc, secondsLeftDesc} {
		descs <- desc
	}
	f.counters.moves.Describe(descs)
	f.counters.failures.Describe(descs)
}

// Collect implements prometheus.Collector. It reports what the feeder last read, and asks no database.
func (f *Feeder) Collect(metrics chan<- prometheus.Metric) {
	f.counters.moves.Collect(metrics)
	f.counters.failures.Collect(metrics)
	f.mu.Lock()
	shards, up := slices.Clone(f.shards), slices.Clone(f.up)
	f.mu.Unlock()

	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for i, db := range f.databases {
		if !up[i] {
			gauge(upDesc, 0, db.name)
			continue
		}
		gauge(upDesc, 1, db.name)
		counts := map[State]float64{Fed: 0}
		for _, s := range shards[i].Sequences {
			state := shards.state(s)
			counts[state]++
			if !state.hasOwnBlock() || !s.located {
				continue
			}
			gauge(shareLeftDesc, s.shareLeft(s.position), db.name, s.Quoted)
			if left := s.secondsLeft(); !math.IsInf(left, 1) {
				gauge(secondsLeftDesc, left, db.name, s.Quoted)
			}
		}
		for state, count := range counts {
			gauge(sequencesDesc, count, db.name, string(state))
		}
	}
}
