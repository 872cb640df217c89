package fsm

// Skip tells a generator how much to burn after a restore.
type Skip struct {
	Count uint64 // IDs or codes that it may have issued since the state was saved
	NowMS int64
	// These two are for a state that has recalled an archive's records.
	ToHorizon    bool // first burn all up to the horizon
	CheckHorizon bool // freeze the generator if it ends short of that
}

// Skipped reports what a restore did to one generator.
type Skipped struct {
	Before, After Usage
	Summary       string
	Short         bool // of its horizon, so it is frozen
}

// SkipAll moves every generator, retired ones too, past what it may have issued
// since this state was saved. It runs offline, on a state that no node serves yet.
func (s *State) SkipAll(skipFor func(kind Kind, name string) Skip) []Skipped {
	s.mu.Lock()
	defer s.mu.Unlock()
	var report []Skipped
	for g := range s.all() {
		g = s.own(g)
		b := g.base()
		skip := skipFor(b.kind, b.name)
		skipped := Skipped{Before: s.usageOf(g, skip.NowMS)}
		skipped.Summary = g.skip(skip)
		if skipped.Short = skip.CheckHorizon && g.extent().lowest < b.horizon; skipped.Short {
			b.frozen = true
		}
		// A horizon that was not reached stays, or the next restore would not know of it.
		b.horizon = max(b.horizon, g.extent().granted)
		// The jump is no part of the generator's rate.
		now := Mark{AtMS: skip.NowMS, Distance: g.distance()}
		b.older, b.recent = now, now
		skipped.After = s.usageOf(g, skip.NowMS)
		report = append(report, skipped)
	}
	s.countLedgerRows()
	return report
}
