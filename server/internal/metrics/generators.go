package metrics

import (
	"cmp"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/lowest"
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
	visit func(nowMS int64, read func(fsm.Usage))
	now   func() time.Time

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
		s := newSurvey(g.now().UnixMilli())
		g.visit(s.nowMS, s.add)
		if s.seen > maxNamed {
			g.staleAt = start.Add(min(reuseFactor*time.Since(start), maxReuse))
		}
		g.reading = s.reading()
	}
	for _, metric := range g.reading {
		out <- metric
	}
}

// A survey keeps, of the generators that it is shown, those that the metrics name.
type survey struct {
	nowMS int64
	seen  int
	kinds map[fsm.Kind]*kindSurvey

	expiring, crowded ranking // of the snowflakes
}

type kindSurvey struct {
	count                            int
	fullest, nearHorizon, runningOut ranking
}

// A ranking holds the generators with the lowest values. Names break ties, so that series do not come and go.
type ranking = lowest.List[ranked]

type ranked struct {
	value float64
	name  string
}

func newRanking() ranking {
	byValue := func(a, b ranked) int { return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.name, b.name)) }
	return ranking{Limit: maxNamed, Compare: byValue}
}

func newSurvey(nowMS int64) *survey {
	return &survey{nowMS: nowMS, kinds: map[fsm.Kind]*kindSurvey{}, expiring: newRanking(), crowded: newRanking()}
}

func (s *survey) add(u fsm.Usage) {
	s.seen++
	if u.Retired {
		return
	}
	kind := s.kinds[u.Kind]
	if kind == nil {
		kind = &kindSurvey{fullest: newRanking(), nearHorizon: newRanking(), runningOut: newRanking()}
		s.kinds[u.Kind] = kind
	}
	kind.count++
	kind.fullest.Offer(ranked{-u.Share, u.Name})
	if u.PerSecond > 0 {
		kind.nearHorizon.Offer(ranked{u.SecondsToHorizon(), u.Name})
	}
	if u.Forecast.Known {
		kind.runningOut.Offer(ranked{u.Forecast.SecondsLeft, u.Name})
	}
	if u.Kind == fsm.Snowflakes {
		s.expiring.Offer(ranked{float64(u.ExpiresMS-s.nowMS) / 1000, u.Name})
	}
	if u.Workers > 0 {
		s.crowded.Offer(ranked{float64(u.FreeWorkers), u.Name})
	}
}

func (s *survey) reading() (reading []prometheus.Metric) {
	for name, kind := range s.kinds {
		reading = append(reading, gauge(generatorCount, float64(kind.count), string(name)))
		for _, r := range kind.fullest.Items {
			reading = append(reading, gauge(usedRatio, -r.value, string(name), r.name))
		}
		for _, r := range kind.nearHorizon.Items {
			reading = append(reading, gauge(timeToHorizon, r.value, string(name), r.name))
		}
		for _, r := range kind.runningOut.Items {
			reading = append(reading, gauge(timeToEnd, r.value, string(name), r.name))
		}
	}
	for _, r := range s.expiring.Items {
		reading = append(reading, gauge(timeLeft, max(r.value, 0), r.name))
	}
	for _, r := range s.crowded.Items {
		reading = append(reading, gauge(freeWorkers, r.value, r.name))
	}
	return reading
}
