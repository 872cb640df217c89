package fsm

import "iter"

// PartitionsOf yields each partition that a command may create.
func PartitionsOf(cmd Command) iter.Seq[Counter] {
	return func(yield func(Counter) bool) {
		switch cmd := cmd.(type) {
		case *Grant:
			yield(Counter{cmd.Name, cmd.Partition})
		case *Advance:
			yield(Counter{cmd.Name, cmd.Partition})
		case *AdvancePartitions:
			for _, last := range cmd.Past {
				if !yield(Counter{cmd.Name, last.Partition}) {
					return
				}
			}
		case *GrantAll:
			for _, draw := range cmd.Draws {
				if draw.Size > 0 && !yield(draw.Counter) {
					return
				}
			}
		}
	}
}

// HasPartition reports whether a partition has been used, as far as this node's copy of the state knows.
func (s *State) HasPartition(name, partition string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	seq, ok := s.generators[Sequences].byName[name].(*sequence)
	if ok {
		_, ok = seq.partitions.Get(partition)
	}
	return ok
}
