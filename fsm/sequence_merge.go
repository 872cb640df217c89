package fsm

// MergeLimit returns how many IDs plain grants of a sequence may add up to, and still be granted
// as one. It is 0 if this node's copy of the state knows no such sequence, or it takes no plain grants.
func (s *State) MergeLimit(name string) int64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	seq, ok := s.generators[Sequences].byName[name].(*sequence)
	if !ok || seq.partitioned || seq.ledger != nil {
		return 0
	}
	return seq.maxBlock
}
