package metrics

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ticketd/ticketd/fsm"
)

const (
	// maxNamed is how many generators of a kind a metric names. They are those
	// closest to trouble, so an alert misses none until that many are firing.
	maxNamed = 100
	// Reading the generators holds up the log, so a reading is used again for
	// this many times as long as it took.
	reuseFactor = 100
	maxReuse    = 30 * time.Second
)

var (
	generatorCount = describe("ticketd_generators", "Generators that are not retired.", "kind")
	usedRatio      = describe("ticketd_generator_used_ratio",
		"Share used, from 0 to 1, of the 100 fullest generators of each kind.", "kind", "name")
	timeToEnd = describe("ticketd_generator_time_left_seconds",
		"Time until a sequence or code space runs out at its present rate, of the 100 of each kind with least.", "kind", "name")
	timeLeft = describe("ticketd_snowflake_time_left_seconds",
		"Time until the layout runs out, of the 100 snowflakes with least.", "name")
	freeWorkers = describe("ticketd_snowflake_free_workers",
		"Workers that can be leased now, of the 100 snowflakes with fewest.", "name")
	timeToHorizon = describe("ticketd_archive_horizon_seconds",
		"Time until a generator would meet its horizon if the archive were away, of the 100 of each kind with least.", "kind", "name")
)

// generators collects how full the generators are.
type generators struct {
	read func(now time.Time) []fsm.Usage
	now  func() time.Time

	mu      sync.Mutex
	reading []prometheus.Metric
	staleAt time.Time
}

func (g *generators) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{generatorCount, usedRatio, timeToEnd, timeLeft, freeWorkers, timeToHorizon} {
		out <- desc
	}
}

func (g *generators) Collect(out chan<- prometheus.Metric) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if start := time.Now(); !start.Before(g.staleAt) {
		now := g.now()
		usages := g.read(now)
		if len(usages) > maxNamed {
			g.staleAt = start.Add(min(reuseFactor*time.Since(start), maxReuse))
		}
		g.reading = measure(usages, now)
	}
	for _, metric := range g.reading {
		out <- metric
	}
}

func measure(usages []fsm.Usage, now time.Time) (reading []prometheus.Metric) {
	byKind := map[fsm.Kind][]fsm.Usage{}
	for _, u := range usages {
		if !u.Retired {
			byKind[u.Kind] = append(byKind[u.Kind], u)
		}
	}
	for kind, all := range byKind {
		reading = append(reading, gauge(generatorCount, float64(len(all)), string(kind)))
		for _, u := range lowest(all, func(u fsm.Usage) float64 { return -u.Share }) {
			reading = append(reading, gauge(usedRatio, u.Share, string(kind), u.Name))
		}
		for _, u := range lowest(all, fsm.Usage.SecondsToHorizon) {
			if u.PerSecond > 0 {
				reading = append(reading, gauge(timeToHorizon, u.SecondsToHorizon(), string(kind), u.Name))
			}
		}
		inUse := slices.DeleteFunc(slices.Clone(all), func(u fsm.Usage) bool { return !u.Forecast.Known })
		for _, u := range lowest(inUse, func(u fsm.Usage) float64 { return u.Forecast.SecondsLeft }) {
			reading = append(reading, gauge(timeToEnd, u.Forecast.SecondsLeft, string(kind), u.Name))
		}
	}
	flakes := byKind[fsm.Snowflakes]
	for _, u := range lowest(flakes, func(u fsm.Usage) float64 { return float64(u.ExpiresMS) }) {
		reading = append(reading, gauge(timeLeft, max(float64(u.ExpiresMS-now.UnixMilli())/1000, 0), u.Name))
	}
	flakes = slices.DeleteFunc(flakes, func(u fsm.Usage) bool { return u.Workers == 0 })
	for _, u := range lowest(flakes, func(u fsm.Usage) float64 { return float64(u.FreeWorkers) }) {
		reading = append(reading, gauge(freeWorkers, float64(u.FreeWorkers), u.Name))
	}
	return reading
}

// lowest sorts usages, and returns the first few. Names break ties, so that
// series do not come and go.
func lowest(usages []fsm.Usage, by func(fsm.Usage) float64) []fsm.Usage {
	slices.SortFunc(usages, func(a, b fsm.Usage) int { return cmp.Or(cmp.Compare(by(a), by(b)), cmp.Compare(a.Name, b.Name)) })
	return usages[:min(len(usages), maxNamed)]
}
