package fsm

// Totals returns how much this node's copy of the state holds of each thing that has a limit.
func (s *State) Totals() Limits {
	s.mu.RLock()
	defer s.mu.RUnlock()
	t := s.totals
	return Limits{Generators: t.generators, Partitions: t.partitions, Aliases: t.aliases, Keys: t.keys, LedgerRows: t.ledgerRows}
}
