package fsm

// Skip tells a generator how much to burn after a restore.
type Skip struct {
	Count  uint64 // IDs or codes that it may have issued since the state was saved
	NowMS  int64
	Freeze bool // Count may not cover them all, so it must issue nothing until an operator has moved it on

	// These are for a state that has recalled an archive's records.
	ToHorizon    bool // first burn all up to the horizon
	CheckHorizon bool // freeze the generator if it ends short of that
	// Exact says that the state has every alias and every journalled draw that anyone was told of. A code
	// space then need not be frozen, and burns nothing in a length of one range.
	Exact bool
}

// Skipped reports what a restore did to one generator.
type Skipped struct {
	Before, After Usage
	Summary       string
	Short         bool // it may stand below IDs that are in use, so it is frozen
}

// SkipAll moves every generator, retired ones too, past what it may have issued
// since this state was saved. It runs offline, on a state that no node serves yet.
func (s *State) SkipAll(skipFor func(kind Kind, name string) Skip) []Skipped {
	s.mu.Lock()
	defer s.mu.Unlock()
	var report []Skipped
	for g := range s.all() {
		b := g.base()
		skip := skipFor(b.kind, b.name)
		g = s.own(g)
		report = append(report, s.skipOne(g, skip))
		g.base().stamps.bounded = 0 // the new cluster's first record stands in for that entry
		if skip.Exact && b.kind == CodeSpaces {
			// It draws nothing until the new cluster has a backup in the archive. Before that, another restore would replay
			// the old journal again, with any record that came too late for this one, and so with aliases that are unknown here.
			g.base().stamps.bounded = s.index
		}
	}
	s.countLedgerRows()
	return report
}

// SkipSnowflakes is SkipAll for the snowflakes alone. It may follow SkipAll, with a later time.
func (s *State) SkipSnowflakes(nowMS int64) []Skipped {
	s.mu.Lock()
	defer s.mu.Unlock()
	var report []Skipped
	for _, g := range s.generators[Snowflakes].sorted {
		report = append(report, s.skipOne(s.own(g), Skip{NowMS: nowMS}))
	}
	return report
}

func (s *contents) skipOne(g generator, skip Skip) Skipped {
	b := g.base()
	skipped := Skipped{Before: s.usageOf(g, skip.NowMS)}
	skipped.Summary = g.skip(skip)
	if skip.Exact && !skip.ToHorizon {
		skipped.Summary = "goes on where it stood, with no gap"
	}
	skipped.Short = skip.Freeze || skip.CheckHorizon && g.extent().lowest < b.horizon
	if skipped.Short {
		b.frozen = true
		if seq, ok := g.(*sequence); ok {
			seq.catchingUp = true
		}
	}
	// A horizon that was not reached stays, or the next restore would not know of it.
	b.horizon = max(b.horizon, g.extent().granted)
	// The jump is no part of the generator's rate.
	now := Mark{AtMS: skip.NowMS, Distance: g.distance()}
	b.older, b.recent = now, now
	skipped.After = s.usageOf(g, skip.NowMS)
	return skipped
}

// sinceCatchingUp is the first format in which a sequence remembers that a restore has frozen it.
const sinceCatchingUp Format = 3

// advanceOutcome says what an advance means in the ledger. While a sequence catches up after a restore,
// it passes IDs that the lost cluster did grant.
func (s *sequence) advanceOutcome() Outcome {
	if s.catchingUp {
		return SkippedByRestore
	}
	return SkippedByAdvance
}
