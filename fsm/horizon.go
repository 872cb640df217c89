package fsm

import (
	"cmp"
	"maps"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// With an archive, no generator moves past its horizon, and that rises only once the
// archive holds the new one. So a restore to the horizons needs no guess.

const (
	// The default headroom is a day's demand, and at most this fraction of what is left.
	headroomShare   = 100
	headroomSeconds = 24 * 60 * 60
	// leastHeadroom is a sequence's smallest default, which a restore or a crash of most nodes burns.
	leastHeadroom = 10_000
	// minDemandMS keeps a new generator's first few requests from passing for a high rate.
	minDemandMS = 60_000
	// wantLifeMS is how long a refused request counts as waiting for a raise.
	wantLifeMS = 5000
)

// bounds is the part of a generator that the archive is concerned with.
type bounds struct {
	born     uint64 // the entry that created it, which tells it from one that it replaced
	recorded uint64 // one more than the revision that the archive has; 0 if it has none
	horizon  uint64 // the first position that must not be granted
	headroom uint64 // 0 for the default
	stamps   stamps
}

func (b *bounds) fields(c *codec.Codec) {
	c.Uint(&b.born)
	c.Uint(&b.recorded)
	c.Uint(&b.horizon)
	c.Uint(&b.headroom)
	c.Since(byte(sinceJournal), func() { b.stamps.fields(c) })
}

// checkHeadroom accepts 0, which stands for "left out".
func checkHeadroom(headroom int64) error {
	if headroom < 0 {
		return problem.New(problem.Invalid, "headroom must be 1 or more")
	}
	return nil
}

// An extent is where a generator stands, in the positions that its horizon counts.
// A snowflake has none.
type extent struct {
	next     uint64 // where the next grant starts
	granted  uint64 // the end of all that may have been issued
	lowest   uint64 // where the hindmost partition goes on, or else as granted
	unused   uint64 // how many below next can still be issued
	capacity uint64
	least    uint64 // the smallest default headroom
	grain    uint64 // a horizon moves in steps of this size

	lengths *codeLengths // only of a code space, which may pass over positions as it grows
}

// A generatorID names one generator.
type generatorID struct {
	kind Kind
	name string
}

// A want is the horizon that a refused request is waiting for.
type want struct {
	horizon uint64
	atMS    int64
}

func (w want) lapsed(nowMS int64) bool { return max(nowMS-w.atMS, w.atMS-nowMS) > wantLifeMS }

// horizonOf returns the first position of g that must not be granted.
func (s *contents) horizonOf(g generator) uint64 {
	if s.archive.Mode != ArchiveEnabled {
		return maxPosition
	}
	return g.base().horizon
}

// checkHorizon refuses to let g issue up to a position, unless a restore would go on
// from there or later. It notes what it refuses, for the leader to raise.
func (t *txn) checkHorizon(g generator, position uint64) error {
	b := g.base()
	if err := cmp.Or(t.archive.Refusal(), t.checkJournal(g)); err != nil {
		return err
	}
	if t.archive.Mode != ArchiveEnabled || b.recorded > 0 && position <= b.horizon {
		return nil
	}
	id := generatorID{b.kind, b.name}
	if old := t.wants[id]; position >= old.horizon || old.lapsed(t.NowMS) {
		t.wants[id] = want{position, t.NowMS}
	}
	return problem.New(problem.ArchiveBehind, "the %s %q would pass what the archive knows of it, and the leader could not store a new record in time; see `ticketd archive status`",
		kinds[b.kind].noun, b.name)
}

// resetHorizons sets each horizon where its generator stands. A frozen one's never
// falls: a restore may have left it short of IDs that are in use.
func (t *txn) resetHorizons() {
	for g := range t.all() {
		b := t.own(g).base()
		if !b.frozen {
			b.horizon = 0
		}
		b.recorded, b.horizon = 0, max(b.horizon, g.extent().granted)
		b.stamps.bounded = 0 // the first record stands in for that entry, so no draw waits for a backup
	}
}

// demand returns how far g has lately moved in a second.
func demand(g generator, nowMS int64) (perSecond float64) {
	for _, mark := range []Mark{g.base().older, g.base().recent} {
		moved := g.distance() - min(mark.Distance, g.distance())
		perSecond = max(perSecond, 1000*float64(moved)/float64(max(nowMS-mark.AtMS, minDemandMS)))
	}
	return perSecond
}

// headroomAt returns how far past a position the horizon of g belongs.
func (s *contents) headroomAt(g generator, position uint64, nowMS int64) uint64 {
	e := g.extent()
	if chosen := g.base().headroom; chosen > 0 {
		return (chosen + e.grain - 1) / e.grain * e.grain
	}
	if g.base().kind == Sequences && s.format >= sinceJournal {
		e.least = leastHeadroom
	}
	day := uint64(min(demand(g, nowMS)*headroomSeconds, maxPosition))
	left := e.capacity - min(position, e.capacity)
	return min(max(day, e.least), left/headroomShare) / e.grain * e.grain
}

// nextHorizon returns where a record should put the horizon of g, and whether it is
// time for one: when a request waits, the definition has changed, or half the headroom is used.
func (s *contents) nextHorizon(g generator, nowMS int64) (horizon uint64, due bool) {
	b, e := g.base(), g.extent()
	from := e.next
	if w := s.wants[generatorID{b.kind, b.name}]; !w.lapsed(nowMS) {
		from = max(from, w.horizon)
	}
	headroom := s.headroomAt(g, from, nowMS)
	horizon = max(b.horizon, e.granted, from, min(e.lengths.reach(from, headroom), e.capacity))
	return horizon, b.recorded != b.lastChange.revision+1 || horizon-b.horizon > headroom/2 || from > b.horizon
}

// AwaitsArchive reports whether a request was refused that a new record would let through.
func (s *State) AwaitsArchive() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.wants) > 0
}

