package fsm

// Skip tells a generator how much to burn after a restore.
type Skip struct {
	Count uint64 // IDs or codes that it may have issued since the state was saved
	NowMS int64
}

// Skipped reports what a restore did to one generator.
type Skipped struct {
	Before, After Usage
	Summary       string
}

// SkipAll moves every generator, retired ones too, past what it may have issued
// since this state was saved. It runs offline, on a state that no node serves yet.
func (s *State) SkipAll(skipFor func(kind Kind, name string) Skip) []Skipped {
	s.mu.Lock()
	defer s.mu.Unlock()
	var report []Skipped
	for g := range s.all() {
		g = s.own(g)
		skip := skipFor(g.base().kind, g.base().name)
		before := usageOf(g, skip.NowMS)
		summary := g.skip(skip)
		// The jump is no part of the generator's rate.
		now := Mark{AtMS: skip.NowMS, Distance: g.distance()}
		g.base().older, g.base().recent = now, now
		report = append(report, Skipped{Before: before, After: usageOf(g, skip.NowMS), Summary: summary})
	}
	return report
}
