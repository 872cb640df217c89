package fsm

import (
	"math"

	"github.com/ticketd/ticketd/internal/codec"
)

// markIntervalMS is how often a generator in use notes how far it has come.
const markIntervalMS = 10 * 60 * 1000

// A Mark is how far a generator had moved at some time.
type Mark struct {
	AtMS     int64
	Distance uint64
}

func (m *Mark) fields(c *codec.Codec) {
	c.Int(&m.AtMS)
	c.Uint(&m.Distance)
}

// markProgress keeps two marks, so that the older is never too young to give a rate.
func markProgress(g generator, nowMS int64) {
	b := g.base()
	if age := nowMS - b.recent.AtMS; age >= markIntervalMS || age <= -markIntervalMS {
		b.older, b.recent = b.recent, Mark{AtMS: nowMS, Distance: g.distance()}
	}
}

// Usage says how full a generator is, in the same terms for every kind.
type Usage struct {
	Kind     Kind
	Name     string
	Retired  bool
	Distance uint64  // how far it has moved; of a partitioned sequence, the furthest partition
	Earlier  Mark    // with Distance, this gives its recent rate
	Share    float64 // used, from 0 to 1; at 1 it is exhausted. Closed partitions do not count
	Forecast Forecast

	Partitioned bool // sequences only
	Journalled  bool // with an archive, its draws wait for the journal, and a restore is exact

	Bounded       bool    // by a horizon short of its end; only then are the next two set
	BeforeHorizon uint64  // how many it can issue without the archive
	PerSecond     float64 // its recent demand

	ExpiresMS   int64 // snowflakes only: when the layout runs out
	Workers     int64 // snowflakes only: how many can be leased
	FreeWorkers int64
}

// SecondsToHorizon returns how long a bounded generator lasts without the archive,
// at its recent demand. With no demand that is infinite.
func (u Usage) SecondsToHorizon() float64 {
	if u.PerSecond == 0 {
		return math.Inf(1)
	}
	return float64(u.BeforeHorizon) / u.PerSecond
}

// share is 1 only if nothing is left: rounding must not make a generator look exhausted.
func share(used, capacity uint64) float64 {
	if used >= capacity {
		return 1
	}
	return min(float64(used)/float64(capacity), 1-1e-15)
}

// Usages describes every generator, by kind and name. loggedMS is the leader's
// time in the last entry applied.
func (s *State) Usages(nowMS int64) (usages []Usage, loggedMS int64) {
	s.visit(func(g generator) { usages = append(usages, s.usageOf(g, nowMS)) })
	s.mu.RLock()
	defer s.mu.RUnlock()
	return usages, s.nowMS
}

func (s *contents) usageOf(g generator, nowMS int64) Usage {
	b := g.base()
	u := Usage{Kind: b.kind, Name: b.name, Retired: b.retired, Distance: g.distance(), Earlier: b.older, Forecast: forecast(g, nowMS)}
	g.describe(&u, nowMS)
	if seq, ok := g.(*sequence); ok {
		u.Partitioned = seq.partitioned
		if seq.openDistance() < seq.distance() {
			u.Forecast = Forecast{} // it is of a closed partition
		}
	}
	u.Journalled = journalled(g)
	if e := g.extent(); s.archive.Mode == ArchiveEnabled && b.horizon < e.capacity && (!u.Journalled || !s.journalling()) {
		u.Bounded, u.BeforeHorizon, u.PerSecond = true, e.lengths.below(b.horizon)-e.lengths.below(min(e.next, b.horizon))+e.unused, demand(g, nowMS)
	}
	return u
}
