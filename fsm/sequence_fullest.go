package fsm

// A closed partition cannot run out, so a sequence counts as full as its furthest open one. That is for
// warnings alone: it is not saved, and may differ between nodes, so no command's result may depend on it.

// An openPartition is the furthest that is not closed.
type openPartition struct {
	name     string // empty if it is not known, or there is none
	searched bool   // name has come from a look at every partition, so a closed one may be further
}

// openDistance is distance without the closed partitions, if those would cause a warning.
func (s *sequence) openDistance() uint64 {
	if s.fullest.searched {
		return s.partitionPosition(s.fullest.name)
	}
	return s.distance()
}

func (s *sequence) isOpen(partition string) bool {
	found, _ := s.closureOf(partition)
	return found == open
}

// findFullest takes a look at every partition, so it is left out unless the sequence is nearly
// full. A busy one soon names its furthest partition by moving.
func (s *sequence) findFullest() {
	s.fullest = openPartition{searched: s.partitioned && s.step >= 1 && share(s.furthest, s.capacity()) >= urgencyWarning}
	if !s.fullest.searched {
		return
	}
	furthest := s.partitionPosition("")
	for partition := range s.partitions.Keys().From("", "") {
		if position := s.partitionPosition(partition); position > furthest && s.isOpen(partition) {
			furthest, s.fullest.name = position, partition
		}
		if furthest == s.furthest {
			return
		}
	}
}

// noteMove follows a partition that has just moved to a position. An advance can move a closed one.
func (s *sequence) noteMove(partition string, position uint64) {
	switch {
	case position < s.openDistance():
	case s.isOpen(partition):
		s.fullest.name = partition
	case !s.fullest.searched:
		s.findFullest()
	}
}

// noteClosure follows a prefix that has just been closed or reopened.
func (s *sequence) noteClosure(closed bool) {
	if !closed || s.fullest.name == "" && !s.fullest.searched || !s.isOpen(s.fullest.name) {
		s.findFullest()
	}
}