// HorizonInfo shows a generator's horizon.
type HorizonInfo struct {
	Bounded  bool   // the archive is enabled, so there is a horizon
	Horizon  uint64 // how many IDs or codes lie within it
	Headroom uint64 // as chosen, or else the default at present; 0 if neither applies
}

func (i *HorizonInfo) fields(c *codec.Codec) {
	c.Since(byte(sinceArchive), func() {
		c.Bool(&i.Bounded)
		c.Uint(&i.Horizon)
		c.Uint(&i.Headroom)
	})
}

func (t *txn) horizonInfo(g generator) HorizonInfo {
	b, e := g.base(), g.extent()
	info := HorizonInfo{Bounded: t.archive.Mode == ArchiveEnabled, Headroom: b.headroom}
	if info.Bounded {
		info.Horizon = e.lengths.below(min(b.horizon, e.capacity))
		if b.headroom == 0 {
			info.Headroom = t.headroomAt(g, e.next, t.NowMS)
		}
	}
	return info
}

// raiseHorizons takes in a record, or a part of one, that the archive has stored.
type raiseHorizons struct {
	mark    ArchiveMark
	atMS    int64         // when the record was made
	entries []recordEntry // without their definitions
}

func (*raiseHorizons) reply(*codec.Codec) {}

func (r *raiseHorizons) request(c *codec.Codec) {
	r.mark.fields(c)
	c.Int(&r.atMS)
	codec.Slice(c, &r.entries, recordEntryFields)
}

func (r *raiseHorizons) apply(t *txn) error {
	a := &t.archive
	// A later record would not lead back to this one, and so might replace it.
	if a.Mode != ArchiveEnabled || a.Stopped() != nil || a.Crashed || r.mark != a.lastMark() {
		return problem.New(problem.Conflict, "the record is out of date")
	}
	a.Recorded, a.RecordedMS, a.Unchecked, a.Untold = r.mark.Number, r.atMS, false, false
	for _, e := range r.entries {
		if g := t.lookUp(e.generatorID); g != nil && g.base().born == e.born {
			b := t.own(g).base()
			b.recorded, b.horizon = e.revision+1, max(b.horizon, e.horizon)
		}
	}
	maps.DeleteFunc(t.wants, func(id generatorID, w want) bool {
		b := t.lookUp(id).base()
		return w.lapsed(t.NowMS) || b.recorded > 0 && w.horizon <= b.horizon
	})
	return nil
}

// lookUp returns nil if there is no such generator.
func (s *contents) lookUp(id generatorID) generator {
	if r := s.generators[id.kind]; r != nil {
		return r.byName[id.name]
	}
	return nil
}
