package fsm

import (
	"maps"
	"slices"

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
	Share    float64 // used, from 0 to 1; at 1 it is exhausted

	ExpiresMS   int64 // snowflakes only: when the layout runs out
	Workers     int64 // snowflakes only: how many can be leased
	FreeWorkers int64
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
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.each(func(kind Kind, name string, g generator) {
		usages = append(usages, usageOf(kind, name, g, nowMS))
	})
	return usages, s.nowMS
}

func usageOf(kind Kind, name string, g generator, nowMS int64) Usage {
	u := Usage{Kind: kind, Name: name, Retired: g.base().retired, Distance: g.distance(), Earlier: g.base().older}
	g.describe(&u, nowMS)
	return u
}

func (s *contents) each(visit func(Kind, string, generator)) {
	for _, kind := range slices.Sorted(maps.Keys(s.generators)) {
		r := s.generators[kind]
		for _, name := range r.names {
			visit(kind, name, r.byName[name])
		}
	}
}
