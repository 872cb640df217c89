package fsm

import "math"

// sinceLeapsAreNoDemand is the first format in which an advance or an import does not raise the default headroom.
const sinceLeapsAreNoDemand Format = 3

// A pace samples how fast a generator is used up, to tell when it will run out. It is
// this node's own: no snapshot holds it and no command's result depends on it.
//
// Its times are those of the log's entries, so a replay gives the same samples as
// the first run. It starts anew with each snapshot that is loaded, and so after a restore.
type pace struct {
	older, recent Mark   // each is how much was consumed just after a command, and that command's time
	latest        Mark   // how much was consumed just before the latest command, and its time
	leapt         uint64 // what advances and imports have used, which says nothing about demand
}

// consumed returns how much of g is used, leaving out its leaps.
func consumed(g generator) uint64 {
	used, _ := g.stock()
	return used - min(g.base().pace.leapt, used)
}

// samplePace comes before each command that may use some of g. It marks where the command
// before has left g, if that used any, so one large block alone never passes for a rate.
func samplePace(g generator, nowMS int64) {
	p, distance := &g.base().pace, consumed(g)
	if age := p.latest.AtMS - p.recent.AtMS; max(age, -age) >= markIntervalMS && distance != p.latest.Distance {
		p.older, p.recent = p.recent, Mark{AtMS: p.latest.AtMS, Distance: distance}
	}
	p.latest = Mark{AtMS: nowMS, Distance: distance}
}

// beginLeap keeps what is used of g out of its pace and its demand, until end is called.
func (t *txn) beginLeap(g generator) (end func()) {
	used, _ := g.stock()
	distance := g.distance()
	return func() {
		b := g.base()
		usedAfter, _ := g.stock()
		b.pace.leapt += usedAfter - min(used, usedAfter)
		if t.format >= sinceLeapsAreNoDemand {
			leap := g.distance() - min(distance, g.distance())
			b.older.Distance += leap
			b.recent.Distance += leap
		}
	}
}

// A Forecast says how long a sequence or a code space lasts at its present rate.
type Forecast struct {
	Known       bool // false until it has been in use for a minute, and while it is frozen or retired
	SecondsLeft float64
}

// forecast takes the higher rate of the two marks, so that it sees a surge within a minute.
func forecast(g generator, nowMS int64) Forecast {
	b, perSecond := g.base(), 0.0
	for _, mark := range []Mark{b.pace.older, b.pace.recent} {
		if age := nowMS - mark.AtMS; mark.AtMS != 0 && age >= minDemandMS {
			moved := max(consumed(g), mark.Distance) - mark.Distance
			perSecond = max(perSecond, 1000*float64(moved)/float64(age))
		}
	}
	if perSecond == 0 || b.retired || b.frozen {
		return Forecast{}
	}
	_, left := g.stock()
	return Forecast{Known: true, SecondsLeft: math.Ceil(float64(left) / perSecond)}
}

// Forecast returns this node's forecast for a generator.
func (s *State) Forecast(kind Kind, name string, nowMS int64) Forecast {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if g := s.lookUp(generatorID{kind, name}); g != nil {
		return forecast(g, nowMS)
	}
	return Forecast{}
}
